#include "measure/upper_bound_tracker.hpp"

#include <algorithm>
#include <utility>

namespace jobfit {
namespace {

// The least anonymous RSS that a new `process` can have started with.
Bytes estimate_inherited(const ProcessTree& tree, const Process& process) {
  const Process* parent = tree.find_process(process.stat.ppid);
  if (!process.stat.fork_no_exec || parent == nullptr || !parent->current) return Bytes();
  return std::min({parent->previous.value_or(*parent->current).anonymous,
                   parent->current->anonymous, process.current->anonymous});
}

// The most that the anonymous RSS of a live `process` can have risen since the previous refresh.
Bytes compute_max_growth(const ProcessTree& tree, const Process& process) {
  const MemoryCounters& current = *process.current;
  const MemoryCounters previous =
      process.previous ? *process.previous
                       : MemoryCounters{.anonymous = estimate_inherited(tree, process)};
  const Bytes headroom = current.vm_hwm + kCounterError - previous.anonymous -
                         std::min(previous.file, current.file) -
                         std::max(previous.shmem, current.shmem);
  const Bytes faulted = process.faulted_bytes() - estimate_mapping_faults(previous, current);
  const Bytes sampled = process.previous ? current.anonymous - previous.anonymous : Bytes();
  const Bytes growth = std::max({std::min(faulted, headroom), sampled, Bytes()});
  // The kernel's RSS counter lags behind a process that grows.
  return growth > kMiB * 16 ? growth + kCounterError : growth;
}

}  // namespace

void UpperBoundTracker::add_sample(const ProcessTree& tree, const Sample& sample) {
  Bytes reachable = previous_.required + clamp_to_zero(sample.shared - previous_.shared);
  has_hidden_process_ = false;
  for (const Process& process : tree.processes()) {
    has_hidden_process_ |= process.is_hidden && !process.is_dead;
    if (process.current && process.stat.faults != process.previous_faults)
      reachable += compute_max_growth(tree, process);
  }
  const Bytes base = reachable + previous_.uncertainty + sample.lost_faults;

  if (tree.exit_count() > 0) {  // The uncertainty of an exited process cannot be resolved.
    final_bound_ = std::max({final_bound_, pending_bound_, base});
  } else if (sample.follows_smaps) {
    const Bytes confirmed = clamp_to_zero(sample.required - previous_.required);
    final_bound_ = std::max(
        final_bound_, std::min(pending_bound_, pending_required_ + confirmed + sample.uncertainty));
  }
  if (tree.exit_count() > 0 || sample.follows_smaps) pending_bound_ = pending_required_ = Bytes();
  pending_required_ = std::max({pending_required_, reachable, sample.required});
  pending_bound_ =
      std::max(pending_bound_, std::max(reachable, sample.required) + sample.uncertainty);
  if (sample.follows_gap) gap_bound_ = std::max(gap_bound_, reachable);
  add_unsampled_faults(tree, sample, base);
  previous_ = sample;
}

void UpperBoundTracker::add_unsampled_faults(const ProcessTree& tree, const Sample& sample,
                                             Bytes base) {
  carried_base_ = std::max(carried_base_, base);
  has_carried_gap_ |= sample.follows_gap;
  const bool has_hidden_exit = std::ranges::any_of(tree.processes(), [](const Process& process) {
    return process.is_hidden && process.is_dead;
  });
  if (has_hidden_exit) {
    // A hidden process can have held its memory at any time, including that of the peak.
    const Bytes max_rss = tree.reaped().max_rss > final_bound_ ? tree.reaped().max_rss : Bytes();
    hidden_usage_ += std::max(tree.unsampled_faulted(), max_rss);
  }
  if (!tree.is_consistent()) return;

  const Bytes bound = std::exchange(carried_base_, Bytes()) + tree.unsampled_faulted();
  const bool is_gap = std::exchange(has_carried_gap_, false);
  // ru_maxrss is the exact peak of a process that had no others beside it.
  const bool is_single_process =
      previous_.process_count == 1 && tree.exit_count() == 1 && tree.unsampled_forks() == 0;
  if (tree.unsampled_faulted() == Bytes() || is_single_process) return;
  final_bound_ = std::max(final_bound_, bound);
  if (is_gap) gap_bound_ = std::max(gap_bound_, bound);
}

Bytes UpperBoundTracker::get_unobserved_bound(Bytes peak) const {
  return std::max(gap_bound_, peak + hidden_usage_);
}

Bytes UpperBoundTracker::get_upper_bound(Bytes peak) const {
  return std::max({final_bound_, pending_bound_, get_unobserved_bound(peak)});
}

bool UpperBoundTracker::has_missed_usage(Bytes peak) const {
  return has_hidden_process_ || get_unobserved_bound(peak) > peak * 1.1 + kMiB * 16;
}

}  // namespace jobfit
