#pragma once

#include <optional>
#include <string_view>

#include "base/config.hpp"
#include "base/host.hpp"
#include "measure/cgroup.hpp"
#include "model/measurement.hpp"

namespace jobfit {

// The cgroup limit and the rlimits of a process.
struct KernelLimits {
  bool in_job_cgroup = false;
  std::optional<Bytes> cgroup;
  std::optional<Bytes> address_space;  // ulimit -v
  std::optional<Bytes> rss;            // ulimit -m: Linux ignores it, but it shows the job's limit.
};

// Fills in the fields that the job's environment lacks. PBS and Grid Engine export no memory size.
JobContext apply_kernel_limits(JobContext job, const KernelLimits& limits);

std::optional<Rank> detect_rank(const Environment& environment);

// Whether `program` starts part of the job outside the wrapper's process tree.
bool is_remote_launcher(std::string_view program, const std::optional<JobContext>& job);

// Whether an ancestor of this process is `jobfit run`, with `option_words` consecutive among its
// options.
bool has_enclosing_wrapper(ProcFs& proc, std::initializer_list<std::string_view> option_words);

// Returns a measurement with only the wrapper's id, user, host, rank and job set.
Measurement read_execution_context(ProcFs& proc, const Config& config,
                                   const std::optional<Cgroup>& cgroup);

// If `measurement` is above its job's reservation, asks the scheduler whether jobfit lowered that
// under a kept limit. Slurm's cli_filter cannot put the mark into the job's environment.
void query_kept_limit(Measurement& measurement, const Config& config);

}  // namespace jobfit
