#include "model/timeline.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace jobfit {

MemoryUsage merge_maximums(const MemoryUsage& a, const MemoryUsage& b) {
  return {std::max(a.anonymous, b.anonymous), std::max(a.shared, b.shared),
          std::max(a.swap, b.swap),           std::max(a.cache, b.cache),
          std::max(a.rss_sum, b.rss_sum),     std::max(a.address_space, b.address_space)};
}

TimelinePoint merge_points(const TimelinePoint& earlier, const TimelinePoint& later) {
  const MemoryUsage& peak =
      earlier.usage.required() > later.usage.required() ? earlier.usage : later.usage;
  MemoryUsage usage = merge_maximums(earlier.usage, later.usage);
  usage.anonymous = peak.anonymous;
  usage.shared = peak.shared;
  usage.swap = peak.swap;
  return {later.time, usage, std::min(earlier.min_required, later.min_required), later.cpu_time,
          later.bytes_read};
}

Timeline Timeline::from_points(std::vector<TimelinePoint> points) {
  Timeline timeline;
  std::ranges::stable_sort(points, {}, &TimelinePoint::time);
  timeline.points_ = std::move(points);
  return timeline;
}

void Timeline::add_point(const TimelinePoint& point) {
  while (point.time / bucket_width_ >= static_cast<double>(capacity_)) {
    bucket_width_ *= 2;
    for (const TimelinePoint& existing : std::exchange(points_, {})) add_to_bucket(existing);
  }
  add_to_bucket(point);
}

void Timeline::raise_peak(Seconds time, const MemoryUsage& usage) {
  const auto point = std::ranges::lower_bound(points_, time, {}, &TimelinePoint::time);
  if (point != points_.end())
    *point = merge_points({.usage = usage, .min_required = point->min_required}, *point);
}

void Timeline::add_to_bucket(const TimelinePoint& point) {
  if (points_.empty() ||
      std::floor(points_.back().time / bucket_width_) < std::floor(point.time / bucket_width_)) {
    points_.push_back(point);
    return;
  }
  points_.back() = merge_points(points_.back(), point);
}

Timeline Timeline::downsample(size_t capacity) const {
  Timeline result(capacity);
  for (const TimelinePoint& point : points_) result.add_point(point);
  return result;
}

std::vector<Bytes> Timeline::compute_column_peaks(size_t count) const {
  if (points_.empty() || count == 0) return {};
  std::vector<Bytes> peaks(count);
  const Seconds width = std::max(points_.back().time, bucket_width_) / static_cast<double>(count);
  size_t next_column = 0;
  Bytes previous;
  for (const TimelinePoint& point : points_) {
    const size_t column = std::min(static_cast<size_t>(point.time / width), count - 1);
    // A column without a point gets the minimum of the previous and next points.
    for (; next_column < column; ++next_column)
      peaks[next_column] = std::min(previous, point.usage.required());
    peaks[column] = std::max(peaks[column], point.usage.required());
    next_column = column + 1;
    previous = point.usage.required();
  }
  return peaks;
}

}  // namespace jobfit
