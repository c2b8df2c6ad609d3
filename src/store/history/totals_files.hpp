#pragma once

// history/totals caches sums of the jobs table, with a few files for each block. Readers write
// them, and anyone may delete them.

#include <string>

#include "store/layout.hpp"

namespace jobfit {

Path get_totals_directory(const StoreLayout& store);

// Identifies one version of the open file of `block`, and is the stem of the names of its totals.
// Empty if the file has been unlinked.
std::string get_block_version(int block, int fd);

// Removes the totals of replaced and removed files, since they may describe erased jobs.
void remove_stale_totals(const StoreLayout& store);

}  // namespace jobfit
