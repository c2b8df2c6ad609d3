#pragma once

#include <map>

#include "measure/process_tree.hpp"
#include "services/wrapper/job_inspection.hpp"
#include "services/wrapper/run.hpp"
#include "store/spool/spool.hpp"

namespace jobfit {

// Collects the evidence that a wrapper did not see all of its job.
class CoverageTracker {
 public:
  // Construct before the command is launched, while the wrapper still has its descriptors.
  explicit CoverageTracker(ProcFs& proc);

  void inspect_context(const RunRequest& request, const Measurement& measurement, pid_t command);
  // Call after each sample. `time` is the age of the command.
  void observe_processes(const ProcessTree& tree, Seconds time);
  // After the command's exit: whether `tree` has a running process that may need memory.
  bool has_running_orphan(const ProcessTree& tree);

  // Sets the coverage of the final `measurement`. `spool` has the job's other records, or is null.
  void set_coverage(Measurement& measurement, const ProcessTree& tree, const Spool* spool);

  bool has_later_wrapper() const { return script_.has_later_wrapper; }

 private:
  void inspect_pipeline();
  bool had_larger_predecessor(const Measurement& measurement, const Spool* spool) const;

  ProcFs& proc_;
  StandardPipes pipes_;
  std::vector<pid_t> inherited_children_;
  Bytes predecessor_rss_;  // The largest process of a shell that then executed this wrapper.
  std::optional<JobContext> job_;
  JobScriptFacts script_;
  std::optional<bool> has_unmeasured_stage_;
  std::map<pid_t, bool> launchers_;  // Whether the tasks of each have wrappers.
};

}  // namespace jobfit
