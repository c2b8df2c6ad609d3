#include "analysis/simulate/queue_comparison.hpp"

#include <future>
#include <numeric>

#include "analysis/simulate/learning_sizer.hpp"
#include "analysis/simulate/node_search.hpp"
#include "analysis/simulate/queue_simulator.hpp"
#include "analysis/usage/waste.hpp"

namespace jobfit::simulate {
namespace {

// `delays` is not empty.
DelayStatistics compute_delay_statistics(std::vector<Seconds> delays) {
  const auto p95 = delays.begin() + (std::ssize(delays) * 95 + 99) / 100 - 1;
  std::ranges::nth_element(delays, p95);
  return {std::reduce(delays.begin(), delays.end(), Seconds()) / std::ssize(delays), *p95};
}

std::optional<DelayStatistics> compute_recorded_delay(std::span<const RecordedJob> jobs,
                                                      const Workload& workload) {
  std::vector<Seconds> delays;
  for (const QueueJob& queued : workload.jobs) {
    const RecordedJob& job = jobs[queued.recorded_index];
    if (queued.is_measured && job.has_queue_delay)
      delays.emplace_back(job.get_start_time() - job.get_submit_time());
  }
  if (delays.empty()) return std::nullopt;
  return compute_delay_statistics(std::move(delays));
}

void add_attempt(QueueMetrics& metrics, const Attempt& attempt, const JobShape& shape) {
  const Seconds run_time = attempt.end_time - attempt.start_time;
  metrics.reserved_gib_hours += compute_gib_hours(attempt.sizing.request.reservation, run_time);
  if (attempt.result == AttemptResult::finished) return;
  const double hours = run_time / std::chrono::hours(1);
  metrics.killed_job_count += attempt.number == 0 ? 1 : 0;
  metrics.guard_kill_count += attempt.result == AttemptResult::guard_kill ? 1 : 0;
  metrics.lost_hours += hours;
  metrics.lost_core_hours += hours * shape.cores_per_node * shape.node_count;
}

struct ModeResult {
  QueueMetrics metrics;
  Seconds total_delay;
};

ModeResult simulate_mode(SizingMode mode, const Workload& workload, RequestSizer& sizer,
                         const QueueComparisonOptions& options, ProgressCounter& progress) {
  QueueMetrics metrics{.mode = mode};
  std::vector<Seconds> delays(workload.jobs.size());
  const auto on_attempt = [&](const Attempt& attempt, std::span<const int> /*nodes*/) {
    if (attempt.number == 0) ++progress;
    const QueueJob& job = workload.jobs[attempt.job];
    if (!job.is_measured) return;
    delays[attempt.job] += attempt.start_time - attempt.queued_time;
    add_attempt(metrics, attempt, job.shape);
    if (options.keeps_attempts || attempt.result == AttemptResult::guard_kill)
      metrics.attempts.push_back(attempt);
  };
  const QueueDelay delay = simulate_queue(workload, sizer, {.on_attempt = on_attempt}).value();
  // The unmeasured jobs were submitted earlier, so they come first.
  delays.erase(delays.begin(),
               delays.end() - std::ranges::count_if(workload.jobs, &QueueJob::is_measured));
  metrics.delay = compute_delay_statistics(std::move(delays));
  if (delay.total > Seconds()) metrics.memory_delay_fraction = delay.for_memory / delay.total;
  return {std::move(metrics), delay.total};
}

}  // namespace

std::optional<QueueComparison> compare_queues(std::span<const RecordedJob> jobs,
                                              const Workload& workload,
                                              const TakeOverSettings& settings,
                                              const QueueComparisonOptions& options,
                                              ProgressCounter& progress) {
  QueueComparison result{.node_count = count_nodes(workload.node_types),
                         .job_count = std::ranges::count_if(workload.jobs, &QueueJob::is_measured),
                         .oversized_count = workload.oversized_count,
                         .recorded_delay = compute_recorded_delay(jobs, workload)};
  if (result.job_count == 0) return std::nullopt;

  FixedSizer owner_sizer(workload);
  ModeResult owners =
      simulate_mode(SizingMode::requested, workload, owner_sizer, options, progress);
  result.modes.push_back(std::move(owners.metrics));
  if (std::ranges::none_of(workload.jobs, &QueueJob::is_resizable)) return result;

  const Seconds max_delay = owners.total_delay;
  const auto simulate_take_over = [&](bool is_limit_kept) {
    TakeOverSettings mode_settings = settings;
    mode_settings.hook.is_limit_kept = is_limit_kept;
    LearningSizer sizer(jobs, workload, mode_settings);
    auto [metrics, total_delay] =
        simulate_mode(get_take_over_mode(is_limit_kept), workload, sizer, options, progress);
    metrics.min_node_count =
        find_min_node_count(workload, sizer.first_sizings(), total_delay, max_delay);
    return std::move(metrics);
  };
  std::array futures{std::async(std::launch::async, simulate_take_over, false),
                     std::async(std::launch::async, simulate_take_over, true)};
  result.modes.front().min_node_count = find_min_node_count(workload, {}, max_delay, max_delay);
  for (auto& future : futures) result.modes.push_back(future.get());
  for (QueueMetrics& metrics : result.modes) {
    if (metrics.min_node_count)
      metrics.freed_node_count = *result.modes.front().min_node_count - *metrics.min_node_count;
  }
  return result;
}

}  // namespace jobfit::simulate
