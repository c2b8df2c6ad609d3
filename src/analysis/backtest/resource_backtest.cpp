#include "analysis/backtest/resource_backtest.hpp"

namespace jobfit::predict {

void ResourceBacktest::add_job(const JobAttempt& job, const DemandEstimate& demand) {
  auto replay_job = make_resource_replay_job(job, demand);
  if (!replay_job) return;
  size_t index = jobs_.size();
  if (job.start && !job.id.empty())
    index =
        indexes_.try_emplace({hash_feature(job.cluster), *job.start, job.id}, index).first->second;
  if (index == jobs_.size()) jobs_.emplace_back();
  jobs_[index] = {job.id, std::move(*replay_job)};
}

ResourceBacktestResult ResourceBacktest::replay_jobs(std::optional<Timestamp> since,
                                                     std::optional<Timestamp> until) && {
  indexes_.clear();
  std::ranges::stable_sort(jobs_, {}, [](const auto& entry) { return entry.second.submit_time; });
  ResourceBacktestResult result;
  ResourceBacktestMetrics training_metrics;
  ResourceReplay replay;
  for (auto& [id, job] : jobs_) {
    const Timestamp submit{std::chrono::seconds(job.submit_time)};
    if (until && submit >= until) break;
    const bool is_scored = submit >= since;
    const TimeEstimate estimate =
        replay.replay_job(job, is_scored ? result.metrics : training_metrics);
    if (is_scored) result.estimates.emplace_back(std::move(id), estimate);
  }
  return result;
}

}  // namespace jobfit::predict
