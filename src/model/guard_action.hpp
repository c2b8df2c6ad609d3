#pragma once

#include <string>

#include "base/enum_names.hpp"
#include "base/time.hpp"

namespace jobfit {

enum class GuardCause {
  shortage,  // The host was about to run out of memory.
  limit,     // The job's measured memory exceeded its request plus the site's allowance.
  kernel,    // Not an agent action: the kernel killed a process because the host was out of memory.
  cores,
  login_cores,
  login_memory,
  login_time,
  idle_gpu,
  // A shortage, for a job within its owner's request but above the reservation that jobfit set.
  lowered_reservation,
};
constexpr auto get_enum_names(GuardCause) {
  return std::array{"shortage",   "limit",       "kernel",
                    "cores",      "login_cores", "login_memory",
                    "login_time", "idle_gpu",    "lowered_reservation"};
}

// In order of severity.
enum class GuardStep { warn, confine, terminate };
constexpr auto get_enum_names(GuardStep) { return std::array{"warn", "confine", "end"}; }

// An action of a node agent against a job or a user's process. A dry run unless `enforced`.
struct GuardAction {
  Instant time;
  GuardCause cause{};
  GuardStep step{};
  bool enforced = false;
  std::string evidence;  // Complete sentences.

  bool is_enforced_termination() const { return enforced && step == GuardStep::terminate; }
  bool has_memory_cause() const {
    return cause == GuardCause::shortage || cause == GuardCause::limit;
  }
};

// "ended job 12", "would have warned job 12".
std::string describe_action(const GuardAction& action, std::string_view subject);

}  // namespace jobfit
