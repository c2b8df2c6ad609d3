#pragma once

// Policies of the escalating guards: CPU overuse on a compute node, and limits on a login node.

#include <map>
#include <span>

#include "analysis/guard/victim_selection.hpp"

namespace jobfit {

enum class LoadLevel { free, full, overloaded };
constexpr auto get_enum_names(LoadLevel) { return std::array{"free", "full", "overloaded"}; }
constexpr LoadLevel classify_load(double load, int core_count) {
  return load > 2.0 * core_count ? LoadLevel::overloaded
                                 : (load > core_count ? LoadLevel::full : LoadLevel::free);
}

// Selects the job that exceeds its dedicated cores the most, if the host is shared and overloaded.
std::optional<Victim> select_cpu_victim(std::span<const JobHostUsage> jobs, double load,
                                        int core_count);

struct LoginLimits {
  std::optional<double> cores;  // Summed over a user's processes, as is `memory`.
  std::optional<Bytes> memory;
  std::optional<Seconds> cpu_time;  // Of one busy process.
  std::vector<std::string> exempt_programs;

  static LoginLimits from_config(const Config& config);
  bool has_limits() const { return cores || memory || cpu_time; }
};

struct LoginProcess {
  std::string name;
  Bytes memory;
  double cores_used = 0;
  Seconds cpu_time{};
  std::string executable;      // Its path; empty if it cannot be read.
  bool is_user_owned = false;  // The process's user owns `executable`, and so chose its name.
};

// Whether the login rules spare `process`, and do not count its usage.
bool is_exempt(const LoginProcess& process, const LoginLimits& limits);

// Selects the process that is responsible for exceeding `limits`; Victim::index is its index in
// `processes`. `total_memory` is the user's memory, with shared pages counted once.
std::optional<Victim> select_login_victim(std::span<const LoginProcess> processes,
                                          Bytes total_memory, const LoginLimits& limits);

// Advances an offender by one GuardStep for each `interval` that its violation lasts. An offender
// with no violation for `interval` is reset.
class EscalationTracker {
 public:
  explicit EscalationTracker(Seconds interval) : interval_(interval) {}

  // Returns the step that is due at `time`, if any.
  std::optional<GuardStep> record_violation(const std::string& offender, Seconds time);
  void remove_offender(const std::string& offender) { states_.erase(offender); }

 private:
  struct OffenderState {
    GuardStep step;
    Seconds step_time;
    Seconds violation_time;
  };

  Seconds interval_;
  std::map<std::string, OffenderState> states_;
};

}  // namespace jobfit
