#pragma once

// Keeps the jobs that depend on a killed job waiting for its rerun.

#include "services/resize/siblings.hpp"

namespace jobfit {

using RerunIds = decltype(DependencyUpdate::rerun_ids);

// The commands for one dependent job.
struct DependencyChange {
  std::string id;
  std::vector<CommandLine> commands;
};

// `jobs` is the owner's queue, and `siblings` has the records of the arrays in `rerun_ids`. Skips a
// dependency on a whole array in `deferred_numbers`.
std::vector<DependencyChange> plan_dependency_changes(
    const QueueQuery& query, std::span<const QueuedJob> jobs, const SiblingsById& siblings,
    RerunIds rerun_ids, const std::set<std::string>& deferred_numbers);

}  // namespace jobfit
