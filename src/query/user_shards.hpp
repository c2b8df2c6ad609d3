#pragma once

// A shard is a copy of the rows of one block of jobs that belong to a fixed subset of the users.
// A query for one user scans that user's shard in place of the block. Shards are in history/totals.

#include "store/layout.hpp"

namespace jobfit {

// `block_version` is from get_block_version.
std::string get_shard_file_name(std::string_view block_version, std::string_view user);

// Writes the shards that are missing. The current user must own `store`.
Result<> save_user_shards(const StoreLayout& store);

}  // namespace jobfit
