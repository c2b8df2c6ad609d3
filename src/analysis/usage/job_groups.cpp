#include "analysis/usage/job_groups.hpp"

#include <bit>

#include "model/attempt_matching.hpp"
#include "model/usage.hpp"

namespace jobfit {
namespace {

// Empty for a job that has a name, or is not an element of an array.
std::string get_unnamed_array_id(const JobAttempt& job) {
  const size_t index_offset = job.name.empty() ? job.id.find_first_of("_[") : std::string::npos;
  return index_offset == std::string::npos ? "" : job.id.substr(0, index_offset);
}

}  // namespace

std::vector<HistogramBin> make_histogram(std::span<const Bytes> peaks, int max_bin_count) {
  const auto [min_peak, max_peak] = std::ranges::minmax(peaks);
  const Bytes min_width =
      std::max({(max_peak - min_peak) / (max_bin_count - 1), max_peak / 64, kMiB});
  const auto width = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(min_width.count()));
  const auto get_bin_index = [&](Bytes peak) { return (peak.count() - 1) / width; };
  std::vector<HistogramBin> bins;
  for (auto bin = get_bin_index(min_peak); bin <= get_bin_index(max_peak); ++bin)
    bins.push_back({Bytes((bin + 1) * width)});
  for (const Bytes peak : peaks) ++bins[get_bin_index(peak) - get_bin_index(min_peak)].job_count;
  return bins;
}

std::string JobGroup::get_label() const {
  return max_name.empty() ? get_unnamed_array_id(latest.job)
                          : format_name_pattern(min_name, max_name);
}

size_t JobGrouper::KeyHash::operator()(const Key& key) const {
  const auto& [user, array_id, pattern, cores, nodes] = key;
  const size_t text_hash = size_t{hash_feature(user)} * 31 + hash_feature(array_id);
  return ((text_hash * 31 + pattern) * 31 + cores) * 31 + nodes;
}

void JobGrouper::add_attempt(const LoadedAttempt& attempt) {
  const JobAttempt& job = attempt.job;
  if (job.state == State::pending) return;
  JobGroup& group = groups_[{job.user, get_unnamed_array_id(job), hash_name_pattern(job.name),
                             job.cores.get_reserved().value_or(0), job.nodes.value_or(1)}];
  if (group.job_count++ == 0 || job.name < group.min_name) group.min_name = job.name;
  if (job.name > group.max_name) group.max_name = job.name;
  if (get_last_seen(job) >= get_last_seen(group.latest.job))
    group.latest = static_cast<const JobRecord&>(attempt);
  group.max_request = std::max(group.max_request, job.memory.request);
  if (const auto peak = select_peak(job)) group.peaks.push_back(peak->value);

  const TerminationContext context = make_termination_context(attempt);
  const Verdict verdict = classify_termination(context).verdict;
  group.kill_count += was_killed_for_memory(attempt, verdict) ? 1 : 0;
  merge_demand(group.demand, estimate_demand(context, verdict));
}

std::vector<const JobGroup*> JobGrouper::get_groups() const {
  std::vector<const JobGroup*> groups;
  groups.reserve(groups_.size());
  for (const JobGroup& group : groups_ | std::views::values) groups.push_back(&group);
  std::ranges::sort(groups, {}, [](const JobGroup* group) {
    const JobAttempt& job = group->latest.job;
    return std::tuple(-group->job_count, std::string_view(job.user),
                      std::string_view(group->min_name), job.cores.get_reserved(), job.nodes,
                      std::string_view(job.id));
  });
  return groups;
}

}  // namespace jobfit
