#include "analysis/usage/growth_trend.hpp"

#include <algorithm>
#include <array>

#include "analysis/usage/timeline_analysis.hpp"

namespace jobfit {
namespace {

std::optional<Seconds> extrapolate_steady_growth(const Timeline& timeline, Bytes threshold) {
  constexpr size_t kIntervalCount = 4;
  const auto points = timeline.points();
  if (points.size() < kIntervalCount * 2 || points.back().usage.required() >= threshold)
    return std::nullopt;
  const Seconds end = points.back().time;
  const Seconds observed = end - points.front().time;
  const Seconds interval = std::max(observed / 4, std::min(observed, Seconds(20))) / kIntervalCount;
  if (interval < Seconds(0.7)) return std::nullopt;

  std::array<std::optional<Bytes>, kIntervalCount> troughs;  // The latest first.
  for (const TimelinePoint& point : points) {
    const auto index = static_cast<size_t>((end - point.time) / interval);
    if (index < kIntervalCount)
      troughs[index] = std::min(troughs[index].value_or(point.min_required), point.min_required);
  }
  if (std::ranges::contains(troughs, std::optional<Bytes>())) return std::nullopt;
  const Bytes growth_per_interval = (*troughs.front() - *troughs.back()) / (kIntervalCount - 1);
  for (size_t i = 1; i < kIntervalCount; ++i) {
    if (*troughs[i - 1] - *troughs[i] <= std::max(growth_per_interval / 4, kKiB * 64))
      return std::nullopt;
  }
  return interval * ((threshold - points.back().usage.required()) / growth_per_interval);
}

}  // namespace

std::optional<Seconds> estimate_time_to_reach(const Timeline& timeline, Bytes threshold) {
  // The rising edge of one tooth also looks like steady growth, so the sawtooth is checked first.
  const auto leak = find_sawtooth_leak(timeline);
  if (!leak) return extrapolate_steady_growth(timeline, threshold);
  const Bytes headroom = threshold - timeline.compute_column_peaks(1).front();
  if (headroom <= Bytes()) return std::nullopt;
  return leak->duration * (headroom / leak->growth);
}

}  // namespace jobfit
