#pragma once

#include "store/history/attempts.hpp"
#include "store/history/table.hpp"

namespace jobfit {

// Finds the measurements of jobs from other sources, in history and in the current user's spool.
// The spool is listed once, and a lookup for an unmeasured job is cheap.
class MeasurementIndex {
 public:
  explicit MeasurementIndex(const Path& store);

  OwnerPolicy owners() const { return owners_; }

  // The measurements of all attempts with this ID. After an error, history is no longer read.
  Result<std::vector<Measurement>> find_by_job_id(const std::string& job_id);

  // The spooled measurement with this ID, and the other ranks of its launch.
  std::vector<Measurement> find_launch(const std::string& measurement_id) const;

 private:
  StoreLayout store_;
  OwnerPolicy owners_;
  std::multimap<JobKey, Path> spool_files_;
  std::optional<StoredTable<MeasurementRow>> table_;  // Absent if it is empty or unreadable.
};

}  // namespace jobfit
