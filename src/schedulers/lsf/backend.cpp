#include "schedulers/lsf/backend.hpp"

#include "base/string_scanning.hpp"
#include "schedulers/lsf/site.hpp"
#include "schedulers/variables.hpp"

namespace jobfit::lsf {
namespace {

// `allocation` is LSB_MCPU_HOSTS, such as "hostA 4 hostB 2".
void add_hosts(std::string_view allocation, JobContext& job) {
  const std::string local_host = get_host_name();
  int slot_count = 0;
  for (auto host = consume_word(allocation); !host.empty(); host = consume_word(allocation)) {
    job.nodes = job.nodes.value_or(0) + 1;
    const auto slots = parse_number<int>(consume_word(allocation));
    if (consume_until(host, '.') == local_host) job.host_cores = slots;
    slot_count += std::clamp(slots.value_or(1), 1, 1 << 16);
  }
  if (!job.cores && slot_count > 0) job.cores = slot_count;  // volclava has no variable for it.
  if (job.nodes == 1 || job.cores == 1) {
    job.nodes = 1;
    job.host_cores = job.cores;
  }
}

std::optional<JobContext> read_job_context(const Environment& environment, const Config& config) {
  const VariableReader variables(environment);
  JobContext job{
      .id = variables.get_text({"LSB_JOBID"}),
      .name = variables.get_text({"LSB_JOBNAME"}),
      .queue = variables.get_text({"LSB_QUEUE"}),
      .account = variables.get_text({"LSB_PROJECT_NAME"}),
      .cores = variables.get_count({"LSB_DJOB_NUMPROC", "LSB_MAX_NUM_PROCESSORS"}),
  };
  if (job.id.empty()) return std::nullopt;
  if (const auto index = variables.get_count({"LSB_JOBINDEX"})) {
    job.id += fmt("[{}]", *index);
    job.name.erase(std::min(job.name.rfind('['), job.name.size()));
  }
  // LSF names an unnamed job after its command line, whose arguments may contain secrets.
  if (job.name.find_first_of(" ;\n") != std::string::npos) job.name.clear();
  add_hosts(variables.get_text({"LSB_MCPU_HOSTS"}), job);
  if (const auto reservation =
          parse_reservation(variables.get_text({"LSB_EFFECTIVE_RSRCREQ", "LSB_SUB_RES_REQ"}),
                            read_site_rules(environment, config))) {
    job.request = reservation->compute_total(job.cores, job.nodes);
    job.host_request = reservation->compute_total(job.host_cores, 1);
  }
  return job;
}

std::optional<std::string_view> parse_job_cgroup(const CgroupComponent& component) {
  std::string_view name = component.name;
  if (consume_prefix(name, "job.") && starts_with_digit(name)) return get_text_before(name, ".");
  return std::nullopt;
}

std::string read_master_list(const Environment& environment) {
  const std::string directory = environment("LSF_ENVDIR").value_or("");
  if (directory.empty()) return {};
  const std::string conf = read_file(Path(directory) / "lsf.conf").value_or("");
  return find_setting(conf, "LSF_MASTER_LIST").value_or(directory);
}

}  // namespace

constinit const SchedulerBackend kBackend{
    .scheduler = Scheduler::lsf,
    .traits = {.has_separate_limit = true,
               .has_separate_address_space_limit = true,
               .reports_address_space_as_swap = true,
               .miscount_fix = "set LSF_LINUX_CGROUP_ACCT=Y, if this is IBM's LSF"},
    .syntax = kSyntax,
    .lint = kLintTraits,
    .hooks = kHooks,
    .daemon = {.name = "sbatchd",
               .helper_name = "res",
               .id_variable = "LSB_JOBID",
               .index_variable = "LSB_JOBINDEX",
               .index_prefix = "[",
               .index_suffix = "]"},
    .kept_limit = &kKeptLimitSupport,
    .detection_program = "bsub",
    .site_variable = "LSF_ENVDIR",
    .read_job_context = read_job_context,
    .parse_job_cgroup = parse_job_cgroup,
    .read_cluster_key = read_master_list,
    .diagnose_site = diagnose_site,
};

}  // namespace jobfit::lsf
