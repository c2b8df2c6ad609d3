#pragma once

#include <map>

#include "measure/process_tree.hpp"

namespace jobfit {

// Whether process `pid` has mapped the CUDA driver or an NVIDIA device. Absent if its maps cannot
// be read.
std::optional<bool> has_gpu_driver(ProcFs& proc, pid_t pid);

// Finds the processes of a tree that have started the GPU driver, without loading NVML.
class GpuDriverDetector {
 public:
  // Reads the maps of the processes whose address space has changed.
  void scan_tree(ProcFs& proc, const ProcessTree& tree);
  // Calls scan_tree within a CPU budget, until `may_use_gpu` is true.
  void poll_tree(ProcFs& proc, const ProcessTree& tree, Seconds time);

  bool may_use_gpu() const { return may_use_gpu_; }
  int count_driver_processes() const;

 private:
  struct Entry {
    Bytes address_space;
    bool has_driver = false;
  };

  std::map<pid_t, Entry> entries_;
  bool may_use_gpu_ = false;
  Seconds next_scan_at_{};
};

}  // namespace jobfit
