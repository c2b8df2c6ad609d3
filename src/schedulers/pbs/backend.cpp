#include "schedulers/pbs/backend.hpp"

#include <set>

#include "base/string_scanning.hpp"
#include "schedulers/variables.hpp"

namespace jobfit::pbs {
namespace {

// Neither Torque nor PBS Pro exports the memory request. It is read from the job's cgroup or
// rlimits instead.
std::optional<JobContext> read_common_context(const VariableReader& variables) {
  JobContext job{.id = variables.get_text({"PBS_JOBID"}),
                 .name = variables.get_text({"PBS_JOBNAME"}),
                 .queue = variables.get_text({"PBS_QUEUE"}),
                 .account = variables.get_text({"PBS_ACCOUNT"})};
  return job.id.empty() ? std::nullopt : std::optional(job);
}

std::optional<JobContext> read_torque_context(const Environment& environment,
                                              const Config& config) {
  const VariableReader variables(environment);
  const bool is_torque = !variables.get_text({"PBS_NP", "PBS_NUM_PPN"}).empty() ||
                         variables.get_text({"PBS_VERSION"}).starts_with("TORQUE") ||
                         config.get_enum<Scheduler>("site.scheduler") == Scheduler::torque;
  auto job = is_torque ? read_common_context(variables) : std::nullopt;
  if (!job) return job;
  job->cores = variables.get_count({"PBS_NP"});
  job->host_cores = variables.get_count({"PBS_NUM_PPN"});
  job->nodes = variables.get_count({"PBS_NUM_NODES"});
  return job;
}

std::optional<JobContext> read_pro_context(const Environment& environment,
                                           const Config& /*config*/) {
  const VariableReader variables(environment);
  auto job = read_common_context(variables);
  if (!job) return job;
  // The node file has a line for each MPI process. NCPUS is only the first chunk's.
  const std::string node_file = read_file(variables.get_text({"PBS_NODEFILE"})).value_or("");
  const auto lines = split_words(node_file);
  const std::set hosts(lines.begin(), lines.end());
  if (!hosts.empty()) job->nodes = std::ssize(hosts);
  if (lines.size() <= 1) job->cores = job->host_cores = variables.get_count({"NCPUS"});
  return job;
}

std::optional<std::string_view> parse_torque_cgroup(const CgroupComponent& component) {
  if (component.parent == "torque" && starts_with_digit(component.name)) return component.name;
  return std::nullopt;
}

std::optional<std::string_view> parse_pro_cgroup(const CgroupComponent& component) {
  std::string_view name = component.name;
  if (component.parent == "pbspro.slice" && consume_prefix(name, "pbspro-"))
    return get_text_before(name, ".");
  if (contains_word(component.parent, "pbspro jobid jobs") && starts_with_digit(name)) return name;
  return std::nullopt;
}

std::string read_torque_server(const Environment& environment) {
  if (const auto server = environment("PBS_DEFAULT")) return *server;
  const Path home = environment("PBS_HOME").value_or("/var/spool/torque");
  return std::string(trim(read_file(home / "server_name").value_or("")));
}

std::string read_pro_server(const Environment& environment) {
  if (const auto server = environment("PBS_SERVER")) return *server;
  const std::string conf =
      read_file(environment("PBS_CONF_FILE").value_or("/etc/pbs.conf")).value_or("");
  for (std::string_view line : split(conf, '\n')) {
    if (consume_prefix(line, "PBS_SERVER=")) return std::string(trim(line));
  }
  return {};
}

}  // namespace

constinit const SchedulerBackend kTorqueBackend{
    .scheduler = Scheduler::torque,
    .traits = {.kernel_kill_reason = "Cgroup mem",
               .omits_kernel_kills = true,
               .limits_process_data = true},
    .syntax = kTorqueSyntax,
    .lint = kTorqueLintTraits,
    .hooks = kTorqueHooks,
    .daemon = {.id_variable = "PBS_JOBID"},  // Its pbs_mom is attributed to PBS Pro.
    .kept_limit = &kTorqueKeptLimitSupport,
    .detection_program = "pbsnodes",
    .read_job_context = read_torque_context,
    .parse_job_cgroup = parse_torque_cgroup,
    .read_cluster_key = read_torque_server,
    .diagnose_site = diagnose_torque_site,
};

constinit const SchedulerBackend kProBackend{
    .scheduler = Scheduler::pbs_pro,
    .traits = {.kernel_kill_reason = "Cgroup mem", .lists_usable_node_memory = true},
    .syntax = kProSyntax,
    .lint = kProLintTraits,
    .hooks = kProHooks,
    .daemon = {.name = "pbs_mom", .id_variable = "PBS_JOBID"},
    .kept_limit = &kProKeptLimitSupport,
    .detection_program = "pbs_rstat",
    .read_job_context = read_pro_context,
    .parse_job_cgroup = parse_pro_cgroup,
    .read_cluster_key = read_pro_server,
    .diagnose_site = diagnose_pro_site,
};

}  // namespace jobfit::pbs
