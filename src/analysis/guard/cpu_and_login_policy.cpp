#include "analysis/guard/cpu_and_login_policy.hpp"

#include "analysis/guard/node_ranking.hpp"
#include "base/text.hpp"

namespace jobfit {
namespace {

// Interactive programs, whose termination would end a login session, and scheduler daemons.
constexpr std::string_view kExemptPrograms =
    "sh bash dash zsh ksh csh bsd-csh tcsh fish vi vim nvim emacs nano less tmux screen "
    "mosh-server sshd "
    "sshd-session ssh ssh-agent systemd slurmctld slurmdbd slurmd slurmrestd munged lim mbatchd "
    "mbschd sbatchd res pbs_server pbs_server.bin pbs_sched pbs_mom pbs_comm maui moab "
    "sge_qmaster sge_execd";

// Distributions add a suffix to a program's name: vim.basic, emacs-29.1, ksh93.
bool is_program_variant(std::string_view file_name, std::string_view program) {
  if (!file_name.starts_with(program)) return false;
  const std::string_view suffix = file_name.substr(program.size());
  return suffix.empty() || suffix[0] == '.' || suffix[0] == '-' || is_digit(suffix[0]);
}

template <class Metric>
std::optional<size_t> find_max_process(std::span<const LoginProcess> processes,
                                       const LoginLimits& limits, const Metric& metric) {
  std::optional<size_t> max_index;
  for (size_t i = 0; i < processes.size(); ++i) {
    if ((!max_index || metric(processes[i]) > metric(processes[*max_index])) &&
        !is_exempt(processes[i], limits)) {
      max_index = i;
    }
  }
  return max_index;
}

}  // namespace

std::optional<Victim> select_cpu_victim(std::span<const JobHostUsage> jobs, double load,
                                        int core_count) {
  if (jobs.size() < 2 || classify_load(load, core_count) != LoadLevel::overloaded)
    return std::nullopt;
  const auto compute_excess_cores = [](const JobHostUsage& job) {
    return job.cores ? job.cores_used - *job.cores : 0;
  };
  const auto victim = std::ranges::max_element(jobs, {}, compute_excess_cores);
  if (!exceeds_cores(*victim)) return std::nullopt;
  return Victim{
      static_cast<size_t>(victim - jobs.begin()), GuardCause::cores,
      fmt("The host's load was {:.1f} on {}. It was using {:.1f} cores with {} dedicated.", load,
          format_count(core_count, "core"), victim->cores_used, *victim->cores)};
}

LoginLimits LoginLimits::from_config(const Config& config) {
  return {config.get<double>("login.cores"), config.get<Bytes>("login.memory"),
          config.get<double>("login.compute_hours").transform([](double hours) {
            return Seconds(hours * 3600);
          }),
          config.get_list("login.spare")};
}

bool is_exempt(const LoginProcess& process, const LoginLimits& limits) {
  const std::string_view path = process.executable;
  const auto matches_path = [&](const std::string& entry) {
    return entry.starts_with('/') &&
           (entry.ends_with('/') ? path.starts_with(entry) : path == entry);
  };
  if (std::ranges::any_of(limits.exempt_programs, matches_path)) return true;
  // A configured name may be that of a script, whose executable is its interpreter.
  if (std::ranges::contains(limits.exempt_programs, process.name)) return true;
  if (process.is_user_owned) return false;
  // Without a path, only the name is known, as in "tmux: server".
  const std::string_view file_name =
      path.empty() ? std::string_view(process.name).substr(0, process.name.find(':'))
                   : path.substr(path.rfind('/') + 1);
  const auto matches_name = std::bind_front(is_program_variant, file_name);
  return std::ranges::any_of(split_words(kExemptPrograms), matches_name) ||
         std::ranges::any_of(limits.exempt_programs, matches_name);
}

std::optional<Victim> select_login_victim(std::span<const LoginProcess> processes,
                                          Bytes total_memory, const LoginLimits& limits) {
  // The usage of exempt processes does not count against the limits.
  double cores_used = 0;
  for (const LoginProcess& process : processes) {
    if (is_exempt(process, limits)) {
      total_memory -= process.memory;
    } else {
      cores_used += process.cores_used;
    }
  }
  const auto max_memory_index =
      find_max_process(processes, limits, [](auto& process) { return process.memory; });
  if (limits.memory && total_memory > *limits.memory && max_memory_index) {
    return Victim{*max_memory_index, GuardCause::login_memory,
                  fmt("Your processes were using {}, and this host allows each user {}.",
                      total_memory, *limits.memory)};
  }
  const auto max_cores_index =
      find_max_process(processes, limits, [](auto& process) { return process.cores_used; });
  if (limits.cores && cores_used > *limits.cores && max_cores_index) {
    return Victim{
        *max_cores_index, GuardCause::login_cores,
        fmt("Your processes were using {:.1f} cores, and this host allows each user {:g}.",
            cores_used, *limits.cores)};
  }
  const auto get_active_cpu_time = [](const LoginProcess& process) {
    return process.cores_used > 0.1 ? process.cpu_time : Seconds();
  };
  const auto max_time_index = find_max_process(processes, limits, get_active_cpu_time);
  if (!limits.cpu_time || !max_time_index ||
      get_active_cpu_time(processes[*max_time_index]) <= *limits.cpu_time)
    return std::nullopt;
  return Victim{*max_time_index, GuardCause::login_time,
                fmt("It had computed for {}, and this host allows {}.",
                    format_approx_duration(processes[*max_time_index].cpu_time),
                    format_approx_duration(*limits.cpu_time))};
}

std::optional<GuardStep> EscalationTracker::record_violation(const std::string& offender,
                                                             Seconds time) {
  std::erase_if(states_,
                [&](const auto& entry) { return time - entry.second.violation_time > interval_; });
  const auto [entry, is_new] = states_.try_emplace(offender, GuardStep::warn, time, time);
  OffenderState& state = entry->second;
  state.violation_time = time;
  if (is_new) return state.step;
  if (state.step == GuardStep::terminate || time - state.step_time < interval_) return std::nullopt;
  state.step = static_cast<GuardStep>(std::to_underlying(state.step) + 1);
  state.step_time = time;
  return state.step;
}

}  // namespace jobfit
