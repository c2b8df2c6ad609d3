#include "services/wrapper/coverage_tracker.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <thread>

#include "analysis/script/script_coverage.hpp"
#include "base/text.hpp"
#include "measure/process_info.hpp"
#include "services/execution_context.hpp"
#include "services/wrapper/shell_process.hpp"

namespace jobfit {
namespace {

// By this time a shell has started all the stages of a pipeline.
constexpr Seconds kPipelineStartTime{0.05};
// The smallest request leaves room for commands of this size.
constexpr Bytes kMaxSetupRss = kMiB * 16;

// A subshell, as around `>(tee log)`, is judged by the commands that it runs.
bool may_need_memory(ProcFs& proc, pid_t pid) {
  const auto stat = proc.read_stat(pid);
  if (!stat || stat->state == 'Z') return false;
  const auto children = stat->fork_no_exec && read_shell_process(proc, pid)
                            ? proc.list_children(pid, 1)
                            : std::vector<pid_t>();
  if (children.empty()) return !is_low_memory_command(read_process_arguments(proc, pid));
  return std::ranges::any_of(children, [&](pid_t child) { return may_need_memory(proc, child); });
}

}  // namespace

CoverageTracker::CoverageTracker(ProcFs& proc)
    : proc_(proc),
      pipes_(read_standard_pipes(proc, getpid())),
      inherited_children_(proc.list_children(getpid(), 1)) {
  if (rusage usage{}; getrusage(RUSAGE_CHILDREN, &usage) == 0)
    predecessor_rss_ = kKiB * usage.ru_maxrss;
}

void CoverageTracker::inspect_context(const RunRequest& request, const Measurement& measurement,
                                      pid_t command) {
  job_ = measurement.job;
  script_ = inspect_job_scripts(proc_, measurement, request.command);
  script_.has_unmeasured_commands |=
      request.is_partial || (job_ && std::ranges::any_of(inherited_children_, [&](pid_t child) {
                               return may_need_memory(proc_, child);
                             }));
  if (is_remote_launcher(get_base_name(request.command.front()), job_))
    launchers_[command] = contains_wrapper(request.command);
}

void CoverageTracker::observe_processes(const ProcessTree& tree, Seconds time) {
  if (time > kPipelineStartTime) inspect_pipeline();
  for (const Process& process : tree.processes()) {
    if (!is_remote_launcher(process.stat.comm, job_)) continue;
    // One launch has several such processes: srun forks, and mpirun starts srun or ssh.
    pid_t launcher = process.pid;
    for (const Process* ancestor = &process; ancestor != nullptr;
         ancestor = tree.find_process(ancestor->stat.ppid)) {
      if (is_remote_launcher(ancestor->stat.comm, job_)) launcher = ancestor->pid;
    }
    // A process may be sampled before its exec of the real launcher, so its arguments are read
    // until they have a wrapper. An unknown child of the wrapper is the orphan of a known launcher.
    const auto known = launchers_.find(launcher);
    const bool is_pending =
        known == launchers_.end() ? process.stat.ppid != getpid() : !known->second;
    if (!process.is_new() && (process.is_dead || !is_pending)) continue;
    launchers_[launcher] |= contains_wrapper(read_process_arguments(proc_, process.pid));
  }
}

void CoverageTracker::inspect_pipeline() {
  if (has_unmeasured_stage_) return;
  has_unmeasured_stage_ = has_unmeasured_stage(proc_, pipes_);
  if (!*has_unmeasured_stage_) return;
  // Until its exec, a stage has the shell's arguments. One that has ended by now was short.
  std::this_thread::sleep_for(Seconds(0.005));
  has_unmeasured_stage_ = has_unmeasured_stage(proc_, pipes_);
}

bool CoverageTracker::has_running_orphan(const ProcessTree& tree) {
  return std::ranges::any_of(tree.processes(), [&](const Process& process) {
    return !process.is_dead && may_need_memory(proc_, process.pid);
  });
}

// A shell that ends with `exec jobfit run` leaves only the resource usage of its earlier commands.
bool CoverageTracker::had_larger_predecessor(const Measurement& measurement,
                                             const Spool* spool) const {
  const auto is_as_large = [&](const Measurement& record) {
    return std::max(record.maximums.rss_sum, record.peak.upper_bound) >= predecessor_rss_ * 0.9;
  };
  if (!job_ || predecessor_rss_ <= kMaxSetupRss || is_as_large(measurement)) return false;
  return spool == nullptr || std::ranges::none_of(spool->read_group(job_->id), is_as_large);
}

void CoverageTracker::set_coverage(Measurement& measurement, const ProcessTree& tree,
                                   const Spool* spool) {
  using enum CoverageGap;
  inspect_pipeline();
  measurement.launch_count =
      static_cast<int>(std::ranges::count(launchers_ | std::views::values, true));
  const auto add_gap_if = [&](bool condition, CoverageGap gap) {
    if (condition) measurement.coverage_gaps.push_back(gap);
  };
  add_gap_if(measurement.launch_count > 0, remote_tasks);
  add_gap_if(measurement.launch_count < std::ssize(launchers_), unmeasured_launcher);
  add_gap_if(has_running_orphan(tree), running_orphan);
  add_gap_if(has_unmeasured_stage_.value_or(false), pipeline_stage);
  add_gap_if(script_.has_unmeasured_commands || had_larger_predecessor(measurement, spool),
             job_script);
  measurement.coverage = measurement.coverage_gaps.empty() ? Coverage::complete : Coverage::partial;
}

}  // namespace jobfit
