#pragma once

// The part of the binary interface of NVIDIA's management library that jobfit calls. The programs
// are built without nvml.h; the stand-in library in tests/gpu checks these declarations against it.

#include "base/shared_library.hpp"

namespace jobfit::nvml {

enum class Status : unsigned {
  success = 0,
  not_supported = 3,
  no_permission = 4,
  not_found = 6,
  insufficient_size = 7,
};

using Device = struct OpaqueDevice*;

inline constexpr unsigned kTextSize = 96;
inline constexpr unsigned kMigEnabled = 1;

struct Memory {
  unsigned long long total, free, used;
};

struct Utilization {
  unsigned gpu, memory;
};

struct ProcessInfo {
  unsigned pid;
  unsigned long long used_memory;
  unsigned gpu_instance, compute_instance;
};

struct ProcessUtilization {
  unsigned pid;
  unsigned long long timestamp;  // Microseconds since 1970.
  unsigned sm, memory, encoder, decoder;
};

// A function that the installed driver lacks returns Status::not_supported.
template <class... Parameters>
class Function {
 public:
  Function(SharedLibrary& library, const char* name)
      : address_(library.find_symbol<Status(Parameters...)>(name)) {}

  Status operator()(Parameters... arguments) const {
    return address_ != nullptr ? address_(arguments...) : Status::not_supported;
  }

 private:
  Status (*address_)(Parameters...);
};

using ListProcesses = Function<Device, unsigned*, ProcessInfo*>;

struct Api {
  SharedLibrary library;
  const char* (*describe_status)(Status) =
      library.find_symbol<const char*(Status)>("nvmlErrorString");
  Function<> initialize{library, "nvmlInit_v2"};
  Function<unsigned*> count_devices{library, "nvmlDeviceGetCount_v2"};
  Function<unsigned, Device*> get_device{library, "nvmlDeviceGetHandleByIndex_v2"};
  Function<Device, char*, unsigned> get_uuid{library, "nvmlDeviceGetUUID"};
  Function<Device, char*, unsigned> get_name{library, "nvmlDeviceGetName"};
  Function<Device, Memory*> get_memory{library, "nvmlDeviceGetMemoryInfo"};
  Function<Device, Utilization*> get_utilization{library, "nvmlDeviceGetUtilizationRates"};
  Function<Device, ProcessUtilization*, unsigned*, unsigned long long> get_process_utilization{
      library, "nvmlDeviceGetProcessUtilization"};
  Function<Device, unsigned*, unsigned*> get_mig_mode{library, "nvmlDeviceGetMigMode"};
  Function<Device, unsigned*> count_mig_slots{library, "nvmlDeviceGetMaxMigDeviceCount"};
  Function<Device, unsigned, Device*> get_mig_device{library,
                                                     "nvmlDeviceGetMigDeviceHandleByIndex"};
  // Version 2 has the same structure as version 3, and older drivers have it too.
  ListProcesses list_compute_processes{library, "nvmlDeviceGetComputeRunningProcesses_v2"};
  ListProcesses list_graphics_processes{library, "nvmlDeviceGetGraphicsRunningProcesses_v2"};
  ListProcesses list_mps_processes{library, "nvmlDeviceGetMPSComputeRunningProcesses_v2"};
};

}  // namespace jobfit::nvml
