#include "analysis/usage/timeline_analysis.hpp"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

namespace jobfit {
namespace {

// Shorter runs are dominated by start-up, and smaller changes are not reported.
constexpr Seconds kMinRunTime{1.5};
constexpr Bytes kMinChange = kMiB * 16;

// The minimum usage from `time` until the last point's peak. Samples may be far apart, so the usage
// at `time` itself is interpolated.
Bytes find_minimum_since(std::span<const TimelinePoint> points, Seconds time) {
  Bytes minimum = points.back().usage.required();
  Bytes next_trough = minimum;
  for (size_t i = points.size() - 1; i-- > 0; next_trough = points[i].min_required) {
    const TimelinePoint& point = points[i];
    if (point.time < time) {
      const double fraction =
          std::min((time - point.time) / (points[i + 1].time - point.time), 1.0);
      return std::min(minimum, point.min_required + (next_trough - point.min_required) * fraction);
    }
    minimum = std::min(minimum, point.min_required);
  }
  return minimum;
}

struct Trough {
  Seconds time;
  Bytes level;
  Bytes previous_peak;
};

// The minimums that lie more than `depth` below the usage both before and after them.
std::vector<Trough> find_troughs(std::span<const TimelinePoint> points, Bytes depth) {
  std::vector<Trough> troughs;
  std::optional<Trough> open;
  Bytes peak;
  for (const TimelinePoint& point : points) {
    const Bytes required = point.usage.required();
    if (open && point.min_required < open->level) {
      open->time = point.time;
      open->level = point.min_required;
    }
    if (open && required > open->level + depth) {
      troughs.push_back(*std::exchange(open, std::nullopt));
      peak = required;
    } else if (!open) {
      if (point.min_required < peak - depth)
        open = Trough{point.time, point.min_required, std::max(peak, required)};
      peak = std::max(peak, required);
    }
  }
  return troughs;
}

std::optional<Leak> find_steady_leak(const Timeline& timeline) {
  auto points = timeline.points();
  if (points.empty() || points.back().time < kMinRunTime) return std::nullopt;
  // Exclude the program's shutdown, when it frees its memory.
  const Seconds run_time = points.back().time;
  const auto tail = std::ranges::lower_bound(points, run_time * 0.9, {}, &TimelinePoint::time);
  const auto get_required = [](const TimelinePoint& point) { return point.usage.required(); };
  const Bytes max_required =
      get_required(*std::ranges::max_element(tail, points.end(), {}, get_required));
  auto last_peak = points.end() - 1;
  while (get_required(*last_peak) < max_required * 0.995) --last_peak;
  points = {points.begin(), last_peak + 1};

  // The minimum usage from each of these times on. The first 30% is skipped as data loading.
  constexpr size_t kStepCount = 6;
  const Seconds start = last_peak->time * 0.3;
  const Seconds step = (last_peak->time - start) / kStepCount;
  std::array<Bytes, kStepCount + 1> troughs;
  for (size_t i = 0; i <= kStepCount; ++i)
    troughs[i] = find_minimum_since(points, start + step * i);
  const Bytes growth = troughs[kStepCount - 1] - troughs[0];
  if (growth < std::max(kMinChange, last_peak->usage.required() / 10)) return std::nullopt;
  const Bytes mean_growth = growth / (kStepCount - 1);
  for (size_t i = 1; i <= kStepCount; ++i) {
    if (troughs[i] - troughs[i - 1] < mean_growth * (i + 1 < kStepCount ? 0.15 : 0.5))
      return std::nullopt;
  }
  return Leak{mean_growth / step.count(), growth, step * (kStepCount - 1), start};
}

}  // namespace

std::optional<Leak> find_sawtooth_leak(const Timeline& timeline) {
  const auto points = timeline.points();
  if (points.empty() || points.back().time < kMinRunTime) return std::nullopt;
  const Seconds run_time = points.back().time;
  const Bytes peak = timeline.compute_column_peaks(1).front();
  std::vector<Trough> troughs = find_troughs(points, peak / 10);
  std::erase_if(troughs, [&](const Trough& trough) { return trough.time < run_time * 0.15; });
  if (troughs.size() < 3 || troughs.back().time < run_time * 0.6) return std::nullopt;

  // A sample may miss the bottom of a tooth, so each group of teeth is represented by its lowest.
  const size_t group_count = std::min<size_t>(troughs.size(), 4);
  std::vector<Trough> levels;
  for (size_t index = 0; index < group_count; ++index) {
    const size_t first = troughs.size() * index / group_count;
    const size_t count = troughs.size() * (index + 1) / group_count - first;
    levels.push_back(
        std::ranges::min(std::span(troughs).subspan(first, count), {}, &Trough::level));
  }
  const Bytes growth = levels.back().level - levels.front().level;
  if (growth < std::max(kMinChange, peak / 20)) return std::nullopt;
  for (size_t index = 1; index < group_count; ++index) {
    if (levels[index].level - levels[index - 1].level < growth / (group_count - 1) * 0.4)
      return std::nullopt;
  }
  // A few troughs may rise by chance, which the peaks then do not confirm.
  if (troughs.size() < 8 && levels.back().previous_peak - levels.front().previous_peak < growth / 2)
    return std::nullopt;
  const Seconds duration = levels.back().time - levels.front().time;
  if (duration < run_time / 4) return std::nullopt;
  return Leak{growth / duration.count(), growth, duration, levels.front().time};
}

std::optional<Leak> find_leak(const Timeline& timeline) {
  return find_steady_leak(timeline).or_else([&] { return find_sawtooth_leak(timeline); });
}

bool follows_bytes_read(const Leak& leak, const Timeline& timeline) {
  // Compressed text that is parsed into objects expands by up to about this factor.
  constexpr double kMaxExpansion = 64;
  const auto points = timeline.points();
  const auto get_bytes_read = [&](Seconds time) {
    const auto point = std::ranges::lower_bound(points, time, {}, &TimelinePoint::time);
    return (point == points.end() ? points.back() : *point).bytes_read;
  };
  const Bytes middle = get_bytes_read(leak.start + leak.duration / 2);
  const Bytes min_half = std::min(middle - get_bytes_read(leak.start),
                                  get_bytes_read(leak.start + leak.duration) - middle);
  return min_half * kMaxExpansion >= leak.growth / 2;
}

std::optional<TimelineSpike> find_spike(const Timeline& timeline) {
  const auto points = timeline.points();
  if (points.empty() || points.back().time < kMinRunTime / 2) return std::nullopt;
  std::vector<Bytes> levels = timeline.compute_column_peaks(Timeline::kDefaultCapacity);
  std::ranges::sort(levels);
  const Bytes median = levels[levels.size() / 2];
  const Bytes peak = levels.back();
  const auto high_count = levels.end() - std::ranges::upper_bound(levels, (median + peak) / 2);
  const double fraction = static_cast<double>(high_count) / static_cast<double>(levels.size());
  if (peak < median * 1.5 || peak - median < kMinChange * 2 || fraction > 0.15) return std::nullopt;
  return TimelineSpike{median, points.back().time * fraction};
}

std::optional<double> compute_peak_busy_cores(const Timeline& timeline) {
  const auto points = timeline.points();
  if (points.empty()) return std::nullopt;
  const Seconds window = std::max(points.back().time / 10, Seconds(0.5));
  std::optional<double> peak;
  TimelinePoint window_start;
  auto next = points.begin();
  for (const TimelinePoint& window_end : points) {
    for (; next->time <= window_end.time - window; ++next) window_start = *next;
    if (window_end.time - window_start.time < window) continue;
    peak = std::max(peak.value_or(0), (window_end.cpu_time - window_start.cpu_time) /
                                          (window_end.time - window_start.time));
  }
  return peak;
}

}  // namespace jobfit
