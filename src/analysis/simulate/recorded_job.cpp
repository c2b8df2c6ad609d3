#include "analysis/simulate/recorded_job.hpp"

#include "analysis/predict/bitwise_equality.hpp"
#include "model/attempt_matching.hpp"

namespace jobfit::simulate {
namespace {

// Corrupt records must not overflow a sum of times or cores.
constexpr Seconds kMaxDuration = std::chrono::years(100);
constexpr int kMaxCoreCount = 100'000'000;

std::chrono::seconds round_duration(Seconds duration) {
  return ceil<std::chrono::seconds>(std::clamp(duration, Seconds(1), kMaxDuration));
}

}  // namespace

RecordedJob make_recorded_job(const JobAttempt& job, const DemandEstimate& demand) {
  RecordedJob result{.replay = predict::make_replay_job(job, demand),
                     .queue = job.queue,
                     .scheduler = job.scheduler,
                     .cores = std::clamp(job.cores.get_reserved().value_or(1), 1, kMaxCoreCount),
                     .node_count = std::clamp(job.nodes.value_or(1), 1, kMaxCoreCount),
                     .has_queue_delay = job.submit && job.start};
  const predict::ReplayJob& replay = result.replay;
  if (replay.request > Bytes()) {
    const Bytes reservation = *replay.request * replay.allocation_ratio;
    // The limit of a job whose request jobfit raised is not the owner's.
    result.has_limit = job.memory.limit && job.memory.request <= replay.request;
    result.owner_request = {reservation,
                            std::max(reservation, result.has_limit ? *job.memory.limit : Bytes())};
  }
  result.has_peak = replay.outcome && !is_kill(replay.outcome->kind) && !demand.is_partial;
  // A job that was cancelled while it waited has no run time.
  const bool has_run = job.elapsed > Seconds() || (job.elapsed && job.state != State::cancelled);
  if (has_ended(job) && has_run) result.run_time = round_duration(*job.elapsed);
  if (job.wall_time.limit > Seconds()) result.time_limit = round_duration(*job.wall_time.limit);
  return result;
}

bool is_same_submission(const RecordedJob& a, const RecordedJob& b) {
  const auto get_fields = [](const RecordedJob& job) {
    return std::tie(job.owner_request, job.replay.request, job.cores, job.node_count, job.scheduler,
                    job.has_limit, job.is_covered, job.queue, job.replay.user);
  };
  return predict::is_bitwise_equal(a.replay.example.features, b.replay.example.features) &&
         get_fields(a) == get_fields(b);
}

}  // namespace jobfit::simulate
