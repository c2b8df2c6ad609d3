#include "measure/sampling_schedule.hpp"

namespace jobfit {

Seconds SamplingSchedule::compute_delay(Seconds cost, Seconds time, bool enforces_limit) {
  budget_.consume_tokens(cost, time);
  average_cost_ = average_cost_ == Seconds() ? cost : average_cost_ * 0.9 + cost * 0.1;
  const Seconds typical_cost = std::min(cost, average_cost_);

  // When idle, wait 1/16 of the age, so that short commands get a timeline, and use 0.2% of a core.
  const Seconds max_delay(enforces_limit ? 0.02 : 0.25);
  const Seconds budget_delay = typical_cost / (enforces_limit ? 0.01 : 0.002);
  const Seconds idle_delay = std::max(std::clamp(time / 16, Seconds(0.01), max_delay),
                                      std::min({budget_delay, time / 8, Seconds(5)}));
  const Seconds min_delay = budget_.get_tokens(time) > Seconds()
                                ? std::max(Seconds(0.002), typical_cost * 10)
                                : typical_cost / 0.004;
  return std::min(idle_delay, std::max((time - last_growth_at_) / 8, min_delay));
}

namespace {

bool may_far_exceed_peak(const SmapsSchedule::State& state) {
  return state.total + state.uncertainty > state.peak * (state.is_rising ? 1.25 : 1.05);
}

}  // namespace

bool SmapsSchedule::is_due(const State& state, Seconds time) const {
  const Seconds cost = cost_per_gib_ * (state.walk_size / kGiB);
  const Bytes tolerance = compute_tolerance(state.peak);
  if (state.expected_growth > tolerance &&
      state.total + state.uncertainty > state.peak + tolerance) {
    // If the peak may be far too low, read regardless of the budget. Back off when such reads do
    // not raise the peak.
    if (may_far_exceed_peak(state) && time - last_read_at_ >= cost * backoff_factor_) return true;
    // While the uncertainty rises, reserve enough tokens for the read that follows when it stops.
    const Seconds tokens = budget_.get_tokens(time);
    return state.is_rising
               ? tokens > std::min(cost * 2, Seconds(0.24)) && time - last_read_at_ > cost * 2
               : tokens > Seconds();
  }
  // Below the peak a read improves only the timeline, so the budget is 0.05% of a core. These reads
  // also find copied transparent huge pages, which the fault count greatly underestimates.
  return state.uncertainty > kKiB * 512 && state.walk_size > Bytes() &&
         time - last_read_at_ > std::max(cost / 0.0005, Seconds(1));
}

void SmapsSchedule::record_read(const State& state, Bytes peak_increase, Seconds cost,
                                Seconds time) {
  budget_.consume_tokens(cost, time);
  last_read_at_ = time;
  cost_per_gib_ = cost / (std::max(state.walk_size, kMiB * 16) / kGiB);
  if (!may_far_exceed_peak(state)) return;
  backoff_factor_ = peak_increase > state.peak / 40 ? 0 : std::min(backoff_factor_ * 4 + 4, 200.0);
}

}  // namespace jobfit
