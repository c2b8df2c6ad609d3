#pragma once

// Queries what is running on the local cluster: all users' jobs, and the load of each node.

#include "formats/parse_input.hpp"

namespace jobfit {

class QueryContext;

// An absent value is unknown.
struct NodeLoad {
  std::string name;
  std::optional<Bytes> memory;
  std::optional<Bytes> available;  // Includes reclaimable page cache.
  std::optional<double> load;
  std::optional<int> cores;

  std::optional<Bytes> get_used() const {
    return memory && available ? std::optional(clamp_to_zero(*memory - *available)) : std::nullopt;
  }
};

struct SchedulerActivity {
  Instant time;
  std::vector<JobRecord> jobs;
  std::vector<NodeLoad> nodes;
  std::string node_error;  // Why `nodes` is empty, if its query has failed.
};

// Fails if the jobs cannot be listed.
Result<SchedulerActivity> query_activity(Scheduler scheduler, const Config& config);

// One scheduler's part of this interface.
struct ActivityReader {
  void (*query_jobs)(QueryContext& context);  // May also forward jobs that are not running.
  Result<std::vector<NodeLoad>> (*query_loads)(const ParseSettings& settings);
};

// The output of a command that lists nodes.
Result<std::string> capture_listing(std::vector<std::string> command);

// Absent unless `text` is a size.
std::optional<Bytes> parse_listed_size(std::string_view text, Bytes default_unit);

// Calls `on_row` for each line after the header of `table`, whose cells are separated by spaces.
// Its argument returns the cell under a title, or "" if there is none.
using CellLookup = std::function_ref<std::string_view(std::string_view title)>;
void for_each_table_row(std::string_view table, std::function_ref<void(CellLookup)> on_row);

namespace gridengine {
extern const ActivityReader kActivityReader;
}
namespace lsf {
extern const ActivityReader kActivityReader;
}
namespace pbs {
extern const ActivityReader kActivityReader;
}
namespace slurm {
extern const ActivityReader kActivityReader;
}

}  // namespace jobfit
