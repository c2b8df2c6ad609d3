#pragma once

#include "analysis/guard/victim_selection.hpp"
#include "base/file.hpp"
#include "services/agent/action_logger.hpp"

namespace jobfit {

struct AgentState {
  HostSnapshot host;
  Bytes min_available;
  int cores = 0;
  bool enforcing = false;
  bool has_user_labels = false;
  ActionLogger::Counts actions;
  std::int64_t oom_kill_count = 0;
  std::int64_t requeued_count = 0;
  std::int64_t failed_requeue_count = 0;
  std::int64_t jobs_recorded = 0;
  std::int64_t records_dropped = 0;
  Bytes queued_bytes;
  Seconds job_list_age{};
};

std::string format_prometheus_text(const AgentState& state);

// Responds to each HTTP request with `make_body()`, on a dedicated thread. `address` is HOST:PORT,
// or PORT for loopback. Returns the bound port.
Result<int> serve_metrics(std::string_view address, std::function<std::string()> make_body);

}  // namespace jobfit
