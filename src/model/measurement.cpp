#include "model/measurement.hpp"

#include <algorithm>
#include <csignal>

namespace jobfit {

std::vector<ProgramMemoryUsage> select_largest_programs(std::vector<ProgramMemoryUsage> programs) {
  constexpr size_t kMaxProgramCount = 5;
  std::ranges::sort(programs, {}, &ProgramMemoryUsage::name);
  std::vector<ProgramMemoryUsage> by_name;
  for (ProgramMemoryUsage& program : programs) {
    if (by_name.empty() || by_name.back().name != program.name) {
      by_name.push_back({.name = std::move(program.name)});
    }
    by_name.back().process_count += program.process_count;
    by_name.back().required += program.required;
  }
  std::ranges::stable_sort(by_name, std::greater(), &ProgramMemoryUsage::required);
  by_name.resize(std::min(by_name.size(), kMaxProgramCount));
  return by_name;
}

Seconds compute_checkpoint_interval(Seconds age, int rank_count) {
  return std::clamp(age, Seconds(1), Seconds(60)) * std::max(rank_count / 64.0, 1.0);
}

bool Measurement::is_abandoned(Instant time) const {
  const Seconds interval = compute_checkpoint_interval(elapsed, rank ? rank->count.value_or(1) : 1);
  return !has_ended() && time - end() > interval * 3 + Seconds(5);
}

std::optional<State> Measurement::get_state() const {
  for (const GuardAction& action : actions) {
    if (action.is_enforced_termination() && action.has_memory_cause()) return State::out_of_memory;
  }
  if (exceeded_wrapper_limit) return State::out_of_memory;
  const bool is_oom = cgroup && cgroup->oom_kills > 0 && cgroup->limit_caused_oom;
  if (!exit_code && !is_oom && has_ended()) return std::nullopt;
  if (!exit_code) return is_oom ? State::out_of_memory : State::running;
  if (*exit_code == 0) return State::completed;
  if (is_oom) return State::out_of_memory;
  const bool is_past_deadline = job && job->deadline && end() >= *job->deadline;
  if (signal == SIGXCPU || (signal && is_past_deadline)) return State::timeout;
  // Only these signals indicate a cancellation; SIGKILL has many possible causes.
  if (signal == SIGINT || signal == SIGTERM) return State::cancelled;
  return State::failed;
}

std::string get_group_key(const Measurement& measurement) {
  if (measurement.job) return measurement.job->id;
  return measurement.rank ? measurement.rank->launch_id : "";
}

}  // namespace jobfit
