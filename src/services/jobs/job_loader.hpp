#pragma once

// Resolves a command's arguments to job attempts, with their measurements.

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/output/output_scan.hpp"
#include "base/config.hpp"
#include "model/measurement_aggregation.hpp"
#include "model/node.hpp"
#include "model/oom_kill.hpp"

namespace jobfit {

struct JobSelector {
  // Files, directories, "-" and job IDs. If empty, selects the user's recent and running jobs.
  std::vector<std::string> arguments;
  std::optional<std::string> store;  // --store
  std::optional<Timestamp> since;    // Start of the recent jobs; defaults to 7 days ago.
  std::string user;          // The owner of the recent jobs in the store; defaults to the caller.
  std::string cluster;       // Which cluster to query for job IDs, if not the local one.
  bool reads_output = true;  // Scan the output files that the scheduler names.
  // For `why`: an argument may also be an output file without a record, or a job's name.
  bool accepts_outputs_and_names = false;
};

// An output file without a job record.
struct UnattributedOutput {
  std::string path;
  OutputScan scan;
  bool is_argument = false;   // Otherwise it was in a directory.
  std::string error_message;  // To report if the file is not a job's output.
};

struct LoadResult {
  std::deque<LoadedAttempt> attempts;  // In the order of the input. Earlier attempts come first.
  std::vector<OomKill> oom_kills;
  std::vector<Node> nodes;
  std::vector<UnattributedOutput> outputs;  // Only with accepts_outputs_and_names.
  std::vector<std::string> names;     // Likewise: the arguments that are neither files nor job IDs.
  std::vector<std::string> errors;    // Unreadable input. Print them, and exit with 1.
  std::vector<std::string> warnings;  // Assumptions and failed queries. Print them.
};

// Fails only on invalid configuration: an argument that cannot be resolved is added to `errors`.
// If `on_attempt` is set, attempts are streamed to it instead of being stored in the result.
Result<LoadResult> load_attempts(const JobSelector& selector, const Config& config,
                                 const std::function<void(LoadedAttempt&&)>& on_attempt = {});

}  // namespace jobfit
