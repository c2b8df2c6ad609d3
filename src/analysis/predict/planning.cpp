#include "analysis/predict/planning.hpp"

#include "analysis/predict/retry_sequence.hpp"

namespace jobfit::predict {
namespace {

constexpr double kMaxSitePenalty = 10'000;  // In mean peaks; keeps the penalty within Bytes.
constexpr size_t kMaxStepCount = 4;

// Lost work is charged in proportion to the run time, at a rate that grows with the job's size. The
// site's term is the same in byte-seconds for every job, so small, short jobs get the most
// headroom, because their kills are the cheapest to avoid.
KillPenalty compute_safe_penalty(const Forecast& forecast, const Tuning& tuning,
                                 const SiteModel& site) {
  // Feedback never lowers the penalty, since kills come in bursts after calm periods.
  const double penalty_scale = std::exp(std::max(site.log_penalty_scale, 0.0));
  const double cost = static_cast<double>(forecast.mean_peak.count()) * forecast.mean_seconds;
  const double site_penalty =
      std::min(tuning.site_kill_penalty * site.mean_byte_seconds / cost, kMaxSitePenalty);
  return {.per_kill = forecast.mean_peak * site_penalty * penalty_scale,
          .per_time_share = forecast.mean_peak * tuning.work_kill_penalty * penalty_scale};
}

}  // namespace

std::vector<CandidateRequest> plan_steps(const Forecast& forecast, const ForecastInput& input,
                                         Bytes min_size, const SiteModel& site, Policy policy) {
  const double max_risk = policy == Policy::safe ? input.tuning.max_kill_probability : 2;
  const auto max_first_size = forecast.has_outgrown_request ? std::nullopt : input.request;
  std::span<const CandidateRequest> candidates = forecast.candidates;
  while (candidates.size() > 1 && (candidates.front().size < min_size ||
                                   (candidates.front().exceedance_probability > max_risk &&
                                    candidates.front().size != max_first_size))) {
    candidates = candidates.subspan(1);
  }
  std::vector<CandidateRequest> sequence = optimize_retry_sequence(
      candidates,
      policy == Policy::safe
          ? compute_safe_penalty(forecast, input.tuning, site)
          : KillPenalty{.per_time_share = forecast.mean_peak * input.tuning.lean_kill_penalty});
  if (max_first_size >= min_size && sequence.front().size > max_first_size) {
    CandidateRequest kept = *std::ranges::lower_bound(forecast.candidates, *max_first_size, {},
                                                      &CandidateRequest::size);
    kept.size = *max_first_size;
    sequence.insert(sequence.begin(), kept);
  }
  std::vector<CandidateRequest> steps;
  for (const CandidateRequest& candidate : sequence) {
    if (!steps.empty() && candidate.size < steps.back().size * 1.05) {
      // An increase below 5% does not justify another attempt.
      if (steps.back().size != max_first_size) steps.back() = candidate;
    } else if (steps.empty() ||
               (steps.size() < kMaxStepCount && candidate.size < candidates.back().size)) {
      steps.push_back(candidate);
    }
  }
  return steps;
}

Bytes select_reservation(const Forecast& forecast) {
  return std::ranges::find_if(forecast.candidates,
                              [](const CandidateRequest& candidate) {
                                return candidate.exceedance_time_share <= kReservationExceedance;
                              })
      ->size;
}

}  // namespace jobfit::predict
