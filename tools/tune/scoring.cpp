#include "scoring.hpp"

namespace jobfit::tune {
namespace {

// Below the documented bounds of 1% and 3%, to leave a margin for other traces.
constexpr double kMaxAddedKillRate = 0.008;
constexpr double kMaxAddedKillTimeShare = 0.024;
constexpr double kMaxKillRateWithoutRequests = 0.018;
constexpr double kMaxWasteRatio = 0.97;

double compute_excess(double value, double bound) { return std::log(std::max(value / bound, 1.0)); }

}  // namespace

double Score::get_waste_ratio() const {
  const double requested = comparison.requested.wasted_gib_hours;
  return requested > 0 ? comparison.suggested_where_requested.wasted_gib_hours / requested : 0;
}

Score score_jobs(std::span<const predict::ReplayJob> jobs, const predict::ReplayOptions& options) {
  predict::Replay replay(options);
  Score score;
  Seconds total_time{};
  for (const predict::ReplayJob& job : jobs) {
    const predict::Prediction prediction = replay.replay_job(job);
    score.comparison.add_job(job, prediction);
    if (!job.outcome) continue;
    total_time += job.outcome->elapsed;
    const Bytes peak = job.outcome->enforced;
    if (prediction.get_limit(0) >= peak || peak > job.request.value_or(peak)) continue;
    ++score.added_kill_rate;
    score.added_kill_time_share += job.outcome->elapsed.count();
  }
  score.added_kill_rate /= static_cast<double>(score.comparison.suggested.job_count);
  score.added_kill_time_share /= total_time.count();
  return score;
}

double compute_loss(const Score& score, double goal_weight) {
  const double excess =
      score.comparison.requested.job_count == 0
          ? compute_excess(score.added_kill_rate, kMaxKillRateWithoutRequests)
          : compute_excess(score.added_kill_rate, kMaxAddedKillRate) +
                compute_excess(score.added_kill_time_share, kMaxAddedKillTimeShare) +
                compute_excess(score.get_waste_ratio(), kMaxWasteRatio) * 4;
  // Five kills on each side keep a short trace from dominating the calibration error.
  const predict::BacktestMetrics& metrics = score.comparison.suggested;
  const double calibration_error = std::abs(std::log(
      (metrics.predicted_kill_count + 5) / static_cast<double>(metrics.observed_kill_count + 5)));
  return std::log(metrics.wasted_gib_hours) + excess * goal_weight + calibration_error / 20;
}

}  // namespace jobfit::tune
