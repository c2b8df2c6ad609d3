#pragma once

// Tables are sorted and partitioned by a key that depends only on the job ID. All records of a job
// are therefore in one file, whatever times they have, and one rename commits them together. Job
// IDs increase with time, so a query for a period can skip most files by their statistics.
//
// These functions are part of the store's format.

#include <cstdint>
#include <string_view>

namespace jobfit {

// Different jobs may share a key: on other clusters, or after IDs have wrapped around.
using JobKey = std::int64_t;

struct KeyRange {
  JobKey first = 0;
  JobKey last = 0;
};

// Combines the job number and the array index. A non-numeric `id` gives a negative hash.
JobKey compute_job_key(std::string_view id);

// The key of `id`, and those of its elements if it names a whole array.
KeyRange compute_key_range(std::string_view id);

// A block is one file, and covers a million job numbers. No ID gives an index beyond this count.
inline constexpr int kBlockCount = 257;
int get_block_index(JobKey key);

}  // namespace jobfit
