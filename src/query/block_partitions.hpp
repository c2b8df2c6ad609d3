#pragma once

#include "query/engine.hpp"
#include "store/history/snapshot.hpp"

namespace jobfit {

// The open files of a table, by block index.
using BlockFiles = std::map<int, const parquet::Reader*>;
using Overlay = decltype(Snapshot::overlay);

// A partition for each block of job keys that has rows in `jobs` or in `overlay`. Their caches are
// in `cache_directory`, unless that is empty.
std::vector<Partition> list_block_partitions(const BlockFiles& jobs, const Overlay& overlay,
                                             const Path& cache_directory);

// A name that identifies the rows of `files` and `overlay`. Empty if a file has been unlinked.
std::string compute_snapshot_version(std::span<const parquet::Reader* const> files,
                                     const Overlay& overlay);

}  // namespace jobfit
