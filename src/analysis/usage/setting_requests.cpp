#include "analysis/usage/setting_requests.hpp"

#include "base/string_scanning.hpp"
#include "model/node_count.hpp"
#include "model/program_options.hpp"

namespace jobfit {
namespace {

// A limit in which the command completed stays sufficient. Headroom above that would enlarge the
// heap, and so the peak, with every run.
Bytes compute_default_heap_request(const MemorySetting& setting, const Measurement& measurement,
                                   std::optional<Bytes> host_limit) {
  const double fraction = std::clamp(setting.fraction, 0.01, 1.0);
  const Bytes request = round_request(compute_sufficient_heap(setting.peak) / fraction);
  if (!host_limit && setting.size) host_limit = *setting.size / fraction;
  host_limit = coalesce_values(host_limit, measurement.host_memory);
  if (!host_limit) return request;
  return may_have_exhausted_heap(setting, measurement)
             ? round_request(compute_retry_request(*host_limit))
             : std::min(request, *host_limit);
}

}  // namespace

std::optional<Bytes> get_heap_size(const MemorySetting& setting, const Measurement& measurement) {
  // A JVM finds its limit in its cgroup, and otherwise uses the host's memory.
  if (setting.size || !measurement.cgroup || !measurement.job ||
      measurement.job->enforced != EnforcedMetric::cgroup_charge) {
    return setting.size;
  }
  return measurement.job->host_limit.transform(
      [&](Bytes limit) { return limit * setting.fraction; });
}

bool may_have_exhausted_heap(const MemorySetting& setting, const Measurement& measurement) {
  const auto heap = get_heap_size(setting, measurement);
  // The status is 3 with -XX:+ExitOnOutOfMemoryError.
  return (measurement.exit_code == 1 || measurement.exit_code == 3) && heap &&
         setting.peak > *heap * 0.8;
}

std::optional<Bytes> compute_host_request(const MemorySetting& setting,
                                          const Measurement& measurement,
                                          std::optional<Bytes> host_limit) {
  if (setting.kind == SettingKind::default_heap)
    return compute_default_heap_request(setting, measurement, host_limit);
  if (setting.kind == SettingKind::mapped_file) {
    const int node_count = measurement.job ? std::max(measurement.job->nodes.value_or(1), 1) : 1;
    const Bytes peak = measurement.peak.value / node_count;
    if (setting.size <= peak / 10) return std::nullopt;  // The headroom covers it.
    return round_request(add_headroom(peak + *setting.size));
  }
  if (setting.fraction > 0 && measurement.host_memory)
    return compute_setting_request(*measurement.host_memory * setting.fraction);
  return setting.size.transform(compute_setting_request);
}

void add_setting_requests(const TerminationContext& context, DemandEstimate& demand) {
  if (context.measurement == nullptr) return;
  const int node_count = get_node_count(context.job());
  const auto host_limit = std::max(context.get_limit(), context.job().memory.get_reserved())
                              .transform([&](Bytes total) { return total / node_count; });
  for (const MemorySetting& setting : context.measurement->settings) {
    update_maximum(setting.kind == SettingKind::default_heap ? demand.default_heap_request
                                                             : demand.setting_request,
                   compute_host_request(setting, *context.measurement, host_limit)
                       .transform([&](Bytes request) { return request * node_count; }));
  }
}

}  // namespace jobfit
