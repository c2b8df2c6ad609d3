#pragma once

#include <span>

#include "base/config.hpp"
#include "measure/gpu/gpu_sample.hpp"
#include "services/helper_process.hpp"

namespace jobfit {

struct GpuProbeOptions {
  std::string library = "libnvidia-ml.so.1";
  Seconds timeout{30};
  Seconds min_interval{0.1};
  std::optional<Bytes> address_space_limit;

  // Absent if this host has no NVIDIA GPU, or if gpu.measure is false.
  static std::optional<GpuProbeOptions> from_config(const Config& config);
};

// A child process that loads NVML and sends samples. No call here waits for the driver, so a hang
// or a crash in it affects only that process.
class GpuProbe {
 public:
  explicit GpuProbe(GpuProbeOptions options) : options_(std::move(options)) {}
  GpuProbe(const GpuProbe&) = delete;
  GpuProbe& operator=(const GpuProbe&) = delete;
  ~GpuProbe() { stop_process(); }

  // Starts the process if necessary, and returns the samples that it has sent since the last call.
  // After a failure, returns that error until it is time to try again.
  Result<std::vector<GpuSample>> receive_samples();
  void wait_for_sample(Seconds timeout) const;
  void stop_process();

  bool is_process(pid_t pid) const { return pid == pid_; }

 private:
  Result<> start_process();
  Result<std::vector<GpuSample>> read_socket();
  bool reap_process();

  GpuProbeOptions options_;
  pid_t pid_ = 0;  // Until it is reaped.
  Fd socket_;      // While it runs.
  Seconds last_message_at_{};
  Seconds retry_at_{};
  Seconds retry_delay_{30};
  std::string error_;
};

Seconds get_monotonic_seconds();

// Runs the probe and exits, if `arguments` are those that GpuProbe starts it with.
void run_gpu_probe_if_requested(std::span<char*> arguments);

}  // namespace jobfit
