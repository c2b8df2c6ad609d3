#pragma once

#include "measure/process_tree.hpp"

namespace jobfit {

// The highest peak that is consistent with a tree's counters, including the time between samples.
//
// A page fault allocates at most one base page, so the usage between two samples is at most the
// earlier sample plus the faults since. VmHWM further limits a process that is still alive.
// SpikeDetector bounds the huge pages, which take fewer faults.
class UpperBoundTracker {
 public:
  struct Sample {
    Bytes required;
    Bytes shared;       // Included in `required`.
    Bytes uncertainty;  // The true usage is at most `required` + `uncertainty`.
    Bytes lost_faults;  // ExitedCopies::recent_faulted.
    int process_count = 0;
    bool follows_smaps = false;
    bool follows_gap = false;  // The sample is much later than scheduled.
  };

  // Call after each refresh of `tree`.
  void add_sample(const ProcessTree& tree, const Sample& sample);

  Bytes get_upper_bound(Bytes peak) const;
  // Whether a gap in sampling or a hidden process leaves room for a usage well above `peak`.
  bool has_missed_usage(Bytes peak) const;

 private:
  void add_unsampled_faults(const ProcessTree& tree, const Sample& sample, Bytes base);
  Bytes get_unobserved_bound(Bytes peak) const;

  Sample previous_;
  Bytes final_bound_;       // No later smaps read can lower it.
  Bytes pending_bound_;     // Includes uncertainty that the next smaps read will resolve.
  Bytes pending_required_;  // The maximum behind `pending_bound_`, without the uncertainty.
  Bytes carried_base_;      // Of refreshes whose unsampled faults are not yet known.
  Bytes gap_bound_;         // The maximum during gaps.
  Bytes hidden_usage_;      // The most that the exited hidden processes may have held.
  bool has_carried_gap_ = false;
  bool has_hidden_process_ = false;
};

}  // namespace jobfit
