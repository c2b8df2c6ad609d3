#include "services/gpu/gpu_monitor.hpp"

#include <sys/stat.h>

#include "base/host.hpp"
#include "model/gpu_summary.hpp"

namespace jobfit {
namespace {

bool is_in_pid_namespace() {
  constexpr ino_t kInitialNamespace = 0xEFFFFFFC;  // The kernel's PROC_PID_INIT_INO.
  struct stat status{};
  return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino != kInitialNamespace;
}

}  // namespace

HostGpuUsage sum_gpu_status(const std::optional<std::vector<GpuStatus>>& statuses,
                            std::optional<int> allocated_count) {
  if (!statuses || (statuses->empty() && !allocated_count)) return {allocated_count};
  HostGpuUsage usage{std::max(allocated_count.value_or(0), static_cast<int>(statuses->size())),
                     Bytes(), 0};
  for (const GpuStatus& status : *statuses) {
    usage.memory = add_known(usage.memory, status.used);
    usage.busy_count = add_known(usage.busy_count, status.utilization);
  }
  return usage;
}

GpuMonitor::GpuMonitor(ProcFs& proc, GpuProbeOptions options)
    : proc_(proc), probe_(std::move(options)), is_in_pid_namespace_(is_in_pid_namespace()) {}

GpuProcessLookup GpuMonitor::make_lookup(const Job& job) {
  GpuProcessLookup lookup{[&job](pid_t pid) {
    return job.tree.find_process(pid) != nullptr || (job.is_own && job.is_own(pid));
  }};
  if (!is_in_pid_namespace_) return lookup;
  lookup.is_local = [this](pid_t pid) {
    return has_gpu_driver(proc_, pid).value_or(proc_.has_process(pid));
  };
  lookup.count_own_driver_processes = [this, &job] {
    job.state.detector.scan_tree(proc_, job.tree);
    return job.state.detector.count_driver_processes();
  };
  return lookup;
}

void GpuMonitor::poll_jobs(std::span<const Job> jobs, Seconds timeout) {
  const Seconds time = get_monotonic_seconds();
  std::vector<const Job*> gpu_jobs;
  for (const Job& job : jobs) {
    if (!job.has_allocated_gpus) job.state.detector.poll_tree(proc_, job.tree, job.age);
    if (job.has_allocated_gpus || job.state.detector.may_use_gpu()) {
      gpu_jobs.push_back(&job);
    } else {
      job.state.tracker.add_driverless_time(job.age);
    }
  }
  // An open NVML handle prevents a reset of the GPU and an upgrade of the driver.
  if (gpu_jobs.empty()) return probe_.stop_process();
  auto samples = probe_.receive_samples();
  if (samples && samples->empty() && timeout > Seconds()) {
    probe_.wait_for_sample(timeout);
    samples = probe_.receive_samples();
  }
  for (const Job* job : gpu_jobs) {
    if (!samples) job->state.tracker.set_error(samples.error().message);
    if (!samples || samples->empty()) continue;
    const GpuProcessLookup lookup = make_lookup(*job);
    for (const GpuSample& sample : *samples)
      job->state.tracker.add_sample(sample, job->age + (sample.time - time), lookup);
  }
}

std::unique_ptr<TreeGpuMonitor> TreeGpuMonitor::make_for_process(ProcFs& proc,
                                                                 const Config& config) {
  const auto options = GpuProbeOptions::from_config(config);
  return options ? std::make_unique<TreeGpuMonitor>(proc, *options) : nullptr;
}

std::unique_ptr<TreeGpuMonitor> TreeGpuMonitor::make_for_command(ProcFs& proc, const Config& config,
                                                                 Measurement& measurement) {
  auto options = GpuProbeOptions::from_config(config);
  if (!options) return nullptr;
  const auto variable = get_environment_variable("CUDA_VISIBLE_DEVICES");
  const VisibleDevices visible = variable ? VisibleDevices(*variable) : VisibleDevices();
  std::optional<JobContext>& job = measurement.job;
  const bool is_one_of_several_ranks = measurement.rank && measurement.rank->count != 1;
  if (job && !job->host_gpus && !is_one_of_several_ranks && visible.get_count() > 0) {
    job->host_gpus = visible.get_count();
    if (!job->gpus && job->nodes <= 1) job->gpus = job->host_gpus;
  }
  // Such a site may add the probe's address space to the command's.
  if (job && job->enforced == EnforcedMetric::address_space && job->host_limit)
    options->address_space_limit = *job->host_limit / 20;
  auto monitor = std::make_unique<TreeGpuMonitor>(proc, *options);
  monitor->state_.tracker = GpuTracker(visible);
  // A probe for each of many ranks would take much of their memory.
  monitor->has_allocated_gpus_ = job && job->host_gpus > 0 && !is_one_of_several_ranks;
  return monitor;
}

void TreeGpuMonitor::poll_tree(const ProcessTree& tree, Seconds age, Seconds timeout) {
  const GpuMonitor::Job job{state_, tree, age, has_allocated_gpus_};
  monitor_.poll_jobs({&job, 1}, timeout);
}

}  // namespace jobfit
