#include "measure/gpu/nvml_reader.hpp"

#include <algorithm>
#include <array>

#include "base/string_scanning.hpp"

namespace jobfit {
namespace {

using nvml::Status;

constexpr Seconds kListingInterval{30};  // An administrator may change the MIG slices.
constexpr Seconds kDetailsInterval{1};   // The longest period of the driver's own samples.
// The driver's own memory, which the oldest form of the memory query counts as used.
constexpr Bytes kMaxDriverMemory = kGiB * 1.5;

// Calls query(rows, &count) with a larger buffer until it fits: the list may grow between calls.
template <class Row>
Status read_list(std::vector<Row>& rows, const auto& query) {
  constexpr size_t kMaxRowCount = 1 << 16;
  Status status = Status::insufficient_size;
  unsigned count = 0;
  for (size_t capacity = 32; status == Status::insufficient_size && capacity <= kMaxRowCount;
       capacity = std::max<size_t>(capacity, count) * 2) {
    rows.resize(capacity);
    count = static_cast<unsigned>(capacity);
    status = query(rows.data(), &count);
  }
  rows.resize(status == Status::success ? std::min<size_t>(count, rows.size()) : 0);
  return status;
}

std::string read_text(const auto& query, nvml::Device device) {
  std::array<char, nvml::kTextSize + 1> text{};
  return query(device, text.data(), nvml::kTextSize) == Status::success ? text.data() : "";
}

std::optional<Bytes> make_size(unsigned long long count) {
  if (count > static_cast<unsigned long long>((kTiB * 1024).count())) return std::nullopt;
  return Bytes(static_cast<std::int64_t>(count));
}

}  // namespace

Result<NvmlReader> NvmlReader::open_library(const std::string& library) {
  const SharedLibrary loaded(library.c_str());
  if (!loaded.status())
    return make_error("cannot load NVML: {}",
                      get_text_after(loaded.status().error().message, ": "));
  NvmlReader reader(nvml::Api{loaded});
  if (const Status status = reader.api_.initialize(); status != Status::success)
    return make_error("{}", reader.format_error("start", status));
  return reader;
}

std::string NvmlReader::format_error(std::string_view operation, Status status) const {
  const char* text = api_.describe_status != nullptr ? api_.describe_status(status) : nullptr;
  return fmt("NVML cannot {}: {}", operation,
             text != nullptr ? text : fmt("error {}", std::to_underlying(status)));
}

void NvmlReader::list_devices() {
  devices_.clear();
  listing_error_.clear();
  // A device cgroup denies access to the GPUs of other jobs, and a MIG slot may be empty.
  const auto check_status = [&](Status status) {
    if (status != Status::success && status != Status::no_permission && status != Status::not_found)
      listing_error_ = format_error("list the GPUs", status);
    return status == Status::success;
  };
  unsigned device_count = 0;
  if (!check_status(api_.count_devices(&device_count))) return;
  for (unsigned index = 0; index < device_count; ++index) {
    nvml::Device handle = nullptr;
    if (!check_status(api_.get_device(index, &handle))) continue;
    unsigned mode = 0;
    unsigned pending_mode = 0;
    if (api_.get_mig_mode(handle, &mode, &pending_mode) != Status::success ||
        mode != nvml::kMigEnabled) {
      add_device(handle, index, false);
      continue;
    }
    unsigned slot_count = 0;
    check_status(api_.count_mig_slots(handle, &slot_count));
    for (unsigned slot = 0; slot < slot_count; ++slot) {
      if (nvml::Device slice = nullptr; check_status(api_.get_mig_device(handle, slot, &slice)))
        add_device(slice, index, true);
    }
  }
  if (devices_.empty() && listing_error_.empty()) listing_error_ = "NVML lists no accessible GPU";
}

void NvmlReader::add_device(nvml::Device handle, unsigned index, bool is_mig) {
  Device device{handle,
                {.uuid = read_text(api_.get_uuid, handle),
                 .name = read_text(api_.get_name, handle),
                 .index = static_cast<int>(index),
                 .is_mig = is_mig}};
  if (device.reading.uuid.empty()) {
    listing_error_ = fmt("NVML cannot read the UUID of GPU {}", index);
    return;
  }
  if (nvml::Memory memory{};
      api_.get_memory(handle, &memory) == Status::success && memory.total > 0)
    device.reading.memory = make_size(memory.total);
  devices_.push_back(std::move(device));
}

// A process with both a compute and a graphics context is in two lists, with the same memory.
Status NvmlReader::add_processes(Device& device, const nvml::ListProcesses& list_processes) {
  std::vector<nvml::ProcessInfo> rows;
  const Status status = read_list(rows, [&](nvml::ProcessInfo* buffer, unsigned* count) {
    return list_processes(device.handle, count, buffer);
  });
  std::vector<GpuProcessReading>& processes = device.reading.processes;
  for (const nvml::ProcessInfo& row : rows) {
    const auto pid = static_cast<pid_t>(row.pid);
    auto process = std::ranges::find(processes, pid, &GpuProcessReading::pid);
    if (process == processes.end()) process = processes.insert(process, {pid});
    update_maximum(process->memory, make_size(row.used_memory));
    process->is_mps_client |= &list_processes == &api_.list_mps_processes;
  }
  return status;
}

// NVML returns a row only for a process that ran a kernel since `last_timestamp`.
void NvmlReader::read_process_utilization(Device& device) {
  const auto to_timestamp = [](Instant time) {
    return static_cast<unsigned long long>(time.time_since_epoch().count()) * 1000;
  };
  const auto since = std::max(device.last_timestamp, to_timestamp(now() - std::chrono::seconds(3)));
  std::vector<nvml::ProcessUtilization> rows;
  const Status status = read_list(rows, [&](nvml::ProcessUtilization* buffer, unsigned* count) {
    return api_.get_process_utilization(device.handle, buffer, count, since);
  });
  const bool is_idle = status == Status::not_found && device.reading.utilization_percent == 0;
  if (status != Status::success && !is_idle) return;
  std::map<pid_t, std::pair<int, int>> sums_and_counts;
  for (const nvml::ProcessUtilization& row : rows) {
    device.last_timestamp = std::max(device.last_timestamp, row.timestamp);
    if (row.sm > 100) continue;
    auto& [sum, count] = sums_and_counts[static_cast<pid_t>(row.pid)];
    sum += static_cast<int>(row.sm);
    ++count;
  }
  device.process_percents.emplace();
  for (const auto& [pid, sum_and_count] : sums_and_counts)
    (*device.process_percents)[pid] = sum_and_count.first / sum_and_count.second;
}

void NvmlReader::read_details(Device& device) {
  GpuDeviceReading& reading = device.reading;
  Bytes listed_memory;
  for (const GpuProcessReading& process : reading.processes)
    listed_memory += process.memory.value_or(Bytes());
  nvml::Memory memory{};
  reading.has_unlisted_processes = api_.get_memory(device.handle, &memory) == Status::success &&
                                   make_size(memory.used) > listed_memory + kMaxDriverMemory;
  device.process_percents.reset();
  if (!reading.is_mig && std::ssize(reading.processes) > (reading.has_unlisted_processes ? 0 : 1))
    read_process_utilization(device);
}

Status NvmlReader::read_device(Device& device, bool includes_details) {
  GpuDeviceReading& reading = device.reading;
  reading.processes.clear();
  const Status status = add_processes(device, api_.list_compute_processes);
  // These lists are usually empty, and MIG slices and older GPUs lack them.
  if (includes_details || device.has_other_contexts) {
    const size_t compute_count = reading.processes.size();
    add_processes(device, api_.list_graphics_processes);
    add_processes(device, api_.list_mps_processes);
    device.has_other_contexts =
        reading.processes.size() > compute_count ||
        std::ranges::any_of(reading.processes, &GpuProcessReading::is_mps_client);
  }
  nvml::Utilization utilization{};
  reading.utilization_percent.reset();
  if (!reading.is_mig && api_.get_utilization(device.handle, &utilization) == Status::success &&
      utilization.gpu <= 100) {
    reading.utilization_percent = static_cast<int>(utilization.gpu);
  }
  if (includes_details) read_details(device);
  if (!device.process_percents) return status;
  for (GpuProcessReading& process : reading.processes)
    process.utilization_percent = (*device.process_percents)[process.pid];
  return status;
}

GpuSample NvmlReader::read_sample(Seconds time) {
  const bool includes_details = time >= next_details_at_;
  if (includes_details) next_details_at_ = time + kDetailsInterval;
  if (includes_details && time >= next_listing_at_) {
    list_devices();
    next_listing_at_ = time + (listing_error_.empty() ? kListingInterval : kDetailsInterval);
  }
  GpuSample sample{.time = time, .error = listing_error_};
  for (Device& device : devices_) {
    if (const Status status = read_device(device, includes_details); status != Status::success)
      sample.error =
          format_error(fmt("list the processes of GPU {}", device.reading.index), status);
    sample.devices.push_back(device.reading);
  }
  return sample;
}

}  // namespace jobfit
