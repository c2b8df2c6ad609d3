#include <ranges>

#include "base/text.hpp"
#include "render/report_impact.hpp"
#include "render/report_output.hpp"

namespace jobfit {
namespace {

void print_heading(std::string_view text) {
  get_stdout().print_line(get_stdout().colorize(TextStyle::bold, text));
}

void print_paragraph(std::string_view text) { get_stdout().print(wrap_text(text)); }

void print_omitted_count(size_t row_count, size_t max_row_count) {
  if (row_count <= max_row_count) return;
  print_paragraph(fmt(
      "{} omitted; raise --top to see all.",
      format_count(static_cast<std::int64_t>(row_count - max_row_count), "row is", "rows are")));
}

std::string format_value(AdvisedResource resource, std::int64_t value) {
  if (resource == AdvisedResource::memory) return to_string(Bytes(value));
  if (resource == AdvisedResource::cores) return format_count(value, "core");
  return format_approx_duration(std::chrono::seconds(value));
}

std::string describe_adoption(const AdoptionTotals& totals) {
  if (totals.advice_count == 0) return "No advice is on record for this period.";
  const std::int64_t tested_count = totals.advice_count - totals.not_run_count;
  if (tested_count == 0) {
    return fmt("The mails advised {}. None of those jobs has run since, so the effect is unknown.",
               format_count(totals.advice_count, "change"));
  }
  std::string text = fmt("Owners adopted {} of {}", totals.adopted_count,
                         format_count(tested_count, "advised change"));
  if (totals.not_run_count > 0)
    text += fmt("; for {} more, the job has not run since", totals.not_run_count);
  std::vector<std::string> amounts;
  if (totals.freed_gib_hours)
    amounts.push_back(format_thousands(*totals.freed_gib_hours) + " GiB-hours");
  if (totals.freed_core_hours)
    amounts.push_back(format_thousands(*totals.freed_core_hours) + " core-hours");
  if (!amounts.empty()) text += ". That freed " + join(amounts, " and ");
  return text + fmt(". {} killed after adoption.",
                    totals.kill_count == 0
                        ? "No job was"
                        : format_count(totals.kill_count, "job was", "jobs were"));
}

void print_outcomes(std::span<const AdviceOutcome> outcomes, size_t max_row_count) {
  constexpr std::array kStatusLabels{"adopted", "reverted", "not adopted", "not run"};
  get_stdout().print_line();
  Table table({{"", "USER"},
               {"", "NAME"},
               {"", "WAS"},
               {"", "ADVICE"},
               {"", "STATUS"},
               {"", "FREED"},
               {"", "KILLS"}},
              Format::terminal);
  for (const AdviceOutcome& outcome : outcomes.first(std::min(max_row_count, outcomes.size()))) {
    const auto freed = outcome.freed_hours.transform([&](double hours) {
      return fmt("{} {}", format_thousands(hours),
                 outcome.resource == AdvisedResource::memory ? "GiB-h" : "core-h");
    });
    table.add_row(
        {outcome.user, outcome.name, format_value(outcome.resource, outcome.previous_value),
         format_value(outcome.resource, outcome.suggested_value),
         std::string(kStatusLabels[std::to_underlying(outcome.status)]), freed,
         outcome.following_count == 0
             ? Cell()
             : Cell(outcome.kill_count, outcome.kill_count > 0 ? TextStyle::error : TextStyle())});
  }
  table.finish();
  print_omitted_count(outcomes.size(), max_row_count);
}

void print_cohorts(const Impact& impact) {
  get_stdout().print_line();
  print_paragraph(
      fmt("The share of reserved memory that was wasted, in the {} days before the "
          "first mail on {}, and after it:",
          kBaselineLength.count(), format_date(*impact.first_mail_time)));
  Table table({{"", "WHO"}, {"", "USERS"}, {"", "BEFORE"}, {"", "AFTER"}}, Format::terminal);
  const auto make_share_cell = [](const UsageTotals& usage) {
    return Cell(usage.memory_efficiency().transform([](double used) { return Ratio{1 - used}; }));
  };
  for (const auto& [label, cohort] :
       {std::pair("Recipients", &impact.recipients), std::pair("Everyone else", &impact.others)}) {
    if (cohort->users.empty()) continue;
    table.add_row({std::string(label), std::int64_t{std::ssize(cohort->users)},
                   make_share_cell(cohort->before), make_share_cell(cohort->after)});
  }
  table.finish();
}

std::string describe_applied_changes(const AppliedChanges& changes) {
  if (changes.lowered_count + changes.raised_count == 0)
    return "No job of this period records that jobfit changed its request.";
  std::string text = fmt("jobfit lowered {} and raised {}.",
                         format_count(changes.lowered_count, "request"), changes.raised_count);
  if (changes.has_hours) {
    const double net = changes.compute_net_gib_hours();
    text +=
        fmt(" That {} {} GiB-hours in all: {} saved by lower requests, less {} for higher "
            "ones and {} for lost work.",
            net < 0 ? "cost" : "saved", format_thousands(std::abs(net)),
            format_thousands(changes.saved_gib_hours), format_thousands(changes.added_gib_hours),
            format_thousands(changes.lost_gib_hours));
  }
  if (changes.unknown_time_count > 0)
    text += fmt(" The run time of {} is unknown.", format_count(changes.unknown_time_count, "job"));
  return text + fmt(" It caused {}", changes.kill_count == 0
                                         ? "no kill."
                                         : format_count(changes.kill_count, "kill") + ':');
}

void print_kills(std::span<const CausedKill> kills, size_t max_row_count) {
  get_stdout().print_line();
  Table table({{"", "JOB"},
               {"", "USER"},
               {"", "NAME"},
               {"", "OWNER'S"},
               {"", "JOBFIT'S"},
               {"", "KILLED BY"},
               {"", "HOURS LOST"}},
              Format::terminal);
  for (const CausedKill& kill : kills.first(std::min(max_row_count, kills.size()))) {
    table.add_row({kill.job_id, make_text_cell(kill.user), make_text_cell(kill.name),
                   kill.original_request, kill.request,
                   std::string(kill.is_host_shortage ? "full node" : "limit"), kill.lost_hours});
  }
  table.finish();
  print_omitted_count(kills.size(), max_row_count);
}

}  // namespace

void print_impact_screen(const Impact& impact, size_t max_row_count) {
  print_heading("Mail");
  print_paragraph(
      impact.first_mail_time
          ? describe_adoption(impact.adoption)
          : "No mail about these jobs is on record. `jobfit digest --send` sends them.");
  if (!impact.outcomes.empty()) print_outcomes(impact.outcomes, max_row_count);
  if (!impact.recipients.users.empty()) print_cohorts(impact);
  get_stdout().print_line();
  print_heading("Take-over");
  print_paragraph(describe_applied_changes(impact.applied));
  if (!impact.applied.kills.empty()) print_kills(impact.applied.kills, max_row_count);
}

}  // namespace jobfit
