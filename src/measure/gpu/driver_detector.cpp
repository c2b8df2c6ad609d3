#include "measure/gpu/driver_detector.hpp"

#include "measure/sampler.hpp"

namespace jobfit {

std::optional<bool> has_gpu_driver(ProcFs& proc, pid_t pid) {
  std::optional<bool> has_driver;
  proc.for_each_line(fmt("{}/maps", pid), [&](std::string_view line) {
    has_driver = has_driver == true || line.contains("/libcuda.so") || line.contains("/dev/nvidia");
  });
  return has_driver;
}

void GpuDriverDetector::scan_tree(ProcFs& proc, const ProcessTree& tree) {
  std::map<pid_t, Entry> entries;
  for (const Process& process : tree.processes()) {
    // The driver starts threads, so this skips shells and most other processes.
    if (process.is_dead || !process.current || process.stat.thread_count < 2) continue;
    Entry& entry = entries[process.pid] = entries_[process.pid];
    if (entry.has_driver || entry.address_space == process.current->vm_size) continue;
    const auto has_driver = has_gpu_driver(proc, process.pid);
    entry = {process.current->vm_size, has_driver == true};
    may_use_gpu_ |= has_driver ? *has_driver : proc.read_status(process.pid).has_value();
  }
  entries_ = std::move(entries);
}

void GpuDriverDetector::poll_tree(ProcFs& proc, const ProcessTree& tree, Seconds time) {
  constexpr double kCpuBudget = 0.002;
  if (may_use_gpu_ || time < next_scan_at_) return;
  const Seconds cpu_start = get_thread_cpu_time();
  scan_tree(proc, tree);
  next_scan_at_ = time + std::clamp((get_thread_cpu_time() - cpu_start) / kCpuBudget, Seconds(0.05),
                                    Seconds(5));
}

int GpuDriverDetector::count_driver_processes() const {
  return static_cast<int>(
      std::ranges::count_if(entries_, [](const auto& entry) { return entry.second.has_driver; }));
}

}  // namespace jobfit
