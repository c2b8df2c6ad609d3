// sacct --json, and slurmrestd. From Slurm 23.02, numbers and states are wrapped in containers.

#include "base/string_scanning.hpp"
#include "formats/host_list.hpp"
#include "formats/json_records.hpp"
#include "schedulers/slurm/parsers/parsers.hpp"
#include "schedulers/slurm/parsers/resize.hpp"
#include "schedulers/slurm/parsers/steps.hpp"
#include "schedulers/slurm/parsers/values.hpp"

namespace jobfit::slurm {
namespace {

// Returns nullopt for Slurm's "none" and "unlimited" sentinels.
std::optional<std::int64_t> get_number(JsonResult value) {
  if (value.is_object()) {
    const auto has_flag = [&](const char* flag) {
      return value[flag].is_bool() && value[flag].get_bool().value_unsafe();
    };
    if (!has_flag("set") || has_flag("infinite")) return std::nullopt;
    value = value["number"];
  }
  std::int64_t result = 0;
  if (value.get(result) != simdjson::SUCCESS || result < 0 || (result | 1) == 0xFFFFFFFF)
    return std::nullopt;
  return result;
}

std::optional<int> to_count(std::optional<std::int64_t> value) {
  return value > 0 ? std::optional(clamp_count(*value)) : std::nullopt;
}

std::optional<Bytes> to_size(std::optional<std::int64_t> value, Bytes unit) {
  return value > 0 ? std::optional(unit * *value) : std::nullopt;
}

std::optional<Timestamp> get_timestamp(JsonResult value) {
  const auto seconds = get_number(value);
  if (seconds <= 0 || seconds > 100'000'000'000) return std::nullopt;
  return Timestamp(std::chrono::seconds(*seconds));
}

std::string_view get_text(JsonResult value) {
  std::string_view result;
  return (value.is_array() ? value.at(0) : value).get(result) == simdjson::SUCCESS ? result : "";
}

template <class Callback>
void for_each_item(JsonResult list, Callback on_item) {
  simdjson::dom::array items;
  if (list.get(items) != simdjson::SUCCESS) return;
  for (const JsonValue item : items) on_item(item);
}

// `list` is an array of trackable resources (TRES).
std::optional<std::int64_t> get_tres_count(JsonResult list, std::string_view type) {
  std::optional<std::int64_t> result;
  for_each_item(list, [&](JsonValue item) {
    if (get_text(item["type"]) == type) result = get_number(item["count"]);
  });
  return result;
}

void for_each_generic_resource(JsonResult list, const auto& on_resource) {
  for_each_item(list, [&](JsonValue item) {
    if (get_text(item["type"]) != "gres") return;
    if (const auto count = get_number(item["count"])) on_resource(get_text(item["name"]), *count);
  });
}

GpuCounter count_gpus(JsonResult list) {
  GpuCounter counter;
  for_each_generic_resource(
      list, [&](std::string_view name, std::int64_t count) { counter.add_resource(name, count); });
  return counter;
}

std::optional<StepGpuUsage> parse_gpu_usage(JsonResult list) {
  std::optional<Bytes> memory;
  std::optional<int> percent;
  for_each_generic_resource(list, [&](std::string_view name, std::int64_t count) {
    if (name == "gpumem") memory = Bytes(count);
    if (name == "gpuutil") percent = clamp_count(count);
  });
  return memory.transform([&](Bytes size) { return StepGpuUsage{size, percent}; });
}

Seconds get_cpu_time(JsonResult time) {
  return Seconds(static_cast<double>(get_number(time["total"]["seconds"]).value_or(0)) +
                 static_cast<double>(get_number(time["total"]["microseconds"]).value_or(0)) / 1e6);
}

// Slurm reports a step's usage under "requested".
Step parse_step(JsonValue step) {
  const JsonResult usage = step["tres"]["requested"];
  const auto state = parse_state(get_text(step["state"]));
  const std::string_view name = get_text(step["step"]["name"]);
  const bool is_script = name == "batch" || name == "interactive";
  return {.kind = name == "extern" ? Step::Kind::external
                                   : (is_script ? Step::Kind::script : Step::Kind::numbered),
          .state = state,
          .cancelled_by_root =
              state == State::cancelled && get_text(step["kill_request_user"]) == "root",
          .tasks = to_count(get_number(step["tasks"]["count"])),
          .nodes = to_count(get_number(step["nodes"]["count"])),
          .start = get_timestamp(step["time"]["start"]),
          .end = get_timestamp(step["time"]["end"]),
          .max_task_peak = to_size(get_tres_count(usage["max"], "mem"), kByte),
          .total_peak = to_size(get_tres_count(usage["total"], "mem"), kByte),
          .address_space = to_size(get_tres_count(usage["total"], "vmem"), kByte),
          .gpu = parse_gpu_usage(usage["total"])};
}

void parse_identity(JsonValue object, JobRecord& record) {
  JobAttempt& job = record.job;
  job.name = get_text(object["name"]);
  job.user = get_text(object["user"]);
  job.group = get_text(object["group"]);
  job.account = get_text(object["account"]);
  job.queue = get_text(object["partition"]);
  job.cluster = get_text(object["cluster"]);
  if (const auto hosts = get_text(object["nodes"]); !hosts.starts_with("None")) job.hosts = hosts;
  const auto array_id = get_number(object["array"]["job_id"]);
  const auto task_id = get_number(object["array"]["task_id"]);
  if (array_id > 0 && task_id)
    record.evidence.raw_id = std::exchange(job.id, fmt("{}_{}", *array_id, *task_id));
  const auto leader_id = get_number(object["het"]["job_id"]);
  const auto component = get_number(object["het"]["job_offset"]);
  if (leader_id > 0 && component)
    record.evidence.raw_id = std::exchange(job.id, fmt("{}+{}", *leader_id, *component));
}

void parse_termination(JsonValue object, JobRecord& record, ParseContext& context) {
  // The list has a base state and then flags. A resized job's base state is meaningless.
  std::string_view state = get_text(object["state"]["current"]);
  for_each_item(object["state"]["current"], [&](JsonValue flag) {
    if (std::string_view name; flag.get(name) == simdjson::SUCCESS && name == "RESIZING")
      state = name;
  });
  set_accounting_state(record, state, context);
  if (record.job.state == State::cancelled)
    record.evidence.cancelled_by = get_text(object["kill_request_user"]);
  const JsonResult exit = object["exit_code"];
  const auto signal =
      coalesce_values(get_number(exit["signal"]["id"]), get_number(exit["signal"]["signal_id"]));
  const int status = clamp_count(get_number(exit["return_code"]).value_or(0));
  set_exit_status(record, status > 255 ? status >> 8 : status, clamp_count(signal.value_or(0)));
}

void parse_resources(JsonValue object, JobAttempt& job) {
  const JsonResult allocated = object["tres"]["allocated"];
  const JsonResult requested = object["tres"]["requested"];
  job.cores.allocation = to_count(get_tres_count(allocated, "cpu"));
  job.cores.request = to_count(get_tres_count(requested, "cpu"));
  job.nodes = coalesce_values(to_count(get_tres_count(allocated, "node")),
                              to_count(get_tres_count(requested, "node")));
  job.memory.limit = job.memory.allocation = to_size(get_tres_count(allocated, "mem"), kMiB);
  job.memory.request = to_size(get_tres_count(requested, "mem"), kMiB);
  clear_placeholder_name(job);
  if (!job.memory.request) job.memory.request = job.memory.limit;
}

void parse_record(JsonValue object, ParseContext& context, ResizeMerger& merger) {
  JobRecord record{.job = {.scheduler = Scheduler::slurm}, .origin = context.origin()};
  JobAttempt& job = record.job;
  const auto id = get_number(object["job_id"]);
  const JsonResult time = object["time"];
  ++record.origin.line;
  if (!id || !time.is_object()) {
    context.report_error("the record has no valid job_id or time member", record.origin.line);
    return;
  }
  job.id = std::to_string(*id);
  parse_identity(object, record);
  parse_termination(object, record, context);
  parse_resources(object, job);
  set_gpu_resources(record, count_gpus(object["tres"]["requested"]),
                    count_gpus(object["tres"]["allocated"]));
  // Where MaxMemPerCPU raised the CPU count, it also replaced the owner's size per CPU.
  const auto size_per_cpu = to_size(get_number(object["required"]["memory_per_cpu"]), kMiB);
  const auto required_cpus = to_count(get_number(object["required"]["CPUs"]));
  const bool was_raised = job.cores.request && required_cpus > job.cores.request;
  if (size_per_cpu && !was_raised) set_memory_per_cpu(record, *size_per_cpu);
  job.submit = get_timestamp(time["submission"]);
  job.start = get_timestamp(time["start"]);
  job.end = get_timestamp(time["end"]);
  if (const auto elapsed = get_number(time["elapsed"]))
    job.elapsed = Seconds(clamp_count(*elapsed));
  if (const auto minutes = to_count(get_number(time["limit"])))
    job.wall_time.limit = Seconds(60.0 * *minutes);
  Seconds cpu{};
  StepAggregator steps;
  for_each_item(object["steps"], [&](JsonValue step) {
    steps.add(record, parse_step(step));
    add_step_allocation(record, to_size(get_tres_count(step["tres"]["allocated"], "mem"), kMiB));
    cpu += get_cpu_time(step["time"]);
  });
  steps.finish(record);
  cpu = std::max(cpu, get_cpu_time(time));
  if (cpu > Seconds() && job.state != State::running) job.cpu_time = cpu;
  merger.add_record(std::move(record));
}

void parse_records(ParseContext& context) {
  ResizeMerger merger(context);
  for_each_json_record(context, "jobs", [&](std::string_view, JsonValue object) {
    parse_record(object, context, merger);
  });
  merger.finish();
}

}  // namespace

const Parser kSacctJson{"sacct --json",
                        [](const Lookahead& lookahead) {
                          return starts_json_object_with(lookahead, "jobs") &&
                                 (lookahead.contains_nearby("Slurm", 8192) ||
                                  lookahead.contains_nearby("\"allocation_nodes\"", 8192));
                        },
                        parse_records};

}  // namespace jobfit::slurm
