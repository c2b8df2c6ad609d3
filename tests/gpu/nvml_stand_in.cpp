// A stand-in for libnvidia-ml.so.1. It is compiled against NVIDIA's nvml.h, so the compiler checks
// its signatures, and the assertions below check jobfit's own declarations.
//
// Each call reads the file that $NVML_STAND_IN_STATE names. Its lines are:
//   gpu TOTAL_MIB PERCENT UNLISTED_MIB     a GPU; devices are numbered in order, slices included
//   slice TOTAL_MIB                        a MIG slice of the latest GPU
//   process DEVICE LIST PID MIB PERCENT    LIST is compute, graphics or mps; -1 MiB is unavailable
//   fail FUNCTION DEVICE STATUS            DEVICE -1 is any
//   hang FUNCTION, crash FUNCTION
//   growing COUNT                          COUNT more processes, and 4 times that on two retries
// It appends the name of each function that is called to the file with the suffix ".calls".

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <optional>
#include <source_location>
#include <sstream>
#include <utility>
#include <vector>

#include "measure/gpu/nvml_api.hpp"

namespace {

namespace nvml = jobfit::nvml;

static_assert(std::to_underlying(nvml::Status::success) == NVML_SUCCESS &&
              std::to_underlying(nvml::Status::not_supported) == NVML_ERROR_NOT_SUPPORTED &&
              std::to_underlying(nvml::Status::no_permission) == NVML_ERROR_NO_PERMISSION &&
              std::to_underlying(nvml::Status::not_found) == NVML_ERROR_NOT_FOUND &&
              std::to_underlying(nvml::Status::insufficient_size) == NVML_ERROR_INSUFFICIENT_SIZE);
static_assert(nvml::kTextSize == NVML_DEVICE_UUID_V2_BUFFER_SIZE &&
              nvml::kMigEnabled == NVML_DEVICE_MIG_ENABLE);
static_assert(sizeof(nvml::Memory) == sizeof(nvmlMemory_t) &&
              offsetof(nvml::Memory, used) == offsetof(nvmlMemory_t, used));
static_assert(sizeof(nvml::Utilization) == sizeof(nvmlUtilization_t));
static_assert(sizeof(nvml::ProcessInfo) == sizeof(nvmlProcessInfo_v2_t) &&
              offsetof(nvml::ProcessInfo, used_memory) ==
                  offsetof(nvmlProcessInfo_v2_t, usedGpuMemory));
static_assert(sizeof(nvml::ProcessUtilization) == sizeof(nvmlProcessUtilizationSample_t) &&
              offsetof(nvml::ProcessUtilization, sm) ==
                  offsetof(nvmlProcessUtilizationSample_t, smUtil));

constexpr long long kMiB = 1 << 20;

struct Process {
  std::string list;
  unsigned pid = 0;
  long long mib = 0;
  unsigned percent = 0;
};

struct Device {
  long long total_mib = 0;
  unsigned percent = 0;
  long long unlisted_mib = 0;
  bool is_slice = false;
  std::vector<size_t> slices;
  std::vector<Process> processes;
};

struct State {
  nvmlReturn_t status = NVML_SUCCESS;  // Of the current call.
  std::vector<Device> devices;
  std::vector<size_t> gpus;
  unsigned growth = 0;
};

// A handle is the address of an element.
std::array<char, 64> g_handles;

nvmlDevice_t make_handle(size_t index) {
  return reinterpret_cast<nvmlDevice_t>(&g_handles.at(index));
}
size_t get_index(nvmlDevice_t device) { return reinterpret_cast<char*>(device) - g_handles.data(); }

void parse_device_line(const std::string& keyword, std::istream& fields, State& state) {
  if (keyword == "process") {
    size_t index = 0;
    Process process;
    fields >> index >> process.list >> process.pid >> process.mib >> process.percent;
    state.devices.at(index).processes.push_back(process);
    return;
  }
  Device device{.is_slice = keyword == "slice"};
  fields >> device.total_mib >> device.percent >> device.unlisted_mib;
  (device.is_slice ? state.devices.at(state.gpus.back()).slices : state.gpus)
      .push_back(state.devices.size());
  state.devices.push_back(device);
}

State begin_call(std::optional<size_t> device_index = std::nullopt,
                 std::source_location caller = std::source_location::current()) {
  const std::string path = std::getenv("NVML_STAND_IN_STATE");
  const std::string_view signature = caller.function_name();
  std::ofstream(path.substr(0, path.rfind('.')) + ".calls", std::ios::app)
      << getpid() << ' ' << signature << '\n';
  State state;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    std::istringstream fields(line);
    std::string keyword;
    fields >> keyword;
    if (keyword == "growing") {
      fields >> state.growth;
    } else if (keyword == "gpu" || keyword == "slice" || keyword == "process") {
      parse_device_line(keyword, fields, state);
    } else if (std::string function; fields >> function && signature.contains(function)) {
      while (keyword == "hang") pause();
      if (keyword == "crash") std::abort();
      long index = 0;
      int status = 0;
      fields >> index >> status;
      if (index < 0 || device_index == static_cast<size_t>(index))
        state.status = static_cast<nvmlReturn_t>(status);
    }
  }
  return state;
}

template <class Row>
nvmlReturn_t copy_rows(const std::vector<Row>& rows, unsigned* count, Row* buffer) {
  const unsigned capacity = std::exchange(*count, static_cast<unsigned>(rows.size()));
  if (capacity < rows.size()) return NVML_ERROR_INSUFFICIENT_SIZE;
  std::ranges::copy(rows, buffer);
  return NVML_SUCCESS;
}

nvmlReturn_t list_processes(const State& state, nvmlDevice_t device, std::string_view list,
                            unsigned* count, nvmlProcessInfo_v2_t* buffer) {
  static unsigned retry_count = 0;
  constexpr unsigned kFirstUnusedPid = 5'000'000;
  if (state.status != NVML_SUCCESS) return state.status;
  const Device& listed = state.devices.at(get_index(device));
  if (!listed.slices.empty()) return NVML_ERROR_NO_PERMISSION;
  std::vector<nvmlProcessInfo_v2_t> rows;
  const unsigned extra_count =
      list == "compute" ? state.growth << (2 * std::min(retry_count, 2U)) : 0;
  while (rows.size() < extra_count)
    rows.push_back({kFirstUnusedPid + static_cast<unsigned>(rows.size()), kMiB});
  for (const Process& process : listed.processes) {
    const long long size = process.mib < 0 ? NVML_VALUE_NOT_AVAILABLE : process.mib * kMiB;
    if (process.list == list) rows.push_back({process.pid, static_cast<unsigned long long>(size)});
  }
  const nvmlReturn_t status = copy_rows(rows, count, buffer);
  retry_count = status == NVML_SUCCESS ? 0 : retry_count + 1;
  return status;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

const char* nvmlErrorString(nvmlReturn_t status) {
  if (status == NVML_ERROR_DRIVER_NOT_LOADED) return "Driver Not Loaded";
  return status == NVML_ERROR_GPU_IS_LOST ? "GPU is lost" : "Unknown Error";
}

nvmlReturn_t nvmlInit_v2() { return begin_call().status; }

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) {
  const State state = begin_call();
  *count = static_cast<unsigned>(state.gpus.size());
  return state.status;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* device) {
  const State state = begin_call(index);
  *device = make_handle(state.gpus.at(index));
  return state.status;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* uuid, unsigned size) {
  const State state = begin_call(get_index(device));
  std::snprintf(uuid, size, "%s-%04zu-stand-in",
                state.devices.at(get_index(device)).is_slice ? "MIG" : "GPU", get_index(device));
  return state.status;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char* name, unsigned size) {
  std::snprintf(name, size, "Stand-in GPU");
  return begin_call(get_index(device)).status;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t* memory) {
  const State state = begin_call(get_index(device));
  const Device& queried = state.devices.at(get_index(device));
  memory->total = queried.total_mib * kMiB;
  memory->used = queried.unlisted_mib * kMiB;
  for (const Process& process : queried.processes)
    memory->used += std::max(process.mib, 0LL) * kMiB;
  memory->free = memory->total - memory->used;
  return state.status;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* utilization) {
  const State state = begin_call(get_index(device));
  const Device& queried = state.devices.at(get_index(device));
  if (queried.is_slice || !queried.slices.empty()) return NVML_ERROR_NOT_SUPPORTED;
  *utilization = {.gpu = queried.percent, .memory = 7};
  return state.status;
}

nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device,
                                             nvmlProcessUtilizationSample_t* buffer,
                                             unsigned* count, unsigned long long since) {
  const State state = begin_call(get_index(device));
  if (state.status != NVML_SUCCESS) return state.status;
  const unsigned long long timestamp =
      std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
  std::vector<nvmlProcessUtilizationSample_t> rows;
  for (const Process& process : state.devices.at(get_index(device)).processes) {
    if (process.percent > 0 && since < timestamp)
      rows.push_back({.pid = process.pid, .timeStamp = timestamp, .smUtil = process.percent});
  }
  return rows.empty() ? NVML_ERROR_NOT_FOUND : copy_rows(rows, count, buffer);
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned* mode, unsigned* pending_mode) {
  const State state = begin_call(get_index(device));
  if (state.devices.at(get_index(device)).slices.empty()) return NVML_ERROR_NOT_SUPPORTED;
  *mode = *pending_mode = NVML_DEVICE_MIG_ENABLE;
  return state.status;
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned* count) {
  *count = 7;
  return begin_call(get_index(device)).status;
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index,
                                                 nvmlDevice_t* slice) {
  const State state = begin_call(get_index(device));
  const std::vector<size_t>& slices = state.devices.at(get_index(device)).slices;
  if (index >= slices.size()) return NVML_ERROR_NOT_FOUND;
  *slice = make_handle(slices[index]);
  return state.status;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t device, unsigned* count,
                                                     nvmlProcessInfo_v2_t* buffer) {
  return list_processes(begin_call(get_index(device)), device, "compute", count, buffer);
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v2(nvmlDevice_t device, unsigned* count,
                                                      nvmlProcessInfo_v2_t* buffer) {
  return list_processes(begin_call(get_index(device)), device, "graphics", count, buffer);
}

nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses_v2(nvmlDevice_t device, unsigned* count,
                                                        nvmlProcessInfo_v2_t* buffer) {
  return list_processes(begin_call(get_index(device)), device, "mps", count, buffer);
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
