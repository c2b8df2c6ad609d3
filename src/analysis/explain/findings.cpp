#include "analysis/explain/findings.hpp"

#include "analysis/usage/timeline_analysis.hpp"
#include "base/text.hpp"
#include "model/usage.hpp"

namespace jobfit {
namespace {

constexpr Bytes kMinReportedSize = kMiB * 32;

std::string get_largest_program_name(const Measurement& measurement) {
  return measurement.programs.empty() ? "the program" : measurement.programs.front().name;
}

std::string format_growth_rate(Bytes per_second, Seconds duration) {
  if (duration < Seconds(120)) return fmt("{} a second", per_second);
  return duration < Seconds(7200) ? fmt("{} a minute", per_second * 60)
                                  : fmt("{} an hour", per_second * 3600);
}

// A JVM or a sort grows until its heap or buffer is full, whatever data it keeps.
bool is_filling_setting(const Measurement& measurement) {
  return std::ranges::any_of(measurement.settings, [&](const MemorySetting& setting) {
    return setting.peak > measurement.peak.usage.anonymous * 0.75;
  });
}

// A program that is killed while it loads its data has the same timeline as one that leaks.
std::optional<Finding> make_growth_finding(const Measurement& measurement, const Leak& leak) {
  // An old record has only the total of the bytes read.
  const bool is_loading = measurement.timeline.points().back().bytes_read > Bytes()
                              ? follows_bytes_read(leak, measurement.timeline)
                              : measurement.bytes_read >= leak.growth / 2;
  const std::string rate = format_growth_rate(leak.per_second, leak.duration);
  const std::string evidence =
      fmt("Its baseline memory rose by {} in {}; {} used the most.", leak.growth,
          format_approx_duration(leak.duration), get_largest_program_name(measurement));
  if (measurement.exit_code == 0) {
    if (is_loading || is_filling_setting(measurement)) return std::nullopt;
    return Finding{"leak", fmt("Memory grew by {} and never levelled off.", rate), evidence,
                   "A longer run will need more. Look for data that is kept and not used again."};
  }
  const std::string message = fmt("Memory was still growing by {} when it was last seen.", rate);
  if (is_loading) {
    return Finding{"still_growing", message,
                   fmt("{} It had read {}, so it may have been loading data.", evidence,
                       measurement.bytes_read.value_or(Bytes())),
                   "A run with more memory will show whether it levels off."};
  }
  return Finding{"leak", message, evidence,
                 "Either it leaks memory, or it had not yet reached its full size. A run with more "
                 "memory will show which."};
}

std::optional<Finding> check_timeline(const Measurement& measurement) {
  if (auto finding = check_short_stage(measurement)) return finding;
  if (const auto leak = find_leak(measurement.timeline))
    return make_growth_finding(measurement, *leak);
  if (const auto spike = find_spike(measurement.timeline)) {
    return Finding{
        "spike", fmt("The peak was a brief spike: most of the time it used {}.", spike->median),
        fmt("It was near {} for about {}, at {}; {} held the most.", measurement.peak.value,
            format_approx_duration(spike->duration), format_duration(measurement.peak.time),
            get_largest_program_name(measurement)),
        "The request must cover the spike, even if the scheduler does not report it."};
  }
  return std::nullopt;
}

}  // namespace

std::vector<Finding> collect_memory_findings(const Measurement& measurement,
                                             LimitError limit_error) {
  std::vector<Finding> findings;
  if (auto finding = check_timeline(measurement)) findings.push_back(std::move(*finding));
  findings.append_range(collect_setting_findings(measurement, limit_error));

  const Bytes peak = measurement.peak.value;
  const MemoryUsage& max_usage = measurement.maximums;
  const Bytes double_counted = max_usage.rss_sum - peak - max_usage.cache;
  if (measurement.max_process_count > 1 && double_counted > std::max(kMinReportedSize, peak / 2)) {
    findings.push_back(
        {"shared_pages",
         fmt("Its processes share memory. Some schedulers count it once for each process, and "
             "would report {}, which is {:.1f} times the true peak.",
             max_usage.rss_sum, max_usage.rss_sum / peak),
         fmt("Up to {} ran at once, and {} was counted more than once.",
             format_count(measurement.max_process_count, "process", "processes"), double_counted)});
  }
  if (max_usage.cache > std::max(kMinReportedSize * 2, peak / 2) &&
      !std::ranges::contains(findings, std::string_view("mapped_file"), &Finding::code)) {
    findings.push_back(
        {"page_cache",
         fmt("{} of file cache is left out of the peak, though a scheduler may count it.",
             max_usage.cache),
         "The kernel frees file cache whenever programs need the memory."});
  }
  if (max_usage.swap > std::max(kMinReportedSize, peak / 10)) {
    findings.push_back({"swapped",
                        fmt("Up to {} was swapped out, which slows a job down.", max_usage.swap),
                        "Swapped memory is part of the peak, but not of the resident size (RSS) "
                        "that schedulers report.",
                        "Ask for the whole peak, so that it can stay in memory."});
  }
  return findings;
}

std::optional<Finding> check_over_request(const JobAttempt& job, const DemandEstimate& demand) {
  const auto reserved = job.memory.get_reserved();
  // A lowered reservation is not the owner's choice.
  if (!reserved || !demand.completed_allocation || job.memory.is_limit_kept()) return std::nullopt;
  const Bytes peak = select_peak_bytes(job).value();
  // A job whose other nodes idle still leaves their memory unused.
  const Bytes used = demand.max_per_node ? peak : *std::max(demand.required, demand.enforced);
  if (*reserved < used * 2 || *reserved - used < kMinReportedSize * 2) return std::nullopt;
  // The finding about a heap, a buffer or a mapped file says what would allow a smaller request.
  const bool is_bounded = std::max(demand.setting_request, demand.default_heap_request) >= reserved;
  return Finding{"over_requested",
                 fmt("It used {}% of the {} that it {}.",
                     peak < *reserved / 100 ? "under 1" : fmt("{:.0f}", peak / *reserved * 100),
                     *reserved, reserved == job.memory.request ? "asked for" : "was allocated"),
                 fmt("{} was reserved, and no other job could use it.", *reserved - peak),
                 is_bounded ? "" : "A job with a smaller request starts sooner."};
}

}  // namespace jobfit
