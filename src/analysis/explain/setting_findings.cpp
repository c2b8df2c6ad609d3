#include "analysis/explain/setting_findings.hpp"

#include "analysis/usage/error_demand.hpp"
#include "analysis/usage/setting_requests.hpp"
#include "base/format.hpp"
#include "base/string_scanning.hpp"
#include "model/program_options.hpp"
#include "model/stage_list.hpp"
#include "schedulers/syntax.hpp"

namespace jobfit {
namespace {

constexpr Bytes kMinSaving = kMiB * 64;
constexpr Bytes kMinBufferSize = kMiB * 32;  // For each thread.
// What a JVM needs beside its heap and the collector's tables: code, classes and stacks.
constexpr Bytes kJavaOverhead = kMiB * 96;

std::string format_size(Bytes size) { return format_option_size(size, "M", "G"); }

std::optional<Bytes> get_host_limit(const Measurement& measurement) {
  if (!measurement.job) return measurement.wrapper_limit;
  return std::max(measurement.job->host_limit, measurement.job->host_request);
}

bool has_completed(const Measurement& measurement) {
  return measurement.get_state().value_or(State::completed) == State::completed &&
         measurement.coverage == Coverage::complete;
}

Bytes compute_peak_request(Bytes peak) { return round_request(add_headroom(peak)); }

// The request for the command as it is written. A setting does not raise that of a completed job.
Bytes compute_current_request(const MemorySetting& setting, const Measurement& measurement) {
  const auto limit = get_host_limit(measurement);
  const Bytes request = compute_host_request(setting, measurement, limit).value_or(Bytes());
  return std::max(std::min(request, limit.value_or(request)),
                  compute_peak_request(measurement.peak.value));
}

// The largest request that the settings other than `setting` need.
Bytes compute_other_request(const MemorySetting& setting, const Measurement& measurement) {
  Bytes request;
  for (const MemorySetting& other : measurement.settings) {
    if (&other != &setting)
      request = std::max(request, other.kind == SettingKind::default_buffer
                                      ? Bytes()
                                      : compute_current_request(other, measurement));
  }
  return request;
}

bool is_worthwhile(Bytes request, Bytes current_request) {
  return request < current_request * 0.8 && current_request - request >= kMinSaving;
}

// The peak of the job while `stage` is not running.
Bytes compute_peak_without(const Stage& stage, const Measurement& measurement) {
  Bytes peak = compute_stage_peaks(measurement.timeline, stage).outside;
  for (const Stage& other : measurement.stages) {
    if (&other != &stage) peak = std::max(peak, other.peak);
  }
  return peak;
}

Bytes compute_heap_request(Bytes heap, const MemorySetting& setting,
                           const Measurement& measurement) {
  const auto java =
      std::ranges::find(measurement.programs, std::string_view("java"), &ProgramMemoryUsage::name);
  const bool is_at_peak = java != measurement.programs.end();
  const Bytes rest =
      clamp_to_zero(measurement.peak.value - (is_at_peak ? java->required : Bytes()));
  const Bytes heaps = (heap * 1.1 + kJavaOverhead) * (is_at_peak ? java->process_count : 1);
  return std::max({round_request(is_at_peak ? heaps + rest : heaps),
                   compute_peak_request(measurement.peak.value),
                   compute_other_request(setting, measurement)});
}

std::string format_heap_and_request(Bytes heap, Bytes request) {
  return fmt("`-Xmx{}` with a request of {}", format_option_size(heap, "m", "g"),
             format_size(request));
}

std::optional<Finding> check_heap(const MemorySetting& setting, const Measurement& measurement,
                                  LimitError limit_error) {
  const auto heap = get_heap_size(setting, measurement);
  const auto format_pair = [&](Bytes size) {
    return format_heap_and_request(size, compute_heap_request(size, setting, measurement));
  };
  const std::string evidence =
      fmt("Java held up to {}{}.", setting.peak, heap ? fmt(", with a heap of {}", *heap) : "");
  if (may_have_exhausted_heap(setting, measurement)) {
    const auto [size, request] =
        compute_raised_heap(*heap, measurement, get_host_limit(measurement).value_or(Bytes()), 1);
    return Finding{
        "java_heap", fmt("Java failed with its heap of {} nearly full.", *heap), evidence,
        limit_error == LimitError::confirmed ? ""
                                             : fmt("If that was an OutOfMemoryError, use {}.",
                                                   format_heap_and_request(size, request))};
  }
  const bool is_default = setting.kind == SettingKind::default_heap;
  if (!is_default && heap && measurement.get_state() == State::out_of_memory &&
      compute_setting_request(*heap) > get_host_limit(measurement)) {
    return Finding{"java_heap",
                   fmt("Java's heap may grow to {}, which its limit does not cover.", *heap),
                   evidence, fmt("Use {}, or a smaller heap.", format_pair(*heap))};
  }
  if (!has_completed(measurement)) return std::nullopt;
  const Bytes sufficient = round_request(compute_sufficient_heap(setting.peak));
  const Bytes size = std::min(sufficient, round_up(heap.value_or(sufficient), kMiB));
  const bool saves_memory = is_worthwhile(compute_heap_request(size, setting, measurement),
                                          compute_current_request(setting, measurement));
  if (!saves_memory) return std::nullopt;
  return Finding{
      "java_heap",
      is_default
          ? fmt("Without -Xmx, Java's heap is {:.0f}% of the limit, and Java tends to fill it.",
                setting.fraction * 100)
          : fmt("Java tends to fill its heap, so the request must cover all {}.", *heap),
      evidence, fmt("To ask for less, change both: use {}.", format_pair(size))};
}

const Stage* find_largest_stage(const Measurement& measurement, std::string_view name) {
  const Stage* largest = nullptr;
  for (const Stage& stage : measurement.stages) {
    if (stage.name == name && (largest == nullptr || stage.peak > largest->peak)) largest = &stage;
  }
  return largest;
}

Bytes compute_buffer_request(Bytes buffer, const MemorySetting& setting,
                             const Measurement& measurement) {
  Bytes peak = measurement.peak.value;
  if (const Stage* stage = find_largest_stage(measurement, setting.program)) {
    const Bytes during = compute_stage_peaks(measurement.timeline, *stage).during;
    // Measured with samtools, whose index of the records comes on top of its buffer.
    peak = std::max(clamp_to_zero(during - setting.peak) + buffer * 1.25,
                    compute_peak_without(*stage, measurement));
  }
  return std::max({compute_peak_request(peak), compute_setting_request(buffer),
                   compute_other_request(setting, measurement)});
}

std::optional<Finding> check_buffer(const MemorySetting& setting, const Measurement& measurement) {
  const BufferedProgram* const tool = find_buffered_program(setting.program);
  if (tool == nullptr || !tool->uses_temporary_files) return std::nullopt;
  const bool is_killed = measurement.get_state() == State::out_of_memory;
  if (!is_killed && !has_completed(measurement)) return std::nullopt;
  const Bytes current_request = compute_current_request(setting, measurement);
  const bool is_oversized = !is_killed && current_request > setting.peak * 2 &&
                            current_request > compute_peak_request(measurement.peak.value);
  const int thread_count = std::max(setting.thread_count, 1);
  const Bytes per_thread = round_request(
      std::max(setting.peak * (is_oversized ? 1.25 : 0.25) / thread_count, kMinBufferSize));
  const Bytes request = compute_buffer_request(per_thread * thread_count, setting, measurement);
  if (!is_worthwhile(request, current_request)) return std::nullopt;

  const std::string command(trim(fmt("{} {}", tool->program, tool->subcommand)));
  const std::string pair =
      fmt("`{} {} {}` with a request of {}", command, get_first_word(tool->options),
          format_size(per_thread), format_size(request));
  return Finding{
      "buffer_setting",
      is_oversized ? fmt("The request must cover the buffer of {}, which it did not fill.", command)
                   : fmt("The peak depends on the buffer size of {}.", command),
      fmt("{} held up to {}{}.", command, setting.peak,
          setting.size ? fmt(", with a buffer of {} in all", *setting.size) : ""),
      is_killed ? fmt("Instead of asking for more, use {}. It then writes temporary files.", pair)
                : fmt("To ask for less, change both: use {}.{}", pair,
                      is_oversized ? "" : " It then writes more temporary files.")};
}

std::optional<Finding> check_mapped_file(const MemorySetting& setting,
                                         const Measurement& measurement) {
  if (!compute_host_request(setting, measurement, std::nullopt)) return std::nullopt;
  return Finding{"mapped_file",
                 fmt("{} kept using {} of mapped files, which the peak leaves out.",
                     setting.program, *setting.size),
                 "It went on computing long after those pages had all become resident.",
                 "The request must cover them too, or they are read from disk again and again."};
}

std::optional<Finding> check_setting(const MemorySetting& setting, const Measurement& measurement,
                                     LimitError limit_error) {
  if (setting.kind == SettingKind::mapped_file) return check_mapped_file(setting, measurement);
  // The peak of a job on several nodes is a total, from which no request for one node follows.
  if (measurement.job && measurement.job->nodes > 1) return std::nullopt;
  if (setting.kind == SettingKind::buffer || setting.kind == SettingKind::default_buffer)
    return check_buffer(setting, measurement);
  const bool is_valid = setting.size || setting.kind == SettingKind::default_heap;
  return is_valid ? check_heap(setting, measurement, limit_error) : std::nullopt;
}

}  // namespace

std::vector<Finding> collect_setting_findings(const Measurement& measurement,
                                              LimitError limit_error) {
  std::vector<Finding> findings;
  for (const MemorySetting& setting : measurement.settings)
    findings.append_range(check_setting(setting, measurement, limit_error));
  return findings;
}

std::optional<Finding> check_short_stage(const Measurement& measurement) {
  if (measurement.stages.size() < 2 || !has_completed(measurement)) return std::nullopt;
  const Stage& stage = *std::ranges::max_element(measurement.stages, {}, &Stage::peak);
  const double time_fraction = stage.duration / measurement.elapsed;
  if (!(time_fraction <= 1.0 / 3) || stage.name == kOtherStagesName) return std::nullopt;
  const Bytes rest_peak = compute_peak_without(stage, measurement);
  Bytes request = compute_peak_request(measurement.peak.value);
  Bytes rest_request = compute_peak_request(rest_peak);
  for (const MemorySetting& setting : measurement.settings) {
    if (!compute_host_request(setting, measurement, std::nullopt)) continue;
    request = std::max(request, compute_current_request(setting, measurement));
    if (get_first_word(stage.name) != setting.program || setting.peak < rest_peak * 1.01)
      rest_request = std::max(rest_request, compute_current_request(setting, measurement));
  }
  if (rest_request > request / 2 || request - rest_request < kMinSaving) return std::nullopt;
  const double saved_fraction = (1 - rest_request / request) * (1 - time_fraction);
  return Finding{"short_stage",
                 fmt("{} needs the most memory, but runs for only {:.0f}% of the time.", stage.name,
                     std::max(time_fraction * 100, 1.0)),
                 fmt("It needed {} for {}, and the rest of the job at most {}.", stage.peak,
                     format_approx_duration(stage.duration), rest_peak),
                 fmt("Run it as a separate job with {}, and the rest with {}, to save {:.0f}% of "
                     "the reserved GiB-hours.",
                     format_size(request), format_size(rest_request), saved_fraction * 100)};
}

}  // namespace jobfit
