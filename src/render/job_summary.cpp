#include "render/job_summary.hpp"

#include "analysis/sizing/resource_sizing.hpp"
#include "base/parallel_map.hpp"
#include "base/text.hpp"
#include "render/explanation_text.hpp"
#include "render/resource_text.hpp"

namespace jobfit {
namespace {

constexpr std::int64_t kMinHistogramJobCount = 3;
constexpr size_t kMaxHistogramCount = 3;
constexpr size_t kGroupBatchSize = 64;

std::optional<Bytes> compute_median(std::span<const Bytes> peaks) {
  if (peaks.empty()) return std::nullopt;
  std::vector sorted(peaks.begin(), peaks.end());
  std::ranges::nth_element(sorted, sorted.begin() + std::ssize(sorted) / 2);
  return sorted[sorted.size() / 2];
}

std::optional<Bytes> find_maximum(std::span<const Bytes> peaks) {
  return peaks.empty() ? std::nullopt : std::optional(std::ranges::max(peaks));
}

void print_bins(std::span<const Bytes> peaks) {
  const auto bins = make_histogram(peaks, 10);
  const auto max_job_count = std::ranges::max(bins, {}, &HistogramBin::job_count).job_count;
  for (const auto& [upper_bound, job_count] : bins) {
    const double fraction = static_cast<double>(job_count) / static_cast<double>(max_job_count);
    get_stdout().print_line(fmt("  up to {:>9}  {} {}", upper_bound,
                                format_bar(job_count > 0 ? std::max(fraction, 0.005) : 0, 40),
                                job_count));
  }
}

struct GroupAdvice {
  std::optional<Recommendation> memory;
  ResourceChanges changes;
};

GroupAdvice advise_group(const JobGroup& group, RequestAdvisor& advisor) {
  GroupAdvice advice{advisor.recommend_for_group(group.latest, group.demand)};
  advice.changes = advisor.recommend_changes_for_group(group.latest, group.demand,
                                                       advice.memory ? &*advice.memory : nullptr);
  return advice;
}

void print_group(const JobGroup& group, const GroupAdvice& advice) {
  const Stream& out = get_stdout();
  std::string title = format_count(group.job_count, "job");
  if (!group.get_label().empty())
    title += " of " + truncate_text(sanitize_text(group.get_label()), 24);
  if (const auto median = compute_median(group.peaks)) title += fmt(": median peak {}", *median);
  if (group.kill_count > 0) title += fmt(", {} killed for memory", group.kill_count);
  out.print_line();
  out.print(out.colorize(TextStyle::bold, wrap_text(title)));
  if (!group.peaks.empty()) print_bins(group.peaks);
  const auto max_request = group.max_request;
  if (const auto& memory = advice.memory) {
    out.print(wrap_text(fmt("Ask for {} to fit them all{}. {}",
                            describe_request_size(memory->memory_request),
                            max_request && max_request != memory->memory_request.request
                                ? fmt(", in place of {}", *max_request)
                                : "",
                            memory->reason)));
  }
  if (!advice.changes.reasons.empty()) out.print(wrap_text(describe_changes(advice.changes)));
  out.print(format_directive_block(out, advice.changes.directives, TextStyle::success));
}

}  // namespace

void print_histograms(const JobGrouper& grouper, RequestAdvisor& advisor) {
  size_t group_count = 0;
  std::vector<const JobGroup*> groups = grouper.get_groups();
  std::ranges::stable_partition(groups,
                                [](const JobGroup* group) { return group->demand.has_size(); });
  for (const JobGroup* group : groups) {
    if (group->job_count < kMinHistogramJobCount) continue;
    const bool has_advice =
        group->demand.has_size() || !advise_group(*group, advisor).changes.reasons.empty();
    if (has_advice && ++group_count <= kMaxHistogramCount)
      print_group(*group, advise_group(*group, advisor));
  }
  if (group_count > kMaxHistogramCount) {
    get_stdout().print_line(fmt(
        "\n--summary gives a request for {} of job.",
        format_count(static_cast<std::int64_t>(group_count - kMaxHistogramCount), "more kind")));
  }
}

void print_group_summary(const JobGrouper& grouper, RequestAdvisor& advisor, Format format,
                         size_t max_count) {
  std::vector<const JobGroup*> groups = grouper.get_groups();
  groups.resize(std::min(groups.size(), max_count));
  std::vector<GroupAdvice> advice_list(groups.size());
  for_each_in_parallel(groups.size(), kGroupBatchSize, [&](size_t index) {
    advice_list[index] = advise_group(*groups[index], advisor);
  });
  const bool has_changes = std::ranges::any_of(
      advice_list, [](const GroupAdvice& advice) { return !advice.changes.reasons.empty(); });
  Table table({{"name", "NAME"},
               {"user", ""},
               {"cores", "CORES"},
               {"jobs", "JOBS"},
               {"killed_for_memory", "KILLED"},
               {"requested_bytes", "REQUEST"},
               {"median_peak_bytes", "MEDIAN"},
               {"largest_peak_bytes", "LARGEST"},
               {"advised_bytes", "ASK FOR"},
               {"directive", ""},
               {"advised_cores", ""},
               {"advised_time_limit_seconds", ""},
               {"resource_issues", ""},
               {"directives", ""},
               {"", has_changes ? "ALSO" : ""}},
              format);
  for (const auto& [group, advice] : std::views::zip(groups, advice_list)) {
    const JobAttempt& job = group->latest.job;
    const auto& [recommendation, changes] = advice;
    table.add_row(
        {make_text_cell(format == Format::terminal
                            ? truncate_text(sanitize_text(group->get_label()), 16)
                            : group->get_label()),
         make_text_cell(job.user), job.cores.get_reserved(), group->job_count, group->kill_count,
         group->max_request, compute_median(group->peaks), find_maximum(group->peaks),
         recommendation ? Cell(recommendation->memory_request.request, TextStyle::success) : Cell(),
         recommendation.and_then(&Recommendation::directive), changes.cores, changes.time_limit,
         make_text_cell(format_issue_codes(list_issues(changes))),
         make_text_cell(join(changes.directives, "\n")),
         make_text_cell(abbreviate_changes(changes))});
  }
  table.finish();
}

}  // namespace jobfit
