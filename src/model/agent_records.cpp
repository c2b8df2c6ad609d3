#include "model/agent_records.hpp"

#include <map>

#include "model/gpu_summary.hpp"
#include "model/stage_list.hpp"

namespace jobfit {
namespace {

// A restarted agent rediscovers the job's processes, with their start times and CPU times.
void append_after_restart(Measurement& earlier, const Measurement& later) {
  const Seconds offset = later.start - earlier.start;
  for (TimelinePoint point : later.timeline.points()) {
    point.time += offset;
    if (point.time > earlier.elapsed) earlier.timeline.add_point(point);
  }
  if (later.peak.value > earlier.peak.value) {
    earlier.peak = later.peak;
    earlier.peak.time += offset;
    earlier.programs = later.programs;
  }
  continue_stages(earlier.stages, later.stages, offset);
  for (const MemorySetting& setting : later.settings) add_setting(earlier.settings, setting);
  earlier.elapsed = offset + later.elapsed;
  earlier.coverage = std::max(later.coverage, Coverage::partial);
  earlier.maximums = merge_maximums(earlier.maximums, later.maximums);
  earlier.cpu_time = std::max(earlier.cpu_time, later.cpu_time);
  earlier.actions.append_range(later.actions);
  append_gpu_measurement(earlier.gpu, later.gpu);
  if (!earlier.cgroup || earlier.cgroup->oom_kills == 0) earlier.cgroup = later.cgroup;
}

}  // namespace

std::vector<Measurement> merge_across_restarts(std::span<const Measurement> records) {
  std::vector sorted(std::from_range,
                     records | std::views::transform([](auto& entry) { return &entry; }));
  std::ranges::stable_sort(sorted, {}, &Measurement::end);
  std::vector<Measurement> merged;
  std::map<std::string_view, size_t> last_index_by_host;
  for (const Measurement* record : sorted) {
    const auto previous = last_index_by_host.find(record->host);
    if (previous != last_index_by_host.end() && !merged[previous->second].has_ended()) {
      append_after_restart(merged[previous->second], *record);
    } else {
      last_index_by_host[record->host] = merged.size();
      merged.push_back(*record);
    }
  }
  return merged;
}

AggregatedMeasurement merge_agent_and_wrapper(AggregatedMeasurement agent,
                                              AggregatedMeasurement wrapper) {
  const Measurement& wrapper_total = wrapper.total;
  Measurement& total = agent.total;
  if (wrapper_total.coverage == Coverage::complete &&
      wrapper_total.peak.value >= total.peak.value * 0.95) {
    // Only the agent reads a kept limit from the scheduler.
    if (wrapper.total.job && total.job && total.job->original_request && total.job->host_limit) {
      wrapper.total.job->original_request = total.job->original_request;
      wrapper.total.job->host_limit = total.job->host_limit;
    }
    wrapper.total.actions = std::move(total.actions);
    if (total.gpu && !(wrapper_total.gpu && wrapper_total.gpu->is_complete)) {
      wrapper.total.gpu = std::move(total.gpu);
      wrapper.total.gpu->is_complete &= total.coverage == Coverage::complete;
    }
    return wrapper;
  }
  if (wrapper_total.peak.value > total.peak.value) total.peak = wrapper_total.peak;
  total.maximums = merge_maximums(total.maximums, wrapper_total.maximums);
  for (HostPeak& host : agent.hosts) {
    const auto match = std::ranges::find(wrapper.hosts, host.host, &HostPeak::host);
    if (match != wrapper.hosts.end()) host.peak = std::max(host.peak, match->peak);
  }
  for (const MemorySetting& setting : wrapper_total.settings) add_setting(total.settings, setting);
  if (!total.gpu && wrapper_total.gpu) append_gpu_measurement(total.gpu, wrapper_total.gpu);
  total.input_size = wrapper_total.input_size;
  total.problem_size = wrapper_total.problem_size;
  total.wrapper_limit = wrapper_total.wrapper_limit;
  total.exceeded_wrapper_limit = wrapper_total.exceeded_wrapper_limit;
  if (total.has_ended()) {
    total.exit_code = wrapper_total.exit_code;
    total.signal = wrapper_total.signal;
  }
  return agent;
}

}  // namespace jobfit
