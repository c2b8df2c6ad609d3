#include "schedulers/pbs/parsers/attributes.hpp"

#include "base/string_scanning.hpp"
#include "formats/host_list.hpp"
#include "schedulers/pbs/task_options.hpp"
#include "schedulers/pbs/termination.hpp"

namespace jobfit::pbs {
namespace {

using enum Attributes::Key;

struct KeyName {
  std::string_view name;
  Attributes::Key key;
};

// clang-format off
constexpr auto kGeneralKeys = std::to_array<KeyName>({
    {"user", user}, {"group", group}, {"account", account}, {"project", project},
    {"jobname", name}, {"queue", queue}, {"ctime", submit}, {"start", start}, {"end", end},
    {"exec_host", exec_host}, {"Exit_status", exit_status}, {"total_execution_slots", slots},
    {"Job_Name", name}, {"Job_Owner", user}, {"egroup", group}, {"Account_Name", account},
    {"server", server}, {"job_state", state}, {"exit_status", exit_status}, {"comment", comment},
    {"start_time", start}, {"stime", start}, {"comp_time", end}, {"obittime", end},
    {"Error_Path", error_path}, {"Output_Path", output_path}, {"Join_Path", join_path},
    {"req_information.total_memory.0", task_memory}, {"req_information.total_swap.0", task_swap},
    {"L_Request", task_options}, {"exec_gpus", exec_gpus},
});
constexpr auto kRequestKeys = std::to_array<KeyName>({
    {"mem", memory}, {"pmem", process_memory}, {"vmem", virtual_memory},
    {"pvmem", process_virtual_memory}, {"ncpus", cpus}, {"procs", processors}, {"nodes", node_spec},
    {"nodect", node_count}, {"select", select}, {"walltime", time_limit},
    {"cpu", cpus}, {"node", node_count}, {"ngpus", gpus}, {"gpus", gpus},
});
constexpr auto kUsageKeys = std::to_array<KeyName>({
    {"mem", used_memory}, {"vmem", used_virtual_memory}, {"cput", used_cpu_time},
    {"walltime", used_time},
});
// clang-format on

// Unrolled, so that each comparison is with a constant: logs have dozens of attributes per job.
template <const auto& KeyNames>
Attributes::Key find_key(std::string_view text) {
  Attributes::Key key = last;
  [&]<size_t... Index>(std::index_sequence<Index...>) {
    static_cast<void>(((text == KeyNames[Index].name && (key = KeyNames[Index].key, true)) || ...));
  }(std::make_index_sequence<KeyNames.size()>());
  return key;
}

// `cores` is the text after a host's "/": "3", "0-19", "0-3,8" or "0*16".
int count_slots(std::string_view cores) {
  if (cores.contains('*')) return parse_number<int>(get_text_after(cores, "*")).value_or(1);
  std::int64_t count = 0;
  do {
    std::string_view range = consume_until(cores, ',');
    const auto first_core = parse_number<std::uint16_t>(consume_until(range, '-'));
    const auto last_core = parse_number<std::uint16_t>(range);
    count += first_core && last_core > first_core ? *last_core - *first_core + 1 : 1;
  } while (!cores.empty());
  return clamp_count(count);
}

struct ChunkTotals {
  int nodes = 0;
  int cores = 0;
  Bytes memory;
};

// `chunk` is "2:ncpus=4:mem=8gb", with other keys in place of ncpus and mem.
void add_chunk(ChunkTotals& totals, std::string_view chunk, std::string_view cores_key,
               std::string_view memory_key, ParseContext& context) {
  const std::int64_t multiplier =
      clamp_count(parse_number<int>(get_text_before(chunk, ":")).value_or(1));
  const int cores = parse_number<int>(find_list_value(chunk, cores_key, ':')).value_or(1);
  totals.nodes = clamp_count(totals.nodes + multiplier);
  totals.cores = clamp_count(totals.cores + multiplier * cores);
  const Bytes size =
      context.parse_size(find_list_value(chunk, memory_key, ':'), kByte).value_or(Bytes());
  totals.memory = std::min(totals.memory + size * multiplier, kTiB * 1e6);
}

// "2:ppn=4:avx+n7:ppn=2", or "2:ncpus=4:mem=8gb". `cores_key` is ppn or ncpus.
ChunkTotals sum_chunks(std::string_view specification, std::string_view cores_key,
                       ParseContext& context) {
  ChunkTotals totals;
  while (!specification.empty())
    add_chunk(totals, consume_until(specification, '+'), cores_key, "mem", context);
  return totals;
}

void parse_placement(const Attributes& attributes, JobAttempt& job, ParseContext& context) {
  HostList hosts;
  for (std::string_view list = attributes[exec_host]; !list.empty();) {
    std::string_view entry = consume_until(list, '+');
    const std::string_view host = consume_until(entry, '/');
    hosts.add_host(host, count_slots(entry));
  }
  hosts.move_to(job);
  // Torque's ncpus is 1 regardless of ppn, whereas PBS Pro's is the job's total.
  std::optional<int>& requested_cores = job.cores.request;
  requested_cores =
      std::max(context.parse_count(attributes[cpus]), context.parse_count(attributes[slots]));
  if (!job.nodes || requested_cores <= 1) {
    const bool has_select = !attributes[select].empty();
    const ChunkTotals totals = sum_chunks(has_select ? attributes[select] : attributes[node_spec],
                                          has_select ? "ncpus" : "ppn", context);
    if (totals.cores > 0) update_maximum(requested_cores, std::optional(totals.cores));
    update_maximum(requested_cores, context.parse_count(attributes[processors]));
    if (!job.nodes)
      job.nodes = totals.nodes > 0 ? totals.nodes : context.parse_count(attributes[node_count]);
  }
  update_maximum(job.cores.allocation, requested_cores);
}

// A task of Torque's -L counts as a chunk.
ChunkTotals sum_tasks(std::string_view options, ParseContext& context) {
  ChunkTotals totals;
  for (const std::string_view value : split_task_options(options))
    add_chunk(totals, get_text_after(value, "="), "lprocs", "memory", context);
  return totals;
}

std::string get_request_form(const Attributes& attributes) {
  if (!attributes[task_options].empty()) return format_task_options(attributes[task_options]);
  const bool lacks_resident_request =
      attributes[memory].empty() && attributes[process_memory].empty();
  if (!attributes[select].empty() &&
      (!lacks_resident_request || attributes[virtual_memory].empty() ||
       attributes[select].contains(":mem="))) {
    return std::string("select=").append(attributes[select]);
  }
  for (const auto& [resource, key] : std::span(kRequestKeys).first(4)) {
    if (!attributes[key].empty()) return std::string(resource);
  }
  return {};
}

void parse_memory(const Attributes& attributes, JobRecord& record, ParseContext& context) {
  JobAttempt& job = record.job;
  const auto get_total = [&](Attributes::Key per_job, Attributes::Key per_process) {
    if (const auto size = context.parse_size(attributes[per_job], kByte)) return size;
    return context.parse_size(attributes[per_process], kByte).transform([&](Bytes size) {
      return size * job.cores.allocation.value_or(1);
    });
  };
  job.memory.request = get_total(memory, process_memory);
  if (!job.memory.request && attributes[select].contains("mem=")) {
    if (const Bytes sum = sum_chunks(attributes[select], "ncpus", context).memory; sum > Bytes())
      job.memory.request = sum;
  }
  Evidence& evidence = record.evidence;
  if (const ChunkTotals tasks = sum_tasks(attributes[task_options], context); tasks.nodes > 0) {
    evidence.task_count = tasks.nodes;
    if (tasks.memory > Bytes()) job.memory.request = tasks.memory;
  }
  if (!job.memory.request) job.memory.request = context.parse_size(attributes[task_memory], kByte);
  evidence.address_space_limit = coalesce_values(get_total(virtual_memory, process_virtual_memory),
                                                 context.parse_size(attributes[task_swap], kByte));
  if (!job.memory.request)
    job.memory.request = job.memory.limit =
        evidence.address_space_limit;  // Some sites schedule by it.
  evidence.request_form = get_request_form(attributes);
  job.reported_peak = context.parse_size(attributes[used_memory]);
  evidence.address_space = context.parse_size(attributes[used_virtual_memory]);
}

// `chunk` is "2:ncpus=4:ngpus=1", with "gpus" in Torque.
std::int64_t count_chunk_gpus(std::string_view chunk) {
  const auto count = parse_number<std::uint16_t>(
      coalesce_values(find_list_value(chunk, "ngpus", ':'), find_list_value(chunk, "gpus", ':')));
  return std::int64_t{count.value_or(0)} *
         parse_number<std::uint16_t>(get_text_before(chunk, ":")).value_or(1);
}

// Torque lists each allocated GPU in exec_gpus, as in "n1-gpu/0+n1-gpu/1".
void parse_gpus(const Attributes& attributes, JobAttempt& job) {
  if (const std::string_view list = attributes[exec_gpus]; !list.empty())
    job.gpus.allocation = clamp_count(std::ranges::count(list, '+') + 1);
  std::int64_t count = 0;
  const std::string_view chunks = coalesce_values(attributes[select], attributes[node_spec]);
  if (chunks.contains("gpus=")) {
    for (const std::string_view chunk : split(chunks, '+')) count += count_chunk_gpus(chunk);
  } else if (attributes[task_options].contains("gpus=")) {
    for (const std::string_view task : split_task_options(attributes[task_options]))
      count += count_chunk_gpus(get_text_after(task, "="));
  }
  if (!attributes[gpus].empty())
    count = std::max<std::int64_t>(count, parse_number<int>(attributes[gpus]).value_or(0));
  if (count > 0) job.gpus.request = clamp_count(count);
}

}  // namespace

void Attributes::set(Key key, std::string_view value) {
  if (key == last) return;
  std::string_view& slot = values_[std::to_underlying(key)];
  if (slot.empty()) slot = value;
}

void Attributes::set_requested(std::string_view resource, std::string_view value) {
  const Key key = find_key<kRequestKeys>(resource);
  is_pro_ |= key == select;
  set(key, value);
}

void Attributes::set_used(std::string_view resource, std::string_view value) {
  is_pro_ |= resource == "cpupercent";
  set(find_key<kUsageKeys>(resource), value);
}

void Attributes::set(std::string_view attribute, std::string_view value) {
  if (consume_prefix(attribute, "Resource_List.")) {
    set_requested(attribute, value);
  } else if (consume_prefix(attribute, "resources_used.")) {
    set_used(attribute, value);
  } else {
    is_pro_ |= attribute == "exec_vnode";
    set(find_key<kGeneralKeys>(attribute), value);
  }
}

JobRecord Attributes::make_record(std::string_view id, Origin origin, ParseContext& context) const {
  const Attributes& attributes = *this;
  JobRecord record{.origin = std::move(origin)};
  JobAttempt& job = record.job;
  job.scheduler = is_pro_ ? Scheduler::pbs_pro : Scheduler::torque;
  job.id = id;
  job.name = attributes[name];
  job.user = attributes[user].substr(0, attributes[user].find('@'));
  job.group = attributes[group];
  job.account =
      coalesce_values(attributes[account],
                      attributes[project] == "_pbs_project_default" ? "" : attributes[project]);
  job.queue = attributes[queue];
  job.submit = context.parse_timestamp(attributes[submit]);
  job.elapsed = context.parse_duration(attributes[used_time]);
  job.cpu_time = context.parse_duration(attributes[used_cpu_time]);
  job.wall_time.limit = context.parse_duration(attributes[time_limit]);
  context.set_times(job, context.parse_date_time(attributes[start]),
                    context.parse_date_time(attributes[end]));
  record.evidence.output_path = get_text_after(attributes[output_path], ":");
  record.evidence.error_path =
      get_text_after(attributes[attributes[join_path] == "oe" ? output_path : error_path], ":");
  parse_placement(attributes, job, context);
  parse_memory(attributes, record, context);
  parse_gpus(attributes, job);
  set_termination(record, {.state_code = attributes[state],
                           .status = context.parse_integer(attributes[exit_status]),
                           .comment = attributes[comment],
                           .deleted_by = get_text_before(attributes[deleted_by], "@")});
  return record;
}

void emit_job(JobRecord&& record, ParseContext& context, bool is_partial) {
  if (record.job.id.contains("[]")) return;
  if (is_partial) {
    context.emit_partial(std::move(record));
  } else {
    context.emit(std::move(record));
  }
}

}  // namespace jobfit::pbs
