#pragma once

// Builds the scheduler commands that change a job after its submission. Nothing here runs them.

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "schedulers/syntax.hpp"

namespace jobfit {

using CommandLine = std::vector<std::string>;

// Jobs of one owner that get the same change.
struct JobTarget {
  Scheduler scheduler{};
  std::vector<std::string> ids;  // In the scheduler's notation. Slurm also takes a range: 12_[3-9].
  std::string cluster;           // Empty for the local cluster.
};

enum class JobPhase { pending, running, ended };

// `options` are in the syntax of the submit command, as from format_memory_options: {"--mem=4G"},
// {"-l", "mem=4gb"}. They must be complete: qalter in Grid Engine and bmod replace a whole list.
// The result is empty if the scheduler cannot change a job in `phase`.
//
// Slurm applies a smaller size to a running job, so for JobPhase::pending `options` should include
// the job's own --mincpus. Slurm then rejects the whole update if the job has started.
std::vector<CommandLine> make_update_commands(const JobTarget& target,
                                              std::span<const std::string> options, JobPhase phase);

// Run the three lists in order. The job is held from the first until the last, so run `release`
// even if `update` fails. Repeating `update` and `release` is harmless.
struct RequeueCommands {
  std::vector<CommandLine> requeue;  // Empty if the scheduler cannot requeue a job in that phase.
  std::vector<CommandLine> update;
  std::vector<CommandLine> release;
};

// Requeues a running or ended job under its own ID, with `options` as in make_update_commands.
// Slurm refuses `requeue` for a job with --no-requeue, and PBS for one with -r n.
RequeueCommands make_requeue_commands(const JobTarget& target, std::span<const std::string> options,
                                      JobPhase phase);

// The killed jobs and array elements that run again, for the jobs that depend on them.
struct DependencyUpdate {
  // The ID of each rerun, by the killed job's ID. The two are equal after a requeue in place.
  std::map<std::string, std::string, std::less<>> rerun_ids;
  // By job number: the elements of an array that have not completed. A dependency on a whole array
  // that is absent here is not rewritten.
  std::map<std::string, std::set<std::string>, std::less<>> incomplete_ids;
};

// A waiting job that has a dependency.
struct DependentJob {
  std::string_view id;
  std::string_view dependency;  // As the scheduler lists it.
  bool is_blocked = false;      // The dependency has failed.
};

// One scheduler's part of this interface. A function that is marked optional may be null.
struct JobControl {
  std::vector<CommandLine> (*make_update_commands)(const JobTarget& target,
                                                   std::span<const std::string> options,
                                                   JobPhase phase);
  RequeueCommands (*make_requeue_commands)(const JobTarget& target,
                                           std::span<const std::string> options, JobPhase phase);
  // The options that change the dependency of `job` after `update`. Empty if it needs no change.
  std::vector<std::string> (*rewrite_dependency)(const DependentJob& job,
                                                 const DependencyUpdate& update);
  // Optional, if each array element has its own begin time: the options that set it to `delay` from
  // now. A `delay` of zero is only for an update.
  std::vector<std::string> (*make_begin_options)(Seconds delay);
  // Otherwise: the options that let `count` elements of an array run at once.
  std::vector<std::string> (*make_throttle_options)(std::int64_t count);
  // Whether `submission` has its own value for the option above.
  bool (*has_probe_conflict)(const Submission& submission);
  // If set, one ID can name several elements: see merge_element_ids.
  std::string_view range_prefix;
  std::string_view comment_option;  // Optional: sets the comment that holds a SizingMark.
};

const JobControl& get_job_control(Scheduler scheduler);

// `command`, followed by `options` and then `ids`.
CommandLine make_command_line(CommandLine command, std::span<const std::string> options,
                              std::span<const std::string> ids);

// The value of `qsub -a` for `time`: "202701081530.05".
std::string format_posix_time(Timestamp time);

namespace gridengine {
extern const JobControl kJobControl;
}
namespace lsf {
extern const JobControl kJobControl;
}
namespace pbs {
extern const JobControl kTorqueJobControl, kProJobControl;
}
namespace slurm {
extern const JobControl kJobControl;
}

}  // namespace jobfit
