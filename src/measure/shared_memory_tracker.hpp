#pragma once

#include "measure/shared_memory_scanner.hpp"

namespace jobfit {

// The shmem of a process tree, counting each page once: segments and tmpfs files, mapped or not.
//
// The largest RssShmem is a lower bound on the mapped part, and the sum an upper bound. A scan of
// the objects, made only when shmem usage changes, narrows the range. smaps is the fallback for
// objects whose size is unreadable. Other jobs also move the host's Shmem counter, so it only
// triggers scans and chooses a total within the bounds.
class SharedMemoryTracker {
 public:
  struct Bounds {
    Bytes lower;
    Bytes upper;
  };

  SharedMemoryTracker(ProcFs& proc, SharedMemoryScanner scanner);

  void update_counters(const ProcessTree& tree);

  Bytes get_change_since_scan() const;
  // `written` is the tree's output that did not go to storage, and so may have gone to tmpfs.
  void scan_objects(const ProcessTree& tree, Bytes written);
  void read_smaps(const ProcessTree& tree);

  Bytes get_total() const;
  // The amount by which `read_smaps` may raise the total.
  Bytes get_uncertainty() const;
  Bounds get_bounds() const;
  Bytes walk_size() const { return walk_size_; }
  // The name of the process that maps the most shmem, if any.
  const std::string& largest_mapper() const { return largest_mapper_; }

 private:
  // What `compute_total` takes to be the job's, where its own counters are inconclusive.
  struct Assumptions {
    Bytes allocated;     // The most that was allocated since the job started.
    Bytes unattributed;  // The part of the unattributed files.
    Bytes freed;         // Since the scan.
  };

  Bytes compute_total(const Assumptions& assumptions) const;
  Bytes get_unexplained_writes() const { return clamp_to_zero(written_ - objects_.unmapped); }
  Bytes get_freed_since_scan() const;
  Bytes get_max_mapped() const;
  Bytes get_min_mapped() const;
  Bytes get_max_object_total() const;

  ProcFs& proc_;
  SharedMemoryScanner scanner_;
  SharedObjectSizes objects_;
  Bytes written_;

  Bytes max_mapped_;
  Bytes mapped_sum_;
  Bytes mapped_sum_at_scan_;
  Bytes hugetlb_;
  Bytes walk_size_;
  std::string largest_mapper_;

  Bytes smaps_total_;         // Minus the bytes unmapped since the smaps read.
  Bytes change_since_smaps_;  // Bytes mapped or unmapped.
  Bytes maybe_retained_;      // Unmapped, but possibly still in a segment that others map.

  Bytes host_shmem_;
  Bytes host_shmem_at_scan_;
  Bytes host_turnover_;  // The sum of the absolute changes in `host_shmem_`.
  Bytes host_turnover_at_scan_;
  bool has_run_since_scan_ = false;
};

}  // namespace jobfit
