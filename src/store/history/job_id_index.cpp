#include "store/history/job_id_index.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/string_scanning.hpp"
#include "model/job_id.hpp"

namespace jobfit {

void JobIdIndex::add_id(std::string id) {
  indexes_by_key_.emplace(compute_job_key(id), ids_.size());
  ids_.push_back(std::move(id));
}

std::vector<size_t> JobIdIndex::find_matches(std::string_view job_id) const {
  std::vector<size_t> matches;
  for (const JobKey key :
       std::set{compute_job_key(job_id), compute_job_key(get_leading_digits(job_id))}) {
    const auto [first, last] = indexes_by_key_.equal_range(key);
    for (const size_t index : std::ranges::subrange(first, last) | std::views::values) {
      if (matches_job_id(ids_[index], job_id)) matches.push_back(index);
    }
  }
  std::ranges::sort(matches);
  return matches;
}

// The range of an array contains those of its elements.
std::vector<KeyRange> JobIdIndex::get_key_ranges() const {
  std::vector<KeyRange> ranges;
  for (const auto& [key, index] : indexes_by_key_) {
    if (ranges.empty() || key > ranges.back().last)
      ranges.push_back(compute_key_range(ids_[index]));
  }
  return ranges;
}

}  // namespace jobfit
