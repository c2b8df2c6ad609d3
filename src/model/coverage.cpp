#include "model/coverage.hpp"

#include <cmath>
#include <map>
#include <ranges>
#include <set>

namespace jobfit {
namespace {

struct LaunchCounts {
  int complete = 0;  // With a record of every rank.
  int incomplete = 0;
};

// Some launchers give successive launches one ID, so each rank counts as a fraction of a launch.
LaunchCounts count_launches(std::span<const Measurement> records) {
  std::map<std::string_view, std::string_view> launch_ids;  // By record ID.
  for (const Measurement& record : records) {
    if (record.rank) launch_ids[record.id] = record.rank->launch_id;
  }
  std::map<std::string_view, double> fractions;
  for (const Measurement& record : records) {
    if (!record.rank) continue;
    const auto parent = launch_ids.find(record.parent_id);
    const bool is_nested_in_rank = parent != launch_ids.end() && record.parent_id != record.id &&
                                   parent->second == record.rank->launch_id;
    if (!is_nested_in_rank)
      fractions[record.rank->launch_id] += 1.0 / std::max(record.rank->count.value_or(1), 1);
  }
  LaunchCounts counts;
  for (const double fraction : fractions | std::views::values) {
    const int launch_count = static_cast<int>(std::floor(fraction + 1e-7));
    counts.complete += launch_count;
    counts.incomplete += launch_count == 0 ? 1 : 0;
  }
  return counts;
}

// An agent writes one record on each node.
bool lacks_agent_record(std::span<const Measurement* const> records) {
  const Measurement& first = *records.front();
  if (!first.by_agent || !first.job) return false;
  std::set<std::string_view> hosts;
  for (const Measurement* record : records) hosts.insert(record->host);
  return std::ssize(hosts) < first.job->nodes;
}

}  // namespace

void set_total_coverage(Measurement& total, std::span<const Measurement* const> outermost,
                        std::span<const Measurement> records) {
  const LaunchCounts launches = count_launches(records);
  std::set<CoverageGap> gaps;
  int expected_launch_count = 0;
  bool is_partial = lacks_agent_record(outermost);
  for (const Measurement* record : outermost) {
    gaps.insert_range(record->coverage_gaps);
    if (std::ranges::contains(record->coverage_gaps, CoverageGap::remote_tasks))
      expected_launch_count += std::max(record->launch_count, 1);
    // In an older record, a launcher was the only cause of partial coverage.
    if (record->coverage == Coverage::partial && record->coverage_gaps.empty())
      is_partial |= launches.complete == 0 || record->rank;
  }
  gaps.erase(CoverageGap::remote_tasks);
  if (launches.incomplete > 0 || launches.complete < expected_launch_count)
    gaps.insert(CoverageGap::remote_tasks);
  total.coverage = is_partial || !gaps.empty() ? Coverage::partial : Coverage::complete;
  if (std::ranges::contains(outermost, Coverage::unfinished, &Measurement::coverage))
    total.coverage = Coverage::unfinished;
  total.coverage_gaps.assign_range(gaps);
}

}  // namespace jobfit
