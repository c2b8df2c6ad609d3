#include "measure/gpu/gpu_sample.hpp"

#include "base/format.hpp"
#include "base/text.hpp"

// The encoding has one line for the sample, and one for each device and each of its processes. A
// line starts with S, D or P, and has its free text last. An unknown number is -1.

namespace jobfit {
namespace {

std::int64_t encode_size(std::optional<Bytes> size) { return size ? size->count() : -1; }

std::optional<int> consume_integer(std::string_view& line) {
  const auto number = parse_number<int>(consume_word(line));
  return number >= 0 ? number : std::nullopt;
}

std::optional<Bytes> consume_size(std::string_view& line) {
  const auto number = parse_number<std::int64_t>(consume_word(line));
  return number >= 0 ? std::optional(Bytes(*number)) : std::nullopt;
}

}  // namespace

std::string encode_gpu_sample(const GpuSample& sample) {
  std::string text = fmt("S {} {}\n", sample.time.count(), sample.error);
  for (const GpuDeviceReading& device : sample.devices) {
    text += fmt("D {} {} {} {} {:d} {:d} {}\n", device.uuid, device.index,
                encode_size(device.memory), device.utilization_percent.value_or(-1), device.is_mig,
                device.has_unlisted_processes, device.name);
    for (const GpuProcessReading& process : device.processes) {
      text += fmt("P {} {} {} {:d}\n", process.pid, encode_size(process.memory),
                  process.utilization_percent.value_or(-1), process.is_mps_client);
    }
  }
  return text;
}

GpuSample decode_gpu_sample(std::string_view text) {
  GpuSample sample;
  while (!text.empty()) {
    std::string_view line = consume_until(text, '\n');
    const std::string_view tag = consume_word(line);
    if (tag == "S") {
      sample.time = Seconds(parse_number<double>(consume_word(line)).value_or(0));
      sample.error = trim(line);
    } else if (tag == "D") {
      sample.devices.push_back({.uuid = std::string(consume_word(line)),
                                .index = consume_integer(line).value_or(0),
                                .memory = consume_size(line),
                                .utilization_percent = consume_integer(line),
                                .is_mig = consume_integer(line) == 1,
                                .has_unlisted_processes = consume_integer(line) == 1});
      sample.devices.back().name = trim(line);
    } else if (tag == "P" && !sample.devices.empty()) {
      sample.devices.back().processes.push_back({.pid = consume_integer(line).value_or(0),
                                                 .memory = consume_size(line),
                                                 .utilization_percent = consume_integer(line),
                                                 .is_mps_client = consume_integer(line) == 1});
    }
  }
  return sample;
}

}  // namespace jobfit
