#pragma once

#include <memory>

#include "query/report/queries.hpp"

namespace jobfit {

// The subtotals of one partition for each day and each value of some key columns. It is filled by
// for_each_subtotal, and reads the encoded form directly, in memory or from a file.
class DailyTotals {
 public:
  struct Series {
    std::vector<std::string> keys;
    std::optional<Period> span;  // Absent if no job is dated.
    std::string_view cells;
  };

  // The period to which each day adds, if it is selected. Index 0 is for undated jobs.
  struct DayTarget {
    bool is_selected = false;
    std::optional<Timestamp> period_start;

    bool operator==(const DayTarget&) const = default;
  };

  static Result<DailyTotals> query(Engine& engine, const Partition& partition,
                                   std::span<const std::string> columns);

  // Absent if `bytes` are damaged, or are for other rows, another time zone or another release.
  static std::optional<DailyTotals> decode(std::string bytes, const Engine& engine,
                                           const Partition& partition);

  const std::string& bytes() const { return *bytes_; }
  std::span<const Series> series() const { return series_; }
  std::span<const Timestamp> day_edges() const { return day_edges_; }
  Seconds max_run_time() const { return max_run_time_; }

  // False if the keys have so many values that the totals were not kept.
  bool is_complete() const { return is_complete_; }

  // Calls `on_subtotal` for each period of `targets`, after setting the other fields of `subtotal`.
  static void for_each_period(const Series& series, std::span<const DayTarget> targets,
                              Subtotal& subtotal,
                              std::function_ref<void(const Subtotal&)> on_subtotal);

 private:
  std::shared_ptr<const std::string> bytes_;
  bool is_complete_ = false;
  Seconds max_run_time_{};
  std::vector<Timestamp> day_edges_;
  std::vector<Series> series_;
};

}  // namespace jobfit
