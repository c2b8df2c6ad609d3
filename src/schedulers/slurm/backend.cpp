#include "schedulers/slurm/backend.hpp"

#include "base/string_scanning.hpp"
#include "schedulers/slurm/site.hpp"
#include "schedulers/slurm/step_id.hpp"
#include "schedulers/variables.hpp"

namespace jobfit::slurm {
namespace {

// `per_node` is SLURM_JOB_CPUS_PER_NODE, such as "72(x2),36".
std::optional<int> parse_total_cores(std::string_view per_node) {
  std::int64_t total = 0;
  for (std::string_view group : split(per_node, ',')) {
    const auto cores = parse_number<std::uint16_t>(consume_until(group, '('));
    consume_until(group, 'x');
    const auto nodes = group.empty() ? 1 : parse_number<std::uint16_t>(consume_until(group, ')'));
    if (!cores || !nodes) return std::nullopt;
    total += std::int64_t{*cores} * *nodes;
  }
  return total > 0 && std::in_range<int>(total) ? std::optional<int>(total) : std::nullopt;
}

// A job inherits the variables of the job that submitted it, and Slurm sets only the variable for
// the job's own request form. If both are set, the inherited one cannot be identified.
bool has_inherited_request(const VariableReader& variables) {
  return variables.get_size({"SLURM_MEM_PER_NODE"}, kMiB) &&
         variables.get_size({"SLURM_MEM_PER_CPU"}, kMiB);
}

void set_memory_request(const VariableReader& variables, JobContext& job) {
  const auto per_node = variables.get_size({"SLURM_MEM_PER_NODE"}, kMiB);
  if (const auto per_core = variables.get_size({"SLURM_MEM_PER_CPU"}, kMiB)) {
    const auto host_total = job.host_cores.transform([&](int cores) { return *per_core * cores; });
    if (per_node && per_node != host_total) return;
    job.host_request = host_total;
    if (job.cores) job.request = *per_core * *job.cores;
  } else if (per_node) {
    job.host_request = per_node;
    if (job.nodes) job.request = *per_node * *job.nodes;
  }
}

// In a step, SLURM_GPUS_ON_NODE counts only the step's GPUs. SLURM_JOB_GPUS lists those of the job
// on its first node.
void set_gpu_counts(const VariableReader& variables, JobContext& job) {
  job.host_gpus = variables.get_count({"SLURM_GPUS_ON_NODE"});
  if (job.nodes > 1) return;
  if (const std::string ids = variables.get_text({"SLURM_JOB_GPUS"}); !ids.empty())
    job.host_gpus = std::max(job.host_gpus.value_or(0), static_cast<int>(split(ids, ',').size()));
  job.gpus = job.host_gpus;
}

// An array's last element keeps the array's ID, and the others get higher IDs. If membership is
// uncertain, returns false: the raw ID never identifies another job.
bool is_array_element(const VariableReader& variables) {
  const auto array_id = variables.get_count({"SLURM_ARRAY_JOB_ID"});
  const auto raw_id = variables.get_count({"SLURM_JOB_ID", "SLURM_JOBID"});
  if (!array_id || raw_id == array_id) return array_id.has_value();
  return raw_id > array_id && variables.get_count({"SLURM_ARRAY_TASK_COUNT"}) != 1 &&
         !has_inherited_request(variables);
}

// Assumes that node names differ only in their numbers.
bool was_submitted_from_node(const VariableReader& variables) {
  const auto get_host_prefix = [&](const char* variable) {
    const std::string host = variables.get_text({variable});
    return host.substr(0, host.find_first_of("0123456789."));
  };
  return !get_host_prefix("SLURMD_NODENAME").empty() &&
         get_host_prefix("SLURMD_NODENAME") == get_host_prefix("SLURM_SUBMIT_HOST");
}

// In sacct's format: 846_2 in an array, and 846+1 in a heterogeneous job.
std::string format_job_id(const std::string& raw_id, const VariableReader& variables) {
  const int component_count = std::min(variables.get_count({"SLURM_HET_SIZE"}).value_or(0), 128);
  for (int component = 0; component < component_count; ++component) {
    if (variables.get_text({fmt("SLURM_JOB_ID_HET_GROUP_{}", component).c_str()}) == raw_id)
      return fmt("{}+{}", variables.get_text({"SLURM_JOB_ID_HET_GROUP_0"}), component);
  }
  const auto index = variables.get_number({"SLURM_ARRAY_TASK_ID"});
  if (!index || !is_array_element(variables)) return raw_id;
  const std::string array_id = variables.get_text({"SLURM_ARRAY_JOB_ID"});
  // Only Slurm can distinguish an element from a job that an element submitted. Multi-task steps
  // skip the query, since every rank would send it.
  if (array_id != raw_id && variables.get_count({"SLURM_STEP_NUM_TASKS"}) <= 1 &&
      was_submitted_from_node(variables)) {
    if (const auto allocation = query_allocation(raw_id, Seconds(2))) return allocation->job.id;
  }
  return fmt("{}_{}", array_id, *index);
}

std::optional<JobContext> read_job_context(const Environment& environment,
                                           const Config& /*config*/) {
  const VariableReader variables(environment);
  JobContext job{
      .cluster = variables.get_text({"SLURM_CLUSTER_NAME"}),
      .id = variables.get_text({"SLURM_JOB_ID", "SLURM_JOBID"}),
      .name = variables.get_text({"SLURM_JOB_NAME"}),
      .queue = variables.get_text({"SLURM_JOB_PARTITION"}),
      .account = variables.get_text({"SLURM_JOB_ACCOUNT"}),
      .step = read_step_id(variables),
      .cores = parse_total_cores(variables.get_text({"SLURM_JOB_CPUS_PER_NODE"})),
      .host_cores = variables.get_count({"SLURM_CPUS_ON_NODE"}),
      .nodes = variables.get_count({"SLURM_JOB_NUM_NODES", "SLURM_NNODES"}),
  };
  if (job.id.empty()) return std::nullopt;
  job.id = format_job_id(job.id, variables);
  if (job.nodes == 1 && job.cores) job.host_cores = job.cores;  // A step may have fewer.
  set_memory_request(variables, job);
  set_gpu_counts(variables, job);
  if (const auto end_time =
          parse_number<std::uint32_t>(variables.get_text({"SLURM_JOB_END_TIME"}))) {
    job.deadline = Timestamp(std::chrono::seconds(*end_time));
  }
  if (const auto site = read_site_settings(environment)) job.enforced = get_enforcement(*site);
  if (job.enforced != EnforcedMetric::none) job.host_limit = job.host_request;
  return job;
}

std::optional<std::string_view> parse_job_cgroup(const CgroupComponent& component) {
  std::string_view name = component.name;
  if (consume_prefix(name, "job_") && starts_with_digit(name)) return name;
  // From Slurm 26.05 the name is opaque, and identified only by the steps inside it.
  if (component.parent.ends_with("slurmstepd.scope") && component.suffix.starts_with("/step_"))
    return "";
  return std::nullopt;
}

std::optional<EnforcedMetric> read_site_enforcement(const Config& /*config*/) {
  return read_site_settings(get_environment_variable).and_then(get_enforcement);
}

}  // namespace

constinit const SchedulerBackend kBackend{
    .scheduler = Scheduler::slurm,
    .traits = {.may_raise_requested_cores = true,
               .limit_is_allocation = true,
               .reports_kernel_kills = true,
               .has_lossy_exit_status = true,
               .lists_usable_node_memory = true,
               .lists_all_queues = true,
               .sets_address_space_rlimit = false,
               .sets_resident_rlimit = false,
               .default_output_names = "slurm-%j.out",
               .miscount_fix = "enforce memory with cgroups, or add UsePss to JobAcctGatherParams"},
    .syntax = kSyntax,
    .lint = kLintTraits,
    .hooks = kHooks,
    .daemon = {.name = "slurmstepd",
               .title_prefix = "slurmstepd: [",
               .id_variable = "SLURM_JOB_ID"},
    .kept_limit = &kKeptLimitSupport,
    .detection_program = "sbatch",
    // Other packages install Slurm's commands as a dependency.
    .is_configured = [] { return read_site_settings(get_environment_variable).has_value(); },
    .read_job_context = read_job_context,
    .parse_job_cgroup = parse_job_cgroup,
    .read_site_enforcement = read_site_enforcement,
    .read_cluster_key = read_cluster_name,
    .diagnose_site = diagnose_site,
    .query_allocation = query_allocation,
};

}  // namespace jobfit::slurm
