#include "model/measurement_aggregation.hpp"

#include <map>
#include <set>

#include "model/agent_records.hpp"
#include "model/coverage.hpp"
#include "model/gpu_summary.hpp"
#include "model/job_fields.hpp"
#include "model/merge.hpp"
#include "model/stage_list.hpp"

namespace jobfit {
namespace {

using Records = std::vector<const Measurement*>;

// The usage of `record` during [from, to], in seconds since `origin`, and its cumulative CPU time.
TimelinePoint get_usage_during(const Measurement& record, Instant origin, Seconds from,
                               Seconds to) {
  const Seconds offset = record.start - origin;
  const auto points = record.timeline.points();
  if (points.empty() || to <= offset) return {};
  // A point covers the interval since the previous point.
  auto point = std::ranges::upper_bound(points, from - offset, {}, &TimelinePoint::time);
  if (point == points.end())
    return {.cpu_time = record.cpu_time, .bytes_read = points.back().bytes_read};
  TimelinePoint result = *point;
  for (; point->time < to - offset && ++point != points.end();)
    result = merge_points(result, *point);
  return result;
}

// Records in one sharing group count the same shared memory. Ranks on one host map the same
// segments, and a record with cgroup counters includes all the shared memory of its job.
std::string_view get_sharing_group(const Measurement& record) {
  if (record.cgroup && record.cgroup->peak_required > Bytes()) return "cgroup";
  return record.rank && record.rank->count > 1 ? record.rank->launch_id : record.id;
}

void accumulate_point(TimelinePoint& sum, const TimelinePoint& part, bool is_same_group) {
  const auto once = [&](Bytes a, Bytes b) { return is_same_group ? std::max(a, b) : a + b; };
  const Bytes overlap =
      sum.usage.shared + part.usage.shared - once(sum.usage.shared, part.usage.shared);
  sum.usage = {sum.usage.anonymous + part.usage.anonymous,
               once(sum.usage.shared, part.usage.shared),
               sum.usage.swap + part.usage.swap,
               once(sum.usage.cache, part.usage.cache),
               sum.usage.rss_sum + part.usage.rss_sum,
               sum.usage.address_space + part.usage.address_space};
  sum.min_required += std::max(part.min_required - overlap, Bytes());
  sum.cpu_time += part.cpu_time;
  sum.bytes_read += part.bytes_read;
}

// A nested wrapper on the same host is already included in the outer wrapper's measurement.
Records select_outermost(std::span<const Measurement> records) {
  std::set<std::string_view> ids;
  for (const Measurement& record : records) ids.insert(record.id);
  // A wrapper in a PID namespace of its own cannot see that the script's wrapper encloses it.
  const auto script = std::ranges::find_if(records, [](const Measurement& record) {
    return record.is_whole_script && record.parent_id.empty() && !record.rank;
  });
  const auto is_in_script = [&](const Measurement& record) {
    return script != records.end() && !record.is_whole_script && !record.rank && !record.by_agent &&
           record.host == script->host && record.start > script->start &&
           record.end() < script->end();
  };
  Records selected;
  for (const Measurement& record : records) {
    if ((!ids.contains(record.parent_id) || record.parent_id == record.id) && !is_in_script(record))
      selected.push_back(&record);
  }
  if (selected.empty()) selected.push_back(&records.front());
  std::ranges::stable_sort(selected, {}, &Measurement::start);
  return selected;
}

// Adds a boundary at the start and end of each command or launch, so that sequential commands never
// share an interval.
std::set<Seconds> compute_interval_ends(const Records& records, const Measurement& total) {
  std::set<Seconds> ends;
  for (size_t i = 1; i <= Timeline::kDefaultCapacity; ++i) {
    ends.insert(total.elapsed * (static_cast<double>(i) / Timeline::kDefaultCapacity));
  }
  std::map<std::string_view, std::pair<Seconds, Seconds>> launches;
  for (const Measurement* record : records) {
    const Seconds offset = record->start - total.start;
    const std::string& launch =
        record->rank && record->rank->count > 1 ? record->rank->launch_id : record->id;
    Seconds& end = launches.try_emplace(launch, offset, offset).first->second.second;
    end = std::max(end, offset + record->elapsed);
  }
  for (const auto& [launch, interval] : launches) ends.insert({interval.first, interval.second});
  return ends;
}

// The records that overlap the current interval, by host and then by sharing group.
using ActiveRecords = std::map<std::string_view, std::map<std::string_view, Records>>;

// Removes the records that ended by `time`, and adds their cumulative counters to `ended`.
void remove_ended_records(ActiveRecords& active, Instant origin, Seconds time,
                          TimelinePoint& ended) {
  const auto has_ended = [&](const Measurement* record) {
    const auto points = record->timeline.points();
    if (!points.empty() && points.back().time > time - Seconds(record->start - origin))
      return false;
    accumulate_point(ended, get_usage_during(*record, origin, time, Seconds::max()), false);
    return true;
  };
  for (auto& groups : active | std::views::values) {
    for (Records& group : groups | std::views::values) std::erase_if(group, has_ended);
    std::erase_if(groups, [](const auto& group) { return group.second.empty(); });
  }
  std::erase_if(active, [](const auto& host) { return host.second.empty(); });
}

// `records` are in order of start.
std::vector<HostPeak> sum_timelines(const Records& records, Measurement& total) {
  std::map<std::string_view, Bytes> host_peaks;
  for (const Measurement* record : records) host_peaks.try_emplace(record->host);
  ActiveRecords active;
  TimelinePoint ended;
  auto next = records.begin();
  Seconds from{};
  for (const Seconds to : compute_interval_ends(records, total)) {
    for (; next != records.end() && (*next)->start - total.start < to; ++next)
      active[(*next)->host][get_sharing_group(**next)].push_back(*next);
    remove_ended_records(active, total.start, from, ended);
    TimelinePoint job_point = ended;
    job_point.time = to;
    for (const auto& [host, groups] : active) {
      TimelinePoint host_point;
      for (const Records& group : groups | std::views::values) {
        TimelinePoint part;
        for (const Measurement* record : group)
          accumulate_point(part, get_usage_during(*record, total.start, from, to), true);
        accumulate_point(host_point, part, false);
      }
      host_peaks[host] = std::max(host_peaks[host], host_point.usage.required());
      accumulate_point(job_point, host_point, false);
    }
    total.timeline.add_point(job_point);
    total.maximums = merge_maximums(total.maximums, job_point.usage);
    total.peak.lower_bound = std::max(total.peak.lower_bound, job_point.min_required);
    if (job_point.usage.required() > total.peak.value) {
      total.peak.value = job_point.usage.required();
      total.peak.time = to;
      total.peak.usage = job_point.usage;
    }
    from = to;
  }
  std::vector<HostPeak> hosts;
  hosts.reserve(host_peaks.size());
  for (const auto& [host, peak] : host_peaks) hosts.push_back({std::string(host), peak});
  return hosts;
}

void sum_peak_details(const Records& records, Measurement& total) {
  const Seconds tolerance = total.elapsed / Timeline::kDefaultCapacity;
  for (const Measurement* record : records) {
    const Seconds peak_time = total.peak.time - Seconds(record->start - total.start);
    total.peak.lower_bound = std::max(total.peak.lower_bound, record->peak.lower_bound);
    if (peak_time <= Seconds() || peak_time > record->elapsed + tolerance) continue;
    total.peak.upper_bound += record->peak.upper_bound - record->peak.value;
    // A script's own peak may be long before that of the tasks which it launches.
    const TimelinePoint point =
        get_usage_during(*record, total.start, total.peak.time - tolerance, total.peak.time);
    if (point.usage.required() < record->peak.value / 2) continue;
    total.peak.process_count += record->peak.process_count;
    total.peak.basis = std::max(total.peak.basis, record->peak.basis);
    total.programs.append_range(record->programs);
  }
  total.peak.upper_bound += total.peak.value;
  total.programs = select_largest_programs(std::move(total.programs));
}

// The record that names the job: the script's, else the first.
const Measurement& select_leading_record(const Records& records) {
  const auto script = std::ranges::find_if(records, &Measurement::is_whole_script);
  return script == records.end() ? *records.front() : **script;
}

// The worst record determines the job's state: a memory kill, then no exit code, then a failure.
const Measurement& select_worst_record(const Records& records) {
  return **std::ranges::max_element(records, {}, [](const Measurement* record) {
    return std::tuple(record->get_state() == State::out_of_memory, !record->exit_code,
                      record->exit_code != 0, record->end());
  });
}

void accumulate_totals(const Measurement& record, Measurement& total) {
  const auto add_optional = [](std::optional<Bytes>& sum, std::optional<Bytes> part) {
    if (part) sum = sum.value_or(Bytes()) + *part;
  };
  total.elapsed = std::max<Seconds>(total.elapsed, record.start - total.start + record.elapsed);
  total.cpu_time += record.cpu_time;
  add_optional(total.bytes_read, record.bytes_read);
  add_optional(total.bytes_written, record.bytes_written);
  total.max_process_count = std::max(total.max_process_count, record.max_process_count);
  total.host_oom_kills = std::max(total.host_oom_kills, record.host_oom_kills);
  total.actions.append_range(record.actions);
}

// The total time during which at least one of `records` was running.
Seconds compute_covered_time(std::span<const Measurement> records) {
  Seconds covered{};
  Instant covered_until;
  for (const Measurement* record : select_outermost(records)) {
    covered += std::max<Seconds>(record->end() - std::max(record->start, covered_until), Seconds());
    covered_until = std::max(covered_until, record->end());
  }
  return covered;
}

bool misses_part_of_job(std::span<const Measurement> records, const Measurement& total,
                        const JobAttempt& job) {
  if (!job.elapsed || explains_reported_peak(total, job)) return false;
  const bool is_covered_by_agent = std::ranges::any_of(records, [](const Measurement& record) {
    return record.by_agent && record.coverage == Coverage::complete;
  });
  const Seconds unmeasured_time = *job.elapsed - compute_covered_time(records);
  return !is_covered_by_agent && unmeasured_time > std::max(*job.elapsed / 10, Seconds(10));
}

AggregatedMeasurement sum_measurements(std::span<const Measurement> records) {
  const Records parts = select_outermost(records);
  const Measurement& first = *parts.front();
  if (parts.size() == 1) {
    AggregatedMeasurement single{first, {{first.host, first.peak.value}}};
    set_total_coverage(single.total, parts, records);
    return single;
  }

  const Measurement& worst = select_worst_record(parts);
  const Measurement& leader = select_leading_record(parts);
  Measurement total{.id = leader.id,
                    .name = leader.name,
                    .user = leader.user,
                    .host = leader.host,
                    .job = leader.job,
                    .site_enforced = first.site_enforced,
                    .input_size = first.input_size,
                    .problem_size = first.problem_size,
                    .start = first.start,
                    .is_whole_script = leader.is_whole_script,
                    .address_space_limit = worst.address_space_limit,
                    .exit_code = worst.exit_code,
                    .signal = worst.signal,
                    .signals_received = worst.signals_received,
                    .wrapper_limit = worst.wrapper_limit,
                    .exceeded_wrapper_limit = worst.exceeded_wrapper_limit,
                    .cgroup = worst.cgroup,
                    .host_memory = worst.host_memory,
                    .by_agent = first.by_agent};
  set_total_coverage(total, parts, records);
  total.has_explicit_name =
      leader.has_explicit_name &&
      (leader.is_whole_script || std::ranges::all_of(parts, [&](const Measurement* record) {
         return record->name == leader.name;
       }));
  for (const Measurement* record : parts) accumulate_totals(*record, total);
  std::vector<HostPeak> hosts = sum_timelines(parts, total);
  sum_peak_details(parts, total);
  merge_stages(parts, total);
  total.gpu = aggregate_gpu_measurements(parts);
  total.max_process_count = std::max(total.max_process_count, total.peak.process_count);
  return {std::move(total), std::move(hosts)};
}

}  // namespace

AggregatedMeasurement aggregate_measurements(std::span<const Measurement> records) {
  const auto agent_count = std::ranges::count(records, true, &Measurement::by_agent);
  if (agent_count == 0) return sum_measurements(records);
  std::vector<Measurement> sorted(records.begin(), records.end());
  const auto wrappers = std::ranges::stable_partition(sorted, &Measurement::by_agent);
  AggregatedMeasurement agent_total =
      sum_measurements(merge_across_restarts(std::span(sorted).first(agent_count)));
  return wrappers.empty()
             ? agent_total
             : merge_agent_and_wrapper(std::move(agent_total), sum_measurements(wrappers));
}

std::optional<Bytes> get_max_node_peak(const AggregatedMeasurement& measured) {
  if (measured.total.coverage != Coverage::complete || measured.hosts.empty()) return std::nullopt;
  return std::ranges::max(measured.hosts, {}, &HostPeak::peak).peak;
}

std::optional<Bytes> compute_summed_peak(const MemoryUsage& maximums,
                                         std::optional<EnforcedMetric> enforced) {
  if (enforced.value_or(EnforcedMetric::rss_sum) == EnforcedMetric::rss_sum)
    return maximums.rss_sum;
  // The job's shell and the wrapper are outside the measurement, but inside the site's sum.
  if (enforced == EnforcedMetric::address_space) return maximums.address_space + kMiB * 32;
  return std::nullopt;
}

std::optional<Bytes> compute_enforced_peak(const Measurement& measurement,
                                           std::optional<EnforcedMetric> enforced) {
  const auto& cgroup = measurement.cgroup;
  if (cgroup && enforced.value_or(EnforcedMetric::cgroup_charge) == EnforcedMetric::cgroup_charge) {
    // The charge includes page cache, but the kernel reclaims that before an OOM kill.
    return std::max(cgroup->peak_required, measurement.peak.value) + cgroup->peak_kernel;
  }
  if (enforced == EnforcedMetric::charge_with_cache) {
    return std::max(cgroup ? cgroup->peak_charge : Bytes(),
                    measurement.peak.value + measurement.maximums.cache);
  }
  return compute_summed_peak(measurement.maximums, enforced);
}

bool explains_reported_peak(const Measurement& total, const JobAttempt& job) {
  const Bytes counted =
      job.reported_kind == PeakKind::address_space
          ? total.maximums.address_space
          : std::max(total.maximums.rss_sum, total.peak.value + total.maximums.cache);
  // The scheduler's value also includes the job's shell and other overhead.
  return job.reported_peak && counted + kMiB * 32 >= *job.reported_peak * 0.8;
}

JobAttempt make_job_attempt(const Measurement& measurement) {
  JobAttempt job{
      .id = measurement.id,
      .name = measurement.name,
      .user = measurement.user,
      .hosts = measurement.host,
      .start = floor<std::chrono::seconds>(measurement.start),
      .elapsed = measurement.elapsed,
      .cpu_time = measurement.cpu_time,
      .measured_peak = measurement.peak.value,
      .coverage = measurement.coverage,
      .enforced = measurement.job ? measurement.job->enforced : measurement.site_enforced,
      .input_size = measurement.input_size,
      .state = measurement.get_state(),
      .exit_code = measurement.exit_code};
  job.enforced_peak = compute_enforced_peak(measurement, job.enforced);
  if (measurement.has_ended()) job.end = ceil<std::chrono::seconds>(measurement.end());
  if (const auto& context = measurement.job) {
    job.scheduler = context->scheduler;
    job.cluster = context->cluster;
    job.id = context->id;
    job.account = context->account;
    job.queue = context->queue;
    job.cores.allocation = context->cores;
    job.nodes = context->nodes;
    job.gpus.allocation = context->gpus;
    job.memory.original_request = context->original_request;
    job.memory.request = context->request;
    if (context->host_limit) job.memory.limit = *context->host_limit * job.nodes.value_or(1);
    if (!job.input_size) job.input_size = context->input_size;
  } else {
    job.memory.limit = measurement.wrapper_limit;
  }
  job.measured_gpu_usage = summarize_gpu_measurement(measurement, job.gpus.allocation);
  return job;
}

JobAttempt make_launch_attempt(const Measurement& measurement) {
  JobAttempt job = make_job_attempt(measurement);
  if (std::string group = get_group_key(measurement); !group.empty()) job.id = std::move(group);
  return job;
}

AggregatedMeasurement attach_measurements(JobAttempt& job, std::span<const Measurement> records) {
  AggregatedMeasurement measured = aggregate_measurements(records);
  Measurement& total = measured.total;
  if (total.coverage == Coverage::complete && misses_part_of_job(records, total, job)) {
    total.coverage = Coverage::partial;
  }
  // A measured command may be only a part of its job, so its times and state are not the job's.
  JobAttempt command = make_job_attempt(total);
  command.start = command.end = std::nullopt;
  command.elapsed = command.cpu_time = std::nullopt;
  command.state.reset();
  command.exit_code.reset();
  if (const auto gpu_count = job.gpus.get_reserved()) {
    command.gpus = {};
    command.measured_gpu_usage = summarize_gpu_measurement(total, gpu_count);
  }
  for_each_measured_field([](FieldInfo, auto& field) { field.reset(); }, job);
  merge_missing_fields(job, std::move(command));
  if (total.has_explicit_name) job.name = total.name;
  return measured;
}

void attach_measurements(LoadedAttempt& attempt, std::span<const Measurement> records) {
  attempt.measured =
      std::make_shared<AggregatedMeasurement>(attach_measurements(attempt.job, records));
}

LoadedAttempt make_loaded_attempt(AggregatedMeasurement measured) {
  return {{.job = make_job_attempt(measured.total), .origin = {.format = kMeasurementFormat}},
          std::make_shared<AggregatedMeasurement>(std::move(measured))};
}

}  // namespace jobfit
