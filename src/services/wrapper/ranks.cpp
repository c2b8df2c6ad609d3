#include "services/wrapper/ranks.hpp"

#include <thread>

#include "model/attempt_matching.hpp"

namespace jobfit {
namespace {

// Above this many ranks, every rank reading every record would overload the store.
constexpr int kMaxReadingRanks = 64;

bool is_same_launch(const Measurement& local, const Measurement& other) {
  if (other.id == local.id) return true;
  // The clocks of a job's nodes differ slightly.
  if (local.is_whole_script && !local.rank)
    return other.rank && other.start >= local.start - std::chrono::seconds(5);
  if (!other.rank) return false;
  if (!local.rank) return other.start >= local.start;
  // A launcher may reuse a launch id, so also require an overlap in time, allowing for clock skew.
  const bool overlaps = other.end() >= local.start || abs(other.start - local.start) < Seconds(0.5);
  return other.rank->launch_id == local.rank->launch_id && other.rank->index != local.rank->index &&
         overlaps;
}

// Reads the group of `local` until `rank_count` records of its launch have ended, or a second has
// passed.
std::vector<Measurement> wait_for_ranks(const Spool& spool, const Measurement& local,
                                        int rank_count) {
  const Instant deadline = now() + std::chrono::seconds(1);
  for (Seconds delay(0.01);; delay *= 2) {
    std::vector<Measurement> records = spool.read_group(get_group_key(local));
    auto ranks = records | std::views::filter(std::bind_front(is_same_launch, std::cref(local)));
    const bool all_ended =
        std::ranges::distance(ranks) >= rank_count &&
        !std::ranges::contains(ranks, Coverage::unfinished, &Measurement::coverage);
    if (all_ended || now() + delay > deadline) return records;
    std::this_thread::sleep_for(delay);
  }
}

std::optional<AggregatedMeasurement> aggregate_job(std::vector<Measurement> records,
                                                   const Measurement& local) {
  if (!local.job) return std::nullopt;
  for (const auto& attempt : group_by_attempt({}, std::move(records), OwnerPolicy::may_differ)) {
    if (std::ranges::contains(attempt, local.id, &Measurement::id) &&
        std::ranges::min(attempt | std::views::transform(&Measurement::start)) <
            local.start - std::chrono::milliseconds(1)) {
      return aggregate_measurements(attempt);
    }
  }
  return std::nullopt;
}

}  // namespace

RelatedMeasurements aggregate_related_records(const Spool& spool, const Measurement& local,
                                              bool in_every_rank) {
  const int rank_count = local.rank ? local.rank->count.value_or(2) : 0;
  const bool is_launcher =
      !local.rank && local.job &&
      (local.launch_count > 0 || local.is_whole_script ||
       std::ranges::contains(local.coverage_gaps, CoverageGap::unmeasured_launcher));
  const bool is_reading_rank =
      rank_count > 1 &&
      (local.rank->index == 0 || (in_every_rank && rank_count <= kMaxReadingRanks));
  if (!is_launcher && !is_reading_rank) {
    if (local.rank || !local.job) return {};
    return {.job_total = aggregate_job(spool.read_group(local.job->id), local)};
  }
  std::vector<Measurement> records = wait_for_ranks(spool, local, rank_count);
  const std::vector ranks(std::from_range, records | std::views::filter(std::bind_front(
                                                         is_same_launch, std::cref(local))));
  RelatedMeasurements related;
  if (ranks.size() > 1) related.ranks = aggregate_measurements(ranks);
  if (related.ranks || !local.rank)
    related.job_total =
        aggregate_job(std::move(records), related.ranks ? related.ranks->total : local);
  return related;
}

}  // namespace jobfit
