#include "schedulers/gridengine/backend.hpp"

#include "base/string_scanning.hpp"
#include "schedulers/variables.hpp"

namespace jobfit::gridengine {
namespace {

std::optional<JobContext> read_job_context(const Environment& environment,
                                           const Config& /*config*/) {
  const VariableReader variables(environment);
  JobContext job{
      .id = variables.get_text({"JOB_ID"}),
      .name = variables.get_text({"JOB_NAME"}),
      .queue = variables.get_text({"QUEUE"}),
      .cores = variables.get_count({"NSLOTS"}),
      .nodes = variables.get_count({"NHOSTS"}),
  };
  // JOB_ID alone is too generic a name to identify Grid Engine.
  if (job.id.empty() || variables.get_text({"SGE_TASK_ID", "SGE_ROOT"}).empty())
    return std::nullopt;
  if (const auto index = variables.get_count({"SGE_TASK_ID"})) job.id += fmt(".{}", *index);
  if (job.nodes == 1) job.host_cores = job.cores;
  return job;
}

std::optional<std::string_view> parse_job_cgroup(const CgroupComponent& component) {
  if (component.parent == "UGE" && starts_with_digit(component.name)) return component.name;
  return std::nullopt;
}

std::optional<EnforcedMetric> read_site_enforcement(const Config& config) {
  const auto resource = config.get<std::string>("gridengine.memory_resource").value_or("h_vmem");
  return resource == "h_vmem" ? std::optional(EnforcedMetric::address_space) : std::nullopt;
}

constexpr HookProtocol kNoHooks{};

std::string read_cluster_name(const Environment& environment) {
  const auto root = environment("SGE_ROOT");
  if (!root) return {};
  const Path common = Path(*root) / environment("SGE_CELL").value_or("default") / "common";
  // The default cluster name is only the port, which separate clusters share.
  return fmt("{} {}", trim(read_file(common / "cluster_name").value_or("")),
             trim(read_file(common / "act_qmaster").value_or("")));
}

}  // namespace

constinit const SchedulerBackend kBackend{
    .scheduler = Scheduler::gridengine,
    .traits = {.requests_address_space = true,
               .requests_per_slot = true,
               .sets_resident_rlimit = false,
               .default_output_names = "%x.o%j %x.e%j",
               .abbreviation = "SGE"},
    .syntax = kSyntax,
    .lint = kLintTraits,
    .hooks = kNoHooks,
    .daemon = {.name = "sge_shepherd",
               .title_prefix = "sge_shepherd-",
               .id_variable = "JOB_ID",
               .index_variable = "SGE_TASK_ID",
               .index_prefix = "."},
    .detection_program = "qconf",
    .read_job_context = read_job_context,
    .parse_job_cgroup = parse_job_cgroup,
    .read_site_enforcement = read_site_enforcement,
    .read_cluster_key = read_cluster_name,
    .diagnose_site = diagnose_site,
};

}  // namespace jobfit::gridengine
