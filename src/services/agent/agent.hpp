#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/config.hpp"

namespace jobfit {

struct AgentRequest {
  bool enforce = false;
  std::optional<std::string> store;
  std::optional<std::string> metrics;
  std::optional<std::string> recording;
  std::string proc = "/proc";
  std::function<std::string(std::string_view)> sanitize_text;
};

// Records and guards this host until SIGTERM or SIGINT, then calls _exit, because a thread may be
// blocked on the store. Returns only if startup fails.
Error run_agent(const AgentRequest& request, const Config& config);

}  // namespace jobfit
