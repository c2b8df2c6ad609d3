#pragma once

#include <span>
#include <vector>

#include "base/bytes.hpp"
#include "base/time.hpp"

namespace jobfit {

// A job's memory usage at one time. The first three fields count each physical page once.
struct MemoryUsage {
  Bytes anonymous;
  Bytes shared;  // Shared segments and tmpfs files.
  Bytes swap;
  Bytes cache;          // Page cache, which the kernel can reclaim.
  Bytes rss_sum;        // Summed over processes, as a polling scheduler does.
  Bytes address_space;  // Also summed over processes.

  Bytes required() const { return anonymous + shared + swap; }
  bool operator==(const MemoryUsage&) const = default;
};

// The maximum of `a` and `b` in each field.
MemoryUsage merge_maximums(const MemoryUsage& a, const MemoryUsage& b);

struct TimelinePoint {
  Seconds time{};      // Since the start.
  MemoryUsage usage;   // The peak since the previous point.
  Bytes min_required;  // The minimum since the previous point.
  Seconds cpu_time{};  // Cumulative, up to `time`.
  Bytes bytes_read;    // Cumulative, and only by processes whose memory was growing.
};

TimelinePoint merge_points(const TimelinePoint& earlier, const TimelinePoint& later);

// Memory usage over time, with at most one point in each of `capacity` equal time buckets. When the
// buckets run out, their width doubles and adjacent points merge, keeping the maximum and minimum.
class Timeline {
 public:
  static constexpr size_t kDefaultCapacity = 256;

  Timeline() = default;
  explicit Timeline(size_t capacity) : capacity_(capacity) {}

  // Restores a saved timeline without merging its `points`.
  static Timeline from_points(std::vector<TimelinePoint> points);

  // Points must be added in time order.
  void add_point(const TimelinePoint& point);
  // Records a peak at an earlier `time`.
  void raise_peak(Seconds time, const MemoryUsage& usage);
  std::span<const TimelinePoint> points() const { return points_; }

  // The same timeline with at most `capacity` points.
  Timeline downsample(size_t capacity) const;

  // The peak required memory in each of `count` equal intervals.
  std::vector<Bytes> compute_column_peaks(size_t count) const;

 private:
  void add_to_bucket(const TimelinePoint& point);

  size_t capacity_ = kDefaultCapacity;
  Seconds bucket_width_{1.0 / 64};
  std::vector<TimelinePoint> points_;
};

}  // namespace jobfit
