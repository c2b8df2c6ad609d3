#pragma once

#include "analysis/guard/node_ranking.hpp"
#include "measure/host_state.hpp"
#include "services/agent/node_monitor.hpp"

namespace jobfit {

// The data that `top` shows. `jobs` and `users` are sorted by overuse, largest first.
struct NodeView {
  struct JobRow {
    JobHostUsage usage;
    std::string name;
  };

  std::string host;
  HostMemory memory;
  double load = 0;
  int cores = 0;
  std::vector<JobRow> jobs;
  std::vector<UserHostUsage> users;
  int unreported_job_count = 0;  // Jobs whose scheduler query is pending or has failed.
};

class NodeViewer {
 public:
  // Waits up to `query_timeout` for the scheduler queries.
  NodeViewer(const Path& proc, const Config& config, Seconds query_timeout);

  NodeView poll_view();

 private:
  NodeMonitor monitor_;
  int cores_;
};

}  // namespace jobfit
