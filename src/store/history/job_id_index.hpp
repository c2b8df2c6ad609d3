#pragma once

#include <map>
#include <string>
#include <vector>

#include "store/history/key.hpp"

namespace jobfit {

// Finds which of many requested IDs name a job, as matches_job_id decides, in logarithmic time.
class JobIdIndex {
 public:
  // The ID gets the next index, from 0.
  void add_id(std::string id);

  // The indexes of the IDs that name `job_id` or its array, in ascending order.
  std::vector<size_t> find_matches(std::string_view job_id) const;

  // Sorted and disjoint. They contain the key of every job that has a match.
  std::vector<KeyRange> get_key_ranges() const;

 private:
  std::vector<std::string> ids_;
  std::multimap<JobKey, size_t> indexes_by_key_;
};

}  // namespace jobfit
