#pragma once

// The interface between jobfit and a scheduler. Each subdirectory defines a SchedulerBackend, and
// code outside those directories uses only this header and client.hpp.

#include "model/measurement.hpp"
#include "schedulers/diagnosis.hpp"
#include "schedulers/hook_protocol.hpp"
#include "schedulers/lint_traits.hpp"
#include "schedulers/traits.hpp"

namespace jobfit {

// The resources that the scheduler reserved for a job, and the job's owner.
struct Allocation {
  std::string user;  // A login or a uid.
  JobContext job;
  std::string comment;  // May contain a SizingMark. The owner can change it.
  std::string qos;
};

struct KeptLimitSupport;  // See kept_limit.hpp.

// Identifies the daemon that starts jobs on a node, and the job of each process that it starts.
struct JobDaemonPattern {
  std::string_view name;
  std::string_view helper_name;   // A child that is the scheduler's, but runs as the job's owner.
  std::string_view title_prefix;  // Precedes the job ID in the daemon's command line.
  std::string_view id_variable;
  // An array element's ID is the job ID, `index_prefix`, this variable's value and `index_suffix`.
  std::string_view index_variable, index_prefix, index_suffix;
};

// One directory of a cgroup path.
struct CgroupComponent {
  std::string_view parent, name;
  std::string_view suffix;  // The rest of the path, starting with its slash.
};

// A function that is marked optional may be null.
struct SchedulerBackend {
  Scheduler scheduler;
  SchedulerTraits traits;
  const SubmitSyntax& syntax;
  const LintTraits& lint;
  const HookProtocol& hooks;
  JobDaemonPattern daemon;
  const KeptLimitSupport* kept_limit;  // Null if a job's reservation is always its limit.
  // A command that shows that this scheduler is installed.
  const char* detection_program;
  // A variable that shows this scheduler's configuration to be present. Optional.
  const char* site_variable;
  // Optional, for a scheduler whose commands are often installed where it does not run.
  bool (*is_configured)();

  // The job that `environment` belongs to, if it is a job of this scheduler.
  std::optional<JobContext> (*read_job_context)(const Environment& environment,
                                                const Config& config);
  // The job ID if `component` is a job's cgroup. It is empty if the name does not contain it.
  std::optional<std::string_view> (*parse_job_cgroup)(const CgroupComponent& component);
  // Optional: the metric that the site enforces, for use outside a job.
  std::optional<EnforcedMetric> (*read_site_enforcement)(const Config& config);
  // Identifies the cluster that this host submits to. Empty if its configuration is not found.
  std::string (*read_cluster_key)(const Environment& environment);
  // `cgroup_root` is the mount point of the memory controller, or empty.
  Result<Diagnosis> (*diagnose_site)(const Path& cgroup_root);
  // Optional: a query that needs no record parser. `raw_id` is the job ID that nodes use.
  Result<Allocation> (*query_allocation)(const std::string& raw_id, Seconds timeout);
};

std::span<const SchedulerBackend* const> get_backends();
const SchedulerBackend& get_backend(Scheduler scheduler);

// The job that `environment` belongs to, under any scheduler.
std::optional<JobContext> detect_current_job(const Environment& environment, const Config& config);

// site.scheduler, or else the scheduler whose commands are on PATH.
std::optional<Scheduler> detect_local_scheduler(const Config& config);

struct JobCgroup {
  Scheduler scheduler;
  std::string_view job_id;  // May be empty.
  std::string_view path;    // The prefix of the cgroup path that ends with the job's directory.
};

std::optional<JobCgroup> find_job_cgroup(std::string_view cgroup_path);

}  // namespace jobfit
