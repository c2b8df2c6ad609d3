#pragma once

#include <map>

#include "measure/gpu/gpu_sample.hpp"
#include "measure/gpu/nvml_api.hpp"

namespace jobfit {

// Reads every GPU that this process may access. Any call can hang or crash in the driver, so only
// the probe process uses this class.
class NvmlReader {
 public:
  // `library` is a path, or a name for the dynamic loader to search for.
  static Result<NvmlReader> open_library(const std::string& library);

  // `time` is that of the monotonic clock.
  GpuSample read_sample(Seconds time);

 private:
  struct Device {
    nvml::Device handle = nullptr;
    GpuDeviceReading reading;
    // The result of the latest query for the utilization of each process, if it succeeded.
    std::optional<std::map<pid_t, int>> process_percents;
    unsigned long long last_timestamp = 0;
    bool has_other_contexts = false;  // Graphics or MPS.
  };

  explicit NvmlReader(const nvml::Api& api) : api_(api) {}

  std::string format_error(std::string_view operation, nvml::Status status) const;
  void list_devices();
  void add_device(nvml::Device handle, unsigned index, bool is_mig);
  nvml::Status add_processes(Device& device, const nvml::ListProcesses& list_processes);
  nvml::Status read_device(Device& device, bool includes_details);
  void read_details(Device& device);
  void read_process_utilization(Device& device);

  nvml::Api api_;
  std::vector<Device> devices_;
  std::string listing_error_;
  Seconds next_listing_at_{};
  Seconds next_details_at_{};
};

}  // namespace jobfit
