#include "analysis/usage/idle_time.hpp"

namespace jobfit {
namespace {

constexpr double kMaxIdleCores = 0.01;
// A shorter job may spend all its time on starting up.
constexpr Seconds kMinReportedIdleTime{600};
constexpr Seconds kMinMeasuredIdleTime{10};

}  // namespace

std::optional<IdlePeriod> find_final_idle_period(const TerminationContext& context) {
  const Measurement* measurement = context.measurement;
  if (measurement != nullptr && measurement->coverage != Coverage::partial) {
    const auto points = measurement->timeline.points();
    const auto check_period = [&](Seconds start, Seconds start_cpu_time) {
      const IdlePeriod period{measurement->elapsed - start, measurement->cpu_time - start_cpu_time,
                              true};
      return period.duration >=
                         std::max(kMinMeasuredIdleTime,
                                  context.job().elapsed.value_or(measurement->elapsed) / 2) &&
                     period.cpu_time < period.duration * kMaxIdleCores
                 ? std::optional(period)
                 : std::nullopt;
    };
    auto period = check_period({}, {});
    for (auto point = points.begin(); !period && point != points.end(); ++point)
      period = check_period(point->time, point->cpu_time);
    return period;
  }
  const JobAttempt& job = context.job();
  if (job.elapsed < kMinReportedIdleTime || !job.cpu_time ||
      *job.cpu_time >= *job.elapsed * kMaxIdleCores) {
    return std::nullopt;
  }
  return IdlePeriod{*job.elapsed, *job.cpu_time};
}

std::optional<Seconds> find_running_idle_time(const TerminationContext& context) {
  const auto period = find_final_idle_period(context);
  if (!period || period->duration < kMinReportedIdleTime) return std::nullopt;
  return period->duration;
}

}  // namespace jobfit
