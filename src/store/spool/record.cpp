#include "store/spool/record.hpp"

#include "model/gpu_summary.hpp"
#include "model/stage_list.hpp"
#include "store/spool/record_json.hpp"

namespace jobfit {
namespace {

// Each for_each_field overload lists a type's members once, for both writing and reading.

void for_each_field(auto& visit, MemoryUsage& use) {
  visit("anonymous_bytes", use.anonymous);
  visit("shared_bytes", use.shared);
  visit("swap_bytes", use.swap);
  visit("cache_bytes", use.cache);
  visit("rss_sum_bytes", use.rss_sum);
  visit("address_space_bytes", use.address_space);
}

void for_each_field(auto& visit, JobContext& context) {
  visit("scheduler", context.scheduler);
  visit("cluster", context.cluster);
  visit("id", context.id);
  visit("name", context.name);
  visit("queue", context.queue);
  visit("account", context.account);
  visit("step", context.step);
  visit("cores", context.cores);
  visit("host_cores", context.host_cores);
  visit("nodes", context.nodes);
  visit("requested_bytes", context.request);
  visit("host_requested_bytes", context.host_request);
  visit("host_limit_bytes", context.host_limit);
  visit("enforced", context.enforced);
  visit("original_requested_bytes", context.original_request);
  visit("input_bytes", context.input_size);
  visit("deadline", context.deadline);
  visit("gpus", context.gpus);
  visit("host_gpus", context.host_gpus);
}

void for_each_field(auto& visit, Rank& rank) {
  visit("index", rank.index);
  visit("count", rank.count);
  visit("launch", rank.launch_id);
}

void for_each_field(auto& visit, ProgramMemoryUsage& program) {
  visit("name", program.name);
  visit("processes", program.process_count);
  visit("needed_bytes", program.required);
}

void for_each_field(auto& visit, RankPeak& rank) {
  visit("index", rank.index);
  visit("peak_bytes", rank.peak);
}

void for_each_field(auto& visit, RankSummary& ranks) {
  visit("count", ranks.count);
  visit("largest_index", ranks.largest.index);
  visit("largest_peak_bytes", ranks.largest.peak);
  visit("median_peak_bytes", ranks.median_peak);
}

void for_each_field(auto& visit, Stage& stage) {
  visit("name", stage.name);
  visit("start_seconds", stage.start);
  visit("end_seconds", stage.end);
  visit("duration_seconds", stage.duration);
  visit("peak_bytes", stage.peak);
  visit("cpu_seconds", stage.cpu_time);
  visit("runs", stage.run_count);
  visit("most_processes", stage.max_process_count);
  visit("ranks", stage.ranks);
  // These are derived, so a reader discards them.
  double cores_in_use = compute_cores_in_use(stage);
  visit("cores_in_use", cores_in_use);
  std::optional<RankSummary> rank_summary = summarize_ranks(stage);
  visit("rank_summary", rank_summary);
}

void for_each_field(auto& visit, MemorySetting& setting) {
  visit("kind", setting.kind);
  visit("program", setting.program);
  visit("size_bytes", setting.size);
  visit("fraction", setting.fraction);
  visit("threads", setting.thread_count);
  visit("peak_bytes", setting.peak);
}

void for_each_field(auto& visit, CgroupStats& cgroup) {
  visit("version", cgroup.version);
  visit("peak_need_bytes", cgroup.peak_required);
  visit("peak_charge_bytes", cgroup.peak_charge);
  visit("peak_kernel_bytes", cgroup.peak_kernel);
  visit("oom_kills", cgroup.oom_kills);
  visit("limit_caused_oom", cgroup.limit_caused_oom);
}

void for_each_field(auto& visit, GuardAction& action) {
  visit("time", action.time);
  visit("cause", action.cause);
  visit("step", action.step);
  visit("enforced", action.enforced);
  visit("evidence", action.evidence);
}

void for_each_field(auto& visit, GpuDeviceUsage& device) {
  visit("uuid", device.uuid);
  visit("name", device.name);
  visit("index", device.index);
  visit("memory_bytes", device.memory);
  visit("peak_bytes", device.peak);
  visit("held_seconds", device.held_time);
  visit("sampled_seconds", device.sampled_time);
  visit("busy_seconds", device.busy_time);
  visit("active_seconds", device.active_time);
  visit("mig", device.is_mig);
  visit("shared", device.is_shared);
  visit("inferred", device.is_inferred);
  visit("preallocated", device.is_preallocated);
  std::optional<double> utilization = compute_device_utilization(device);  // A reader discards it.
  visit("utilization", utilization);
}

void for_each_field(auto& visit, GpuMeasurement& gpu) {
  visit("devices", gpu.devices);
  visit("complete", gpu.is_complete);
  visit("error", gpu.error);
}

void for_each_field(auto& visit, Measurement& m) {
  visit("id", m.id);
  visit("inside", m.parent_id);
  visit("name", m.name);
  visit("user", m.user);
  visit("host", m.host);
  visit("job", m.job);
  visit("site_enforced", m.site_enforced);
  visit("rank", m.rank);
  visit("input_bytes", m.input_size);
  visit("problem_size", m.problem_size);
  visit("start", m.start);
  visit("elapsed_seconds", m.elapsed);
  visit("coverage", m.coverage);
  visit("coverage_gaps", m.coverage_gaps);
  visit("launches", m.launch_count);
  visit("whole_script", m.is_whole_script);
  visit("explicit_name", m.has_explicit_name);
  visit("address_space_limit_bytes", m.address_space_limit);
  visit("exit_code", m.exit_code);
  visit("signal", m.signal);
  visit("signals_received", m.signals_received);
  visit("own_limit_bytes", m.wrapper_limit);
  visit("own_limit_hit", m.exceeded_wrapper_limit);
  visit("peak_bytes", m.peak.value);
  visit("peak_low_bytes", m.peak.lower_bound);
  visit("peak_high_bytes", m.peak.upper_bound);
  visit("peak_basis", m.peak.basis);
  visit("peak_seconds", m.peak.time);
  visit("processes_at_peak", m.peak.process_count);
  visit("at_peak", m.peak.usage);
  visit("largest", m.maximums);
  visit("holders", m.programs);
  visit("most_processes", m.max_process_count);
  visit("cpu_seconds", m.cpu_time);
  visit("read_bytes", m.bytes_read);
  visit("written_bytes", m.bytes_written);
  visit("cgroup", m.cgroup);
  visit("host_memory_bytes", m.host_memory);
  visit("host_oom_kills", m.host_oom_kills);
  visit("by_agent", m.by_agent);
  visit("user_writable", m.is_user_writable);
  visit("actions", m.actions);
  visit("timeline", m.timeline);
  visit("stages", m.stages);
  visit("settings", m.settings);
  visit("gpu", m.gpu);
}

struct FieldWriter {
  Json json = Json::object();

  void operator()(const char* key, const auto& value) { json[key] = value; }
  void operator()(const char* key, const std::string& text) {
    json[key] = make_nullable_json(text);
  }
};

// A field that is absent keeps its default, so that older records stay readable.
struct FieldReader {
  const Json& json;

  void operator()(const char* key, auto& value) const {
    const auto found = json.find(key);
    if (found != json.end() && !found->is_null()) found->get_to(value);
  }
};

template <class T>
concept HasFields = requires(FieldWriter writer, T value) { for_each_field(writer, value); };

}  // namespace
}  // namespace jobfit

template <jobfit::HasFields T>
struct nlohmann::adl_serializer<T> {
  static void to_json(jobfit::Json& json, T value) {
    jobfit::FieldWriter writer;
    for_each_field(writer, value);
    json = std::move(writer.json);
  }
  static void from_json(const jobfit::Json& json, T& value) {
    jobfit::FieldReader reader{json};
    for_each_field(reader, value);
  }
};

// A row of numbers for each point: named fields would triple the size of a record.
template <>
struct nlohmann::adl_serializer<jobfit::Timeline> {
  static void to_json(jobfit::Json& json, const jobfit::Timeline& timeline) {
    jobfit::Json rows = jobfit::Json::array();
    for (const auto& [time, use, lowest, cpu, bytes_read] : timeline.points()) {
      rows.push_back({time, use.anonymous, use.shared, use.swap, use.cache, use.rss_sum,
                      use.address_space, lowest, cpu, bytes_read});
    }
    json["columns"] = {"seconds",     "anonymous_bytes", "shared_bytes",        "swap_bytes",
                       "cache_bytes", "rss_sum_bytes",   "address_space_bytes", "lowest_bytes",
                       "cpu_seconds", "read_bytes"};
    json["rows"] = std::move(rows);
  }
  static void from_json(const jobfit::Json& json, jobfit::Timeline& timeline) {
    std::vector<jobfit::TimelinePoint> points;
    for (const jobfit::Json& row : json.at("rows")) {
      points.push_back({row.at(0),
                        {row.at(1), row.at(2), row.at(3), row.at(4), row.at(5), row.at(6)},
                        row.at(7),
                        row.at(8),
                        row.size() > 9 ? row.at(9).get<jobfit::Bytes>() : jobfit::Bytes()});
    }
    timeline = jobfit::Timeline::from_points(std::move(points));
  }
};

namespace jobfit {

Json serialize_record(const Measurement& measurement) {
  Json json{{"jobfit_record", kRecordVersion}, {"state", measurement.get_state()}};
  json.update(Json(measurement));
  return json;
}

Json serialize_stages(const Measurement& measurement) { return measurement.stages; }

std::string encode_record(const Measurement& measurement) {
  return serialize_json(serialize_record(measurement), -1);
}

Result<Measurement> decode_record(std::string_view text) {
  try {
    const Json json = Json::parse(text);
    const int version = json.at("jobfit_record");
    if (version > kRecordVersion) {
      return make_error("the record has format {}, and this jobfit reads up to {}: upgrade jobfit",
                        version, kRecordVersion);
    }
    return json.get<Measurement>();
  } catch (const Json::exception& error) {
    return make_error("not a jobfit record: {}", error.what());
  }
}

}  // namespace jobfit
