#pragma once

#include <deque>
#include <optional>
#include <unordered_map>
#include <vector>

#include "measure/fork_group.hpp"
#include "measure/huge_page_counter.hpp"
#include "model/measurement.hpp"

namespace jobfit {

// The memory usage of a process tree at one time.
struct MemorySample {
  Seconds time{};
  MemoryUsage usage;
  int process_count = 0;
  std::vector<ProgramMemoryUsage> programs;
};

struct Spike {
  MemorySample sample;
  Bytes lower_bound;
  Bytes upper_bound;
};

// What is known about a rise in a process's RSS that ended before it was sampled.
struct RssIncrease {
  Bytes size;
  Bytes faulted;
  std::optional<Seconds> cpu_time;  // An upper bound on what the process used meanwhile.
  HugePageAllocations huge_pages;   // Of all processes on the host.
  Bytes page_size = get_page_size();
};

struct AnonymousGrowth {
  Bytes probable;
  Bytes certain;  // The part that the process's own faults prove.
};

// Separates anonymous memory from a mapped file. A fault maps one anonymous page, or a file's
// fault-around range. It can also map a huge page of either kind.
AnonymousGrowth estimate_anonymous_growth(const RssIncrease& increase);

// Detects peaks that occur between two samples.
//
// A live process's peak is in VmHWM. An exited process adds its faults to its parent's, and its
// peak to the ru_maxrss that the root reaps. Peaks in the same sampling interval are assumed to
// overlap; `lower_bound` assumes that they do not.
class SpikeDetector {
 public:
  explicit SpikeDetector(ProcFs& proc);

  // Call after a refresh, with the samples before and after it. `copies` is copy-on-write memory
  // that VmHWM does not show. Spikes that cannot exceed `peak` are ignored.
  std::optional<Spike> detect_spike(const ProcessTree& tree, const MemorySample& previous,
                                    const MemorySample& current, const ExitedCopies& copies,
                                    Bytes peak);

  // Returns the highest spike of the exited processes, given their reaped `max_rss`.
  std::optional<Spike> resolve_exit_spikes(Bytes max_rss);

 private:
  enum class Kind {
    peaked,  // Peaked in the interval, and then shrank.
    rising,  // Counts only if it shrinks within kOverlapWindow, without growing further.
    exited,
  };
  struct Increase {
    const Process* process;  // For comparison only: may dangle.
    std::string name;
    Kind kind;
    Bytes growth;
    Bytes faulted;
    MemoryCounters initial;
    bool is_concurrent = true;  // The process existed at the previous sample.
  };
  struct Interval {
    MemorySample base;
    Bytes required_after;
    ExitedCopies copies;
    Seconds cpu_time;  // Of the whole tree.
    Bytes lower_bound;
    Bytes unattributed;  // Briefly resident, and probably file pages.
    std::vector<Increase> increases;

    Spike make_spike(bool include_exited) const;
  };

  void add_live_process(const Process& process, Interval& interval);
  void add_exited_processes(const ProcessTree& tree, Interval& interval);
  void update_growth_ratios(const ProcessTree& tree, Bytes total_shmem);
  bool resolve_rising(Interval& interval, const ProcessTree& tree) const;
  void save_exit_interval(Interval interval);
  void resolve_largest_exit(Bytes max_rss);
  void update_huge_page_baseline(Seconds time);

  ProcFs& proc_;
  std::deque<Interval> recent_intervals_;
  std::vector<Interval> exit_intervals_;
  // For each faulting process, the fraction of its latest faults that allocated new memory.
  std::unordered_map<const Process*, double> growth_ratios_;
  Bytes max_hwm_;
  Bytes file_at_max_hwm_;
  Seconds previous_cpu_time_{};
  HugePageCounter huge_pages_;
  HugePageAllocations huge_pages_at_start_;
  HugePageAllocations huge_page_baseline_;  // Read before the current interval began.
  HugePageAllocations next_huge_page_baseline_;
  Seconds baseline_read_at_{};
};

}  // namespace jobfit
