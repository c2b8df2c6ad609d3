#pragma once

#include <vector>

#include "measure/proc_fs.hpp"

namespace jobfit {

struct HugePageAllocations {
  Bytes total;
  Bytes fault_around_sized;  // The part of `total` in pages of kFaultAroundSize.

  HugePageAllocations operator-(const HugePageAllocations& earlier) const {
    return {total - earlier.total, fault_around_sized - earlier.fault_around_sized};
  }
};

// Counts the anonymous transparent huge pages that all processes on the host have allocated.
class HugePageCounter {
 public:
  // `sysfs_directory` has the layout of /sys/kernel/mm/transparent_hugepage.
  HugePageCounter(ProcFs& proc, const Path& sysfs_directory);

  HugePageAllocations read_allocations();

 private:
  struct SizeCounter {
    Bytes page_size;
    Path file;
  };

  ProcFs& proc_;
  Bytes pmd_size_;
  std::vector<SizeCounter> smaller_sizes_;  // Multi-size THP, which vmstat omits.
};

}  // namespace jobfit
