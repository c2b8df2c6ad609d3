#include <cmath>

#include "analysis/sizing/resource_sizing.hpp"
#include "base/text.hpp"
#include "query/report/queries.hpp"
#include "render/report_changes.hpp"
#include "render/report_gpus.hpp"
#include "render/report_output.hpp"
#include "render/report_resources.hpp"
#include "render/resource_text.hpp"

namespace jobfit {
namespace {

constexpr size_t kBarWidth = 8;
constexpr size_t kKeyWidth = 24;

std::string format_large_count(std::int64_t count, std::string_view noun) {
  return fmt("{} {}{}", format_thousands(static_cast<double>(count)), noun, count == 1 ? "" : "s");
}

// "412k", so that a column stays narrow.
std::string format_compact_number(double number) {
  if (number < 9'999.5) return format_thousands(number);
  constexpr std::string_view kSuffixes = "kMGTP";
  size_t power = 0;
  number /= 1000;
  for (; number >= 999.5 && power + 1 < kSuffixes.size(); ++power) number /= 1000;
  return fmt("{:.{}f}{}", number, number < 99.95 ? 1 : 0, kSuffixes[power]);
}

std::string format_known_number(std::optional<double> number) {
  return number ? format_compact_number(*number) : "-";
}

// Table left-aligns strings, so a formatted number is padded to `width` here.
Cell make_right_aligned_cell(const std::string& text, size_t width,
                             TextStyle style = TextStyle::plain) {
  return {fmt("{:>{}}", text, width), style};
}

std::string format_waste_change(const ReportRow& row) {
  if (!row.usage.get_known_waste() || !row.previous->get_known_waste()) return "-";
  const double previous_waste = row.previous->wasted_gib_hours;
  if (previous_waste <= 0) return row.usage.wasted_gib_hours > 0 ? "new" : "-";
  const double factor = row.usage.wasted_gib_hours / previous_waste;
  return factor >= 10 ? format_compact_number(std::round(factor)) + "x"
                      : fmt("{:+.0f}%", (factor - 1) * 100);
}

std::string format_trend(const ReportRow& row) {
  return row.trend.empty() || !row.usage.get_known_waste()
             ? ""
             : format_sparkline(row.trend, std::ranges::max(row.trend));
}

void print_paragraph(const std::string& text, TextStyle style = TextStyle::plain) {
  get_stdout().print(get_stdout().colorize(style, wrap_text(text)));
}

std::string format_period(Period period) {
  return fmt("from {} to {}", format_date(period.since),
             format_date(period.until - std::chrono::seconds(1)));
}

// A part of the whole is never rounded to all or to nothing.
std::string format_partial_percent(double fraction) {
  if (fraction >= 1) return "all";
  return fraction < 0.01 ? "under 1%" : fmt("{:.0f}%", std::min(fraction * 100, 99.0));
}

// The predicate of the headline, and how much of the whole its waste rests on.
std::string describe_memory_usage(const UsageTotals& total) {
  const auto efficiency = total.memory_efficiency();
  const std::string reserved =
      fmt(" reserved {} GiB-hours", format_thousands(total.reserved_gib_hours));
  if (!efficiency) {
    return (total.reserved_gib_hours > 0 ? reserved : "") +
           ". None has both a request and a known peak, so their waste is unknown.";
  }
  const std::string waste = fmt("{}, and wasted {} ({:.0f}%", reserved,
                                format_thousands(total.wasted_gib_hours), (1 - *efficiency) * 100);
  if (total.is_fully_judged()) return waste + ").";
  return fmt(
      "{} of those that can be judged). That rests on {} with both a request and a known peak, "
      "and on {} of the reserved GiB-hours.",
      waste, format_large_count(total.judged_count, "job"),
      format_partial_percent(total.compute_judged_fraction().value_or(0)));
}

std::string describe_previous_period(const Report& report, Period period,
                                     const UsageTotals& previous) {
  const auto waste = previous.get_known_waste();
  std::string text = fmt("The period before, {}, ", format_period(period));
  if (previous.is_empty()) return text + "has no stored jobs.";
  text += waste ? fmt("wasted {}", format_thousands(*waste)) : "has no known waste";
  if (report.records_since && !is_period_recorded(period, *report.records_since))
    text += fmt(", but the records begin only on {}", format_date(*report.records_since));
  return text + '.';
}

void print_headline(const ReportView& view) {
  const Report& report = view.report;
  const UsageTotals& total = report.total.usage;
  std::string text = total.job_count == 0 && !total.is_empty()
                         ? "Jobs that ended later"
                         : format_large_count(total.job_count, "job");
  if (report.since && report.until) {
    text += fmt("{} {}", total.job_count == 0 && !total.is_empty() ? " and ran" : "",
                format_period({*report.since, *report.until}));
  }
  text += total.is_empty() ? "." : describe_memory_usage(total);
  if (report.previous_period && report.total.previous)
    text += ' ' + describe_previous_period(report, *report.previous_period, *report.total.previous);
  if (const std::string gpus = describe_gpu_usage(total); !gpus.empty()) text += ' ' + gpus;
  const Prices prices = Prices::load(view.config);
  if (const auto cost = prices.compute_cost(total))
    text += fmt(" They cost {}.", format_thousands(*cost));
  if (const auto cost = prices.compute_wasted_cost(total))
    text += fmt(" The waste cost {}.", format_thousands(*cost));
  print_paragraph(text, TextStyle::bold);
}

void print_other_resources(const ReportView& view) {
  const Stream& out = get_stdout();
  const std::vector<std::string> sentences = describe_resource_usage(view.report.total.usage);
  if (sentences.empty()) return;
  out.print_line();
  print_paragraph("Cores and time: " + join(sentences, " "));
  for (const Saving& saving : view.report.savings) {
    if (saving.has_memory_change) continue;
    out.print(wrap_text(
        fmt("{}{}, in {}: {}", saving.user.empty() ? "" : saving.user + "'s ", saving.name,
            format_large_count(saving.job_count, "run"), describe_changes(saving.changes)),
        "  - "));
    out.print(format_directive_block(out, saving.changes.directives, TextStyle::success, "    "));
  }
}

Cell make_key_cell(const ReportRow& row, Grouping grouping) {
  if (row.key.empty())
    return {std::string(grouping == Grouping::org ? "(not listed)" : "(unknown)"), TextStyle::dim};
  std::string key = row.key;
  if (grouping == Grouping::org) {
    key = std::string(2 * std::ranges::count(key, '/'), ' ') + key.substr(key.rfind('/') + 1);
  }
  // Long names, such as those of workflow steps, differ in their suffixes.
  if (key = sanitize_text(key); get_display_width(key) > kKeyWidth && key.contains(':')) {
    key = "…" + key.substr(key.rfind(':'));
  }
  return truncate_text(key, kKeyWidth);
}

Cell make_efficiency_cell(std::optional<double> value) {
  return value ? Cell(Ratio{*value}, *value < 0.5 ? TextStyle::warning : TextStyle::plain) : Cell();
}

void print_table(const ReportView& view, std::span<const ReportRow* const> rows) {
  const ReportSpec& spec = view.spec;
  size_t key_width = 0;
  double max_waste = 0;
  for (const ReportRow* row : rows) {
    key_width = std::max(
        key_width, get_display_width(std::get<std::string>(make_key_cell(*row, spec.by).value)));
    max_waste = std::max(max_waste, row->usage.wasted_gib_hours);
  }
  const bool show_gpus = view.report.total.usage.gpu_efficiency().has_value();
  if (show_gpus) key_width += 6;  // The optional columns leave space for this one.
  const bool show_trend = !spec.step && !view.report.total.trend.empty() && max_waste > 0 &&
                          key_width <= (spec.compare ? 6 : 14);
  const bool show_bar = key_width + (spec.step ? 12 : 0) + (spec.compare ? 8 : 0) <= 26;
  std::string title(get_enum_name(spec.by));
  std::ranges::transform(title, title.begin(),
                         [](char c) { return static_cast<char>(c - 'a' + 'A'); });
  const auto make_optional_column = [](bool is_visible, const char* name) {
    return Column{"", is_visible ? name : ""};
  };
  Table table({make_optional_column(spec.step.has_value(), "FROM"),
               {"", title},
               {"", " JOBS"},
               {"", "RESERVED"},
               {"", "WASTED"},
               make_optional_column(show_bar, "GiB-h"),
               make_optional_column(spec.compare, "CHANGE"),
               {"", "MEM"},
               {"", "CPU"},
               make_optional_column(show_gpus, "GPU"),
               {"", "KILLS"},
               make_optional_column(show_trend, "TREND")},
              Format::terminal);
  for (const ReportRow* row : rows) {
    const UsageTotals& totals = row->usage;
    table.add_row(
        {row->start.transform(format_date), make_key_cell(*row, spec.by),
         make_right_aligned_cell(format_compact_number(static_cast<double>(totals.job_count)), 5),
         make_right_aligned_cell(format_known_number(totals.get_known_reserved()), 8),
         make_right_aligned_cell(format_known_number(totals.get_known_waste()), 6),
         Cell(format_bar(max_waste > 0 ? totals.wasted_gib_hours / max_waste : 0, kBarWidth),
              TextStyle::warning),
         row->previous ? make_right_aligned_cell(format_waste_change(*row), 6) : Cell(),
         make_efficiency_cell(totals.memory_efficiency()),
         make_efficiency_cell(totals.core_efficiency()),
         make_efficiency_cell(totals.gpu_efficiency()),
         Cell(totals.memory_kill_count,
              totals.memory_kill_count > 0 ? TextStyle::error : TextStyle::dim),
         format_trend(*row)});
  }
  table.finish();
}

void print_footnotes(const ReportView& view, size_t visible_row_count) {
  const UsageTotals& total = view.report.total.usage;
  std::vector<std::string> notes;
  if (const auto hidden_row_count =
          std::ssize(view.report.rows) - static_cast<std::int64_t>(visible_row_count);
      hidden_row_count > 0) {
    notes.push_back(hidden_row_count == 1 ? "1 row is omitted; raise --top to see it."
                                          : fmt("{} are omitted; raise --top to see them.",
                                                format_large_count(hidden_row_count, "row")));
  }
  if (total.memory_kill_count > 0) {
    notes.push_back(fmt("{} lost {} hours of running.",
                        format_large_count(total.memory_kill_count, "memory kill"),
                        format_thousands(total.lost_hours)));
  }
  if (total.overrun_count > 0)
    notes.push_back(
        fmt("{} used more than requested.", format_large_count(total.overrun_count, "job")));
  if (total.miscount_count > 0) {
    notes.push_back(fmt("The scheduler probably miscounted {}.",
                        format_large_count(total.miscount_count, "job")));
  }
  if (total.unknown_peak_count > 0 && total.unknown_peak_gib_hours > 0) {
    notes.push_back(
        fmt("{} with no known peak reserved {} GiB-hours, which are not counted as waste.",
            format_large_count(total.unknown_peak_count, "job"),
            format_thousands(total.unknown_peak_gib_hours)));
  }
  if (total.unverified_count > 0) {
    notes.push_back(fmt("The totals omit {} that neither the scheduler nor the agent has reported.",
                        format_large_count(total.unverified_count, "job")));
  }
  if (notes.empty()) return;
  get_stdout().print_line();
  print_paragraph(join(notes, " "), TextStyle::dim);
}

}  // namespace

void print_report_screen(const ReportView& view) {
  if (view.report.rows.empty()) {
    print_message(make_scope_condition(view.spec.scope) != make_scope_condition({})
                      ? "no stored job matches the period and the filters"
                      : "there are no stored jobs: `jobfit ingest` adds accounting logs, and "
                        "`jobfit run` records");
    return;
  }
  print_headline(view);
  print_top_savings(view);
  get_stdout().print_line();
  const std::vector<const ReportRow*> rows = view.select_rows();
  print_table(view, rows);
  print_footnotes(view, rows.size());
  print_other_resources(view);
}

}  // namespace jobfit
