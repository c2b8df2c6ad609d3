#include "model/usage.hpp"

namespace jobfit {
namespace {

// A job whose real usage is this close to its limit would seldom complete. A sampled value can be
// slightly above the limit of a cgroup.
bool is_limit_filled_by_cache(const JobAttempt& job) {
  if (job.state != State::completed || job.reported_kind != PeakKind::resident ||
      job.memory.limit <= Bytes()) {
    return false;
  }
  const double ratio = *job.reported_peak / *job.memory.limit;
  return ratio > 0.998 && ratio < 1.03;
}

// The measurement covered every process until the job was killed, and the scheduler reported more
// for the same processes.
bool is_reported_peak_inflated(const JobAttempt& job) {
  return job.coverage == Coverage::unfinished && job.enforced_peak > *job.measured_peak * 1.2;
}

// A measured job outside any scheduler has its times from the measurement.
UsageSource get_time_source(const JobAttempt& job) {
  return job.measured_peak && !job.scheduler ? UsageSource::measured : UsageSource::reported;
}

}  // namespace

std::optional<Observation<Bytes>> select_peak(const JobAttempt& job) {
  using enum UsageSource;
  const bool is_running = job.state == State::running;
  if (job.measured_peak) {
    const bool is_complete = job.coverage == Coverage::complete;
    if (is_complete || !job.reported_peak || is_reported_peak_inflated(job)) {
      const Bound bound = is_complete && !is_running ? Bound::none : Bound::lower;
      return Observation{*job.measured_peak, bound, measured};
    }
  }
  if (!job.reported_peak) return std::nullopt;

  const bool is_partial = is_running || job.reported_kind >= PeakKind::largest_task;
  const Bound bound = is_partial ? Bound::lower : Bound::none;
  if (job.measured_peak >= job.reported_peak)
    return Observation{*job.measured_peak, bound, measured};
  return Observation{*job.reported_peak, is_limit_filled_by_cache(job) ? Bound::upper : bound,
                     reported};
}

std::optional<Observation<Seconds>> select_wall_time(const JobAttempt& job) {
  if (!job.elapsed) return std::nullopt;
  const Bound bound = job.state == State::running ? Bound::lower : Bound::none;
  return Observation{*job.elapsed, bound, get_time_source(job)};
}

std::optional<Observation<double>> select_busy_cores(const JobAttempt& job) {
  if (!job.cpu_time || job.elapsed <= Seconds()) return std::nullopt;
  const Bound bound =
      job.coverage == Coverage::partial && !job.reported_peak ? Bound::lower : Bound::none;
  return Observation{*job.cpu_time / *job.elapsed, bound, get_time_source(job)};
}

bool is_peak_address_space(const JobAttempt& job) {
  const auto peak = select_peak(job);
  return peak && peak->source == UsageSource::reported &&
         job.reported_kind == PeakKind::address_space;
}

std::optional<double> compute_memory_efficiency(const JobAttempt& job) {
  const auto peak = select_peak(job);
  const auto reserved = job.memory.get_reserved();
  if (!peak || reserved <= Bytes()) return std::nullopt;
  // Use between a lowered reservation and the owner's request is no overrun.
  return peak->value / std::clamp(peak->value, *reserved, *job.memory.get_entitlement());
}

std::optional<double> compute_cpu_efficiency(const JobAttempt& job) {
  const auto busy_cores = select_busy_cores(job);
  const auto reserved = job.cores.get_reserved();
  if (!busy_cores || reserved <= 0) return std::nullopt;
  return busy_cores->value / *reserved;
}

}  // namespace jobfit
