#include "services/execution_context.hpp"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.hpp"
#include "measure/process_info.hpp"
#include "schedulers/kept_limit.hpp"
#include "schedulers/variables.hpp"

namespace jobfit {
namespace {

std::optional<Bytes> get_soft_rlimit(int resource) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return std::nullopt;
  return Bytes::from_double(static_cast<double>(limit.rlim_cur));
}

// Deterministic, so that a nested wrapper can derive the outer one's id without a variable.
std::string make_measurement_id(ProcFs& proc, pid_t wrapper_pid, const ProcessStat& stat) {
  // A PID is unique only in its namespace.
  struct stat pid_namespace{};
  ::stat((proc.root() / "self/ns/pid").c_str(), &pid_namespace);
  const std::string identity =
      fmt("{} {} {} {} {}", get_host_name(), proc.read_text("sys/kernel/random/boot_id"),
          pid_namespace.st_ino, wrapper_pid, stat.start_time);
  return fmt("run-{:012x}", std::hash<std::string>()(identity) >> 16);
}

// Returns the ids of this wrapper and of the nearest enclosing one, or "" if there is none.
std::vector<std::string> find_wrapper_ids(ProcFs& proc) {
  std::vector<std::string> ids;
  // The mounted /proc may belong to another PID namespace than this process does.
  std::error_code ignored;
  pid_t pid =
      parse_number<pid_t>(read_symlink(proc.root() / "self", ignored).native()).value_or(getpid());
  const auto self_stat = proc.read_stat(pid);
  for (auto stat = self_stat; stat && ids.size() < 2; stat = proc.read_stat(pid = stat->ppid)) {
    if (stat->comm == self_stat->comm) ids.push_back(make_measurement_id(proc, pid, *stat));
  }
  if (ids.empty()) ids.push_back(fmt("run-{}-{}", getpid(), now().time_since_epoch().count()));
  ids.resize(2);
  return ids;
}

}  // namespace

JobContext apply_kernel_limits(JobContext job, const KernelLimits& limits) {
  const SchedulerTraits& traits = get_traits(job.scheduler);
  const auto address_space = traits.sets_address_space_rlimit ? limits.address_space : std::nullopt;
  // The kernel ignores RLIMIT_RSS, which PBS sets to a lowered reservation.
  const bool is_limit_held = !traits.has_separate_limit && job.host_limit > job.host_request;
  const auto rss = traits.sets_resident_rlimit && !is_limit_held ? limits.rss : std::nullopt;
  const auto cgroup = limits.in_job_cgroup ? limits.cgroup : std::nullopt;
  if (!job.enforced && address_space && (!rss || !traits.has_separate_address_space_limit) &&
      !cgroup) {
    job.enforced = EnforcedMetric::address_space;
  }
  if (!job.enforced && cgroup) job.enforced = EnforcedMetric::cgroup_charge;
  const auto limit =
      job.enforced == EnforcedMetric::address_space ? address_space : (cgroup ? cgroup : rss);
  // A polling scheduler kills at the allocation, even if the cgroup allows more.
  const bool is_polled =
      job.enforced == EnforcedMetric::rss_sum || job.enforced == EnforcedMetric::charge_with_cache;
  if (limit && !(traits.limit_is_allocation && is_polled)) job.host_limit = limit;

  if (!job.host_request && !traits.has_separate_limit) job.host_request = job.host_limit;
  if (!job.request && job.nodes.value_or(1) == 1) job.request = job.host_request;
  return job;
}

std::optional<Rank> detect_rank(const Environment& environment) {
  const VariableReader variables(environment);
  // The batch script is not a launch. Its step ID, if it has one, is negative or near 2^32.
  const auto step = variables.get_number({"SLURM_STEP_ID"});
  // An MPI launcher's variables come first: under Slurm its daemons are themselves tasks of a step.
  Rank rank{
      .count = variables.get_count({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}),
      .launch_id = variables.get_text({"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "PMI_JOBID"})};
  auto index = variables.get_number({"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK"});
  if (!index && step >= 0) index = variables.get_number({"SLURM_PROCID"});
  if (!index) return std::nullopt;
  rank.index = *index;
  if (rank.launch_id.empty()) rank.launch_id = step >= 0 ? fmt("step-{}", *step) : "mpi";
  return rank;
}

bool is_remote_launcher(std::string_view program, const std::optional<JobContext>& job) {
  constexpr std::array kDaemonLaunchers{"srun", "blaunch", "pbsdsh", "pbs_tmrsh",
                                        "qrsh", "aprun",   "jsrun",  "docker"};
  constexpr std::array kMultiNodeLaunchers{"mpirun",  "mpiexec", "mpiexec.hydra",
                                           "orterun", "prterun", "ssh"};
  return std::ranges::contains(kDaemonLaunchers, program) ||
         (job && job->nodes > 1 && std::ranges::contains(kMultiNodeLaunchers, program));
}

bool has_enclosing_wrapper(ProcFs& proc, std::initializer_list<std::string_view> option_words) {
  pid_t pid = getppid();
  for (auto stat = proc.read_stat(pid); stat; stat = proc.read_stat(pid = stat->ppid)) {
    const std::vector<std::string> arguments = read_process_arguments(proc, pid);
    const std::span options(arguments.begin(),
                            std::ranges::find(arguments, std::string_view("--")));
    if (options.size() > 1 && options[1] == "run" &&
        std::ranges::contains_subrange(options, option_words))
      return true;
  }
  return false;
}

Measurement read_execution_context(ProcFs& proc, const Config& config,
                                   const std::optional<Cgroup>& cgroup) {
  const KernelLimits limits{.in_job_cgroup = cgroup && cgroup->belongs_to_job(),
                            .cgroup = cgroup ? cgroup->limit() : std::nullopt,
                            .address_space = get_soft_rlimit(RLIMIT_AS),
                            .rss = get_soft_rlimit(RLIMIT_RSS)};
  const std::vector<std::string> ids = find_wrapper_ids(proc);
  Measurement measurement{.id = ids[0],
                          .parent_id = ids[1],
                          .user = get_user_name(geteuid()),
                          .host = get_host_name(),
                          .rank = detect_rank(get_environment_variable),
                          .address_space_limit = limits.address_space,
                          .host_memory = get_page_size() * sysconf(_SC_PHYS_PAGES)};
  if (auto job = detect_current_job(get_environment_variable, config))
    measurement.job = apply_kernel_limits(*job, limits);
  return measurement;
}

void query_kept_limit(Measurement& measurement, const Config& config) {
  auto& job = measurement.job;
  if (!job || !job->host_request || job->host_limit ||
      measurement.rank.and_then(&Rank::count) > 1 || measurement.peak.value <= *job->host_request ||
      !config.get<bool>("hook.keep_limit").value_or(false)) {
    return;
  }
  const SchedulerBackend& backend = get_backend(job->scheduler);
  const auto raw_id = get_environment_variable(std::string(backend.daemon.id_variable).c_str());
  if (backend.query_allocation == nullptr || !raw_id) return;
  const auto allocation = backend.query_allocation(*raw_id, Seconds(2));
  if (const auto mark = find_sizing_mark(allocation.value_or(Allocation()).comment))
    apply_sizing_mark(*job, *mark);
}

}  // namespace jobfit
