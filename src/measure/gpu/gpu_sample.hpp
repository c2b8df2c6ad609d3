#pragma once

// One reading of all the GPUs of a host, and its encoding between the probe and its parent.

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "base/time.hpp"

namespace jobfit {

struct GpuProcessReading {
  pid_t pid = 0;  // Possibly in the host's PID namespace rather than the reader's.
  std::optional<Bytes> memory;
  std::optional<int> utilization_percent;  // Read only while the device may be shared.
  bool is_mps_client = false;              // NVML attributes its kernels to the MPS server.
};

// A GPU or a MIG slice.
struct GpuDeviceReading {
  std::string uuid;
  std::string name;
  int index = 0;
  std::optional<Bytes> memory;
  std::optional<int> utilization_percent;
  bool is_mig = false;
  bool has_unlisted_processes = false;  // `processes` do not account for the memory in use.
  std::vector<GpuProcessReading> processes;
};

struct GpuSample {
  Seconds time{};  // Of the monotonic clock.
  std::vector<GpuDeviceReading> devices;
  std::string error;  // If set, `devices` may lack a device or a process.
};

std::string encode_gpu_sample(const GpuSample& sample);
GpuSample decode_gpu_sample(std::string_view text);

}  // namespace jobfit
