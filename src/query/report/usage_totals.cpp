#include "query/report/report.hpp"

namespace jobfit {
namespace {

// A job that runs reserves and uses something, so a sum of 0 means that no record has the value.
std::optional<double> get_known_sum(const UsageTotals& usage, double sum) {
  return sum > 0 || usage.is_empty() ? std::optional(sum) : std::nullopt;
}

}  // namespace

void UsageTotals::add(const UsageTotals& other, double share) {
  job_count += other.job_count;
  judged_count += other.judged_count;
  unknown_peak_count += other.unknown_peak_count;
  memory_kill_count += other.memory_kill_count;
  overrun_count += other.overrun_count;
  miscount_count += other.miscount_count;
  unverified_count += other.unverified_count;
  for (size_t index = 0; index < issues.size(); ++index)
    issues[index].job_count += other.issues[index].job_count;
  add_hours(other, share);
}

void UsageTotals::add_hours(const UsageTotals& other, double share) {
  using T = UsageTotals;
  static constexpr std::array kHours{
      &T::run_hours,        &T::reserved_gib_hours, &T::unknown_peak_gib_hours, &T::used_gib_hours,
      &T::wasted_gib_hours, &T::core_hours,         &T::timed_core_hours,       &T::cpu_hours,
      &T::gpu_hours,        &T::timed_gpu_hours,    &T::wasted_gpu_hours,       &T::lost_hours};
  for (const auto hours : kHours) this->*hours += other.*hours * share;
  for (size_t index = 0; index < issues.size(); ++index)
    issues[index].core_hours += other.issues[index].core_hours * share;
}

std::optional<double> UsageTotals::get_known_reserved() const {
  return get_known_sum(*this, reserved_gib_hours);
}

std::optional<double> UsageTotals::get_known_used() const {
  return get_known_sum(*this, used_gib_hours);
}

std::optional<double> UsageTotals::get_known_core_hours() const {
  return get_known_sum(*this, core_hours);
}

std::optional<double> UsageTotals::get_known_waste() const {
  if (!memory_efficiency() && judged_count == 0 && !is_empty()) return std::nullopt;
  return wasted_gib_hours;
}

std::optional<double> UsageTotals::compute_judged_fraction() const {
  if (reserved_gib_hours <= 0) return std::nullopt;
  return std::max(1 - unknown_peak_gib_hours / reserved_gib_hours, 0.0);
}

bool UsageTotals::is_fully_judged() const {
  return judged_count == job_count && unknown_peak_gib_hours == 0;
}

std::optional<double> UsageTotals::memory_efficiency() const {
  const double known_peak_gib_hours = reserved_gib_hours - unknown_peak_gib_hours;
  if (known_peak_gib_hours <= reserved_gib_hours * 1e-9)
    return std::nullopt;  // Only rounding error.
  return 1 - wasted_gib_hours / known_peak_gib_hours;
}

std::optional<double> UsageTotals::core_efficiency() const {
  if (timed_core_hours <= 0) return std::nullopt;
  return cpu_hours / timed_core_hours;
}

std::optional<double> UsageTotals::compute_idle_core_hours() const {
  if (timed_core_hours <= 0) return std::nullopt;
  return std::max(timed_core_hours - cpu_hours, 0.0);
}

Prices Prices::load(const Config& config) {
  return {config.get<double>("price.gib_hour"), config.get<double>("price.core_hour"),
          config.get<double>("price.gpu_hour")};
}

std::optional<double> Prices::compute_cost(const UsageTotals& usage) const {
  if (!gib_hour && !core_hour && !gpu_hour) return std::nullopt;
  return gib_hour.value_or(0) * usage.reserved_gib_hours +
         core_hour.value_or(0) * usage.core_hours + gpu_hour.value_or(0) * usage.gpu_hours;
}

std::optional<double> Prices::compute_wasted_cost(const UsageTotals& usage) const {
  const bool has_gpu_waste = usage.gpu_efficiency() || (!gib_hour && usage.gpu_hours == 0);
  if (!(gib_hour && usage.get_known_waste()) && !(gpu_hour && has_gpu_waste)) return std::nullopt;
  return gib_hour.value_or(0) * usage.wasted_gib_hours +
         gpu_hour.value_or(0) * usage.wasted_gpu_hours;
}

std::optional<double> UsageTotals::gpu_efficiency() const {
  if (timed_gpu_hours <= 0) return std::nullopt;
  return 1 - wasted_gpu_hours / timed_gpu_hours;
}

}  // namespace jobfit
