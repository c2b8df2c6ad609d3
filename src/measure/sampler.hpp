#pragma once

#include "measure/anonymous_memory_tracker.hpp"
#include "measure/cgroup.hpp"
#include "measure/sampling_schedule.hpp"
#include "measure/shared_memory_tracker.hpp"
#include "measure/spike_detector.hpp"
#include "measure/stage_tracker.hpp"
#include "measure/upper_bound_tracker.hpp"

namespace jobfit {

Seconds get_thread_cpu_time();

// Measures the memory of a process tree. docs/memory.md explains the method.
class Sampler {
 public:
  struct Options {
    ProcessTree::Root root;
    // The I/O of the processes that the root has reaped.
    std::function<std::optional<IoCounters>()> get_reaped_io;
    std::vector<Path> scratch_directories;  // Where the tree may create tmpfs files.
    bool enforces_limit = false;            // Sample often enough to enforce a limit.
    bool has_whole_job = false;             // The tree includes every process in the job's cgroup.
  };

  // For processes that jobfit did not start, and therefore cannot reap.
  static Options make_observer_options(ProcessTree::Root root);

  // Construct before the tree starts: it reads the host's and the cgroup's initial usage.
  Sampler(ProcFs& proc, Options options);

  // `time` is relative to the tree's start. Returns the delay until the next call.
  Seconds collect_sample(Seconds time);
  // Call once the root has reaped the command.
  void collect_final_sample(Seconds time);

  const MemorySample& latest() const { return latest_; }
  const Peak& peak() const { return peak_; }
  const MemoryUsage& maximums() const { return maximums_; }
  const ProcessTree& tree() const { return tree_; }
  const std::optional<Cgroup>& cgroup() const { return cgroup_; }

  // Whether the peak may be far too low, because /proc hid a process or a call to `collect_sample`
  // came long after the delay that the previous one returned.
  bool has_missed_usage() const { return upper_bound_.has_missed_usage(peak_.value); }

  // Copies the results so far into `measurement`.
  void fill_measurement(Measurement& measurement);

 private:
  void update_state(Seconds time, bool is_final);
  void update_shared_memory(Seconds time, bool is_final);
  void scan_shared_memory(Seconds time);
  void update_bounds(bool follows_smaps);
  MemorySample make_sample(Seconds time) const;
  void record_sample(const MemorySample& sample);
  void record_spike(const Spike& spike);
  void read_smaps_if_due(Seconds time);
  std::optional<IoCounters> read_io();
  std::int64_t read_host_oom_kills();
  // Whether the cgroup's counters are exact for the tree, so that no smaps read or scan is needed.
  bool is_cgroup_sufficient() const;

  ProcFs& proc_;
  Options options_;
  ProcessTree tree_;
  AnonymousMemoryTracker anonymous_;
  AnonymousMemoryTracker::Totals anonymous_totals_;
  SharedMemoryTracker shared_;
  SpikeDetector spike_detector_;
  UpperBoundTracker upper_bound_;
  std::optional<Cgroup> cgroup_;
  CgroupMemory cgroup_at_start_;
  CgroupMemory cgroup_current_;
  Seconds cgroup_read_at_{};
  std::int64_t host_oom_kills_at_start_;

  SamplingSchedule sampling_schedule_;
  SmapsSchedule smaps_schedule_;
  TokenBucket scan_budget_{Seconds(0.1), 0.002};
  Seconds extra_scan_at_ = Seconds::max();  // From this time, a scan may exceed the budget.
  std::optional<Seconds> shared_grew_at_;
  Bytes written_at_scan_;
  std::optional<Bytes> deferred_required_;  // The maximum while a scan has waited for the budget.
  Seconds next_sample_at_{};
  Seconds accounted_cpu_time_{};
  Bytes baseline_;
  Bytes previous_uncertainty_;
  Bytes unconfirmed_shared_;  // The part of the latest shared memory that may be another job's.

  MemorySample latest_;
  Peak peak_;
  Bytes max_sampled_;
  std::vector<ProgramMemoryUsage> peak_programs_;
  MemoryUsage maximums_;
  int max_process_count_ = 0;
  Timeline timeline_;
  StageTracker stages_{proc_};
};

}  // namespace jobfit
