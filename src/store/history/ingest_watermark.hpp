#pragma once

#include <optional>

#include "base/time.hpp"
#include "store/layout.hpp"

namespace jobfit {

// The time range for which a store has all of the scheduler's jobs.
class IngestWatermark {
 public:
  IngestWatermark(const StoreLayout& store, bool current_user_only);

  // The query start time that covers `requested_start` and leaves no gap after the last query.
  std::optional<Timestamp> get_query_start(std::optional<Timestamp> requested_start) const;

  // Call after the query's results are committed.
  Result<> save(Timestamp start, Timestamp end) const;

  // After a loss of rows: any `requested_start` is queried again, and other queries still resume.
  Result<> clear_coverage() const;

 private:
  Path file_;
  std::optional<Timestamp> start_;
  std::optional<Timestamp> end_;
};

}  // namespace jobfit
