#include "schedulers/gridengine/parsers/usage.hpp"

#include "base/string_scanning.hpp"
#include "formats/host_list.hpp"
#include "schedulers/gridengine/size.hpp"

namespace jobfit::gridengine {
namespace {

using enum Field;

constexpr size_t kMaxPendingJobs = 10'000;
constexpr size_t kMaxHostsPerJob = 4096;

// The resources that define the request, by priority, if gridengine.memory_resource is not set.
constexpr auto kMemoryResources = std::to_array<std::string_view>(
    {"h_vmem", "m_mem_free", "mem_free", "h_rss", "h_data", "s_vmem", "virtual_free", "mem_req",
     "mfree", "tmem", "rmem", "mem", "mf", "vf", "memory", "ram_free", "mem_requested",
     "mem_per_core"});

std::string_view clear_if_none(std::string_view text) { return text == "NONE" ? "" : text; }

// Calls `on_resource` for each hard resource in `options`: qsub options, or a bare resource list.
void for_each_resource(std::string_view options, const auto& on_resource) {
  bool is_list = !options.starts_with('-');
  for (bool is_soft = false; !options.empty();) {
    std::string_view word = consume_until(options, ' ');
    if (word == "-soft" || word == "-hard") is_soft = word == "-soft";
    while (!is_soft && is_list && !word.empty()) {
      std::string_view value = consume_until(word, ',');
      const std::string_view resource = consume_until(value, '=');
      on_resource(resource, value);
    }
    is_list = word == "-l";
  }
}

std::optional<ParsedTime> parse_time_field(std::string_view text, ParseContext& context) {
  if (text.size() > 2 && text[2] == '/') {
    if (const auto time = parse_month_first_time(text)) return time;
  }
  return context.parse_date_time(text);
}

std::string_view strip_seconds_suffix(std::string_view seconds) {
  consume_suffix(seconds, "s");
  return seconds;
}

// Failure 37 means any limit, so usage is compared with each. Univa has a code per limit.
std::optional<LimitKind> infer_exceeded_limit(int failure_code, const UsageFields& usage,
                                              const JobRecord& record) {
  const JobAttempt& job = record.job;
  const Evidence& evidence = record.evidence;
  if (failure_code >= 44 && failure_code <= 47) {
    using enum LimitKind;
    return std::array{wall_time, cpu_time, address_space, memory}[failure_code - 44];
  }
  if (usage[failed].contains("memory limit")) return LimitKind::memory;
  if (failure_code != 37 && failure_code != 100) return std::nullopt;
  if (job.wall_time.limit && job.elapsed >= *job.wall_time.limit - Seconds(1))
    return LimitKind::wall_time;
  if (evidence.address_space_limit && evidence.address_space >= evidence.address_space_limit) {
    return LimitKind::address_space;
  }
  std::optional<Seconds> cpu_limit;
  for_each_resource(usage[category], [&](std::string_view resource, std::string_view value) {
    if (resource == "h_cpu") cpu_limit = parse_duration(value);
  });
  if (cpu_limit && job.cpu_time >= *cpu_limit * job.cores.allocation.value_or(1))
    return LimitKind::cpu_time;
  return std::nullopt;
}

void set_termination(JobRecord& record, const UsageFields& usage, ParseContext& context) {
  JobAttempt& job = record.job;
  Evidence& evidence = record.evidence;
  const int failure_code = context.parse_integer(get_leading_digits(usage[failed])).value_or(0);
  job.exit_code = context.parse_integer(get_first_word(usage[exit_status]));
  if (failure_code == 0 && !job.exit_code) return;
  job.state = failure_code == 0 && job.exit_code == 0 ? State::completed : State::failed;
  if (failure_code != 0) {
    const std::string_view description = trim(get_text_after(usage[failed], ":"));
    evidence.reason = description.empty() ? fmt("failed {}", failure_code)
                                          : fmt("failed {}: {}", failure_code, description);
  }
  evidence.killed_for = infer_exceeded_limit(failure_code, usage, record);
  if (evidence.killed_for) {
    job.state =
        evidence.killed_for <= LimitKind::address_space ? State::out_of_memory : State::timeout;
  } else if (job.state == State::failed && !clear_if_none(usage[deleted_by]).empty()) {
    job.state = State::cancelled;
    evidence.cancelled_by = get_text_before(usage[deleted_by], "@");
  }
}

void set_memory(JobRecord& record, const UsageFields& usage, ParseContext& context) {
  JobAttempt& job = record.job;
  Evidence& evidence = record.evidence;
  context.parse_into(job.reported_peak, usage[max_rss], kByte);
  context.parse_into(evidence.address_space, usage[max_vmem], kByte);
  // ru_maxrss is in KB, but a qacct that adds units treats it as bytes.
  context.parse_into(evidence.largest_process, usage[process_rss], kByte);
  if (evidence.largest_process) evidence.largest_process = *evidence.largest_process * 1024;
  if (job.reported_peak) return;
  job.reported_kind = PeakKind::address_space;
  job.reported_peak = evidence.address_space;
}

void add_hosts(JobRecord& record, std::vector<HostUsage> other_hosts) {
  JobAttempt& job = record.job;
  HostList hosts;
  hosts.add_host(job.hosts, 0);
  record.evidence.hosts = {{job.hosts, job.reported_peak, job.cpu_time}};
  for (HostUsage& host_usage : other_hosts) {
    hosts.add_host(host_usage.host, 0);
    if (host_usage.memory)
      job.reported_peak =
          std::min(job.reported_peak.value_or(Bytes()) + *host_usage.memory, kTiB * 1e6);
    if (host_usage.cpu_time) job.cpu_time = job.cpu_time.value_or(Seconds()) + *host_usage.cpu_time;
    record.evidence.hosts.push_back(std::move(host_usage));
  }
  hosts.move_to(job);
  for (const HostUsage& host_usage : record.evidence.hosts)
    update_maximum(record.evidence.max_per_node, host_usage.memory);
}

}  // namespace

std::optional<Field> find_field(std::string_view text) {
  for (size_t i = 0; i < kFieldNames.size() && !text.empty(); ++i) {
    if (text == kFieldNames[i][0] || text == kFieldNames[i][1]) return static_cast<Field>(i);
  }
  return std::nullopt;
}

void set_resources(JobRecord& record, std::string_view options, ParseContext& context) {
  JobAttempt& job = record.job;
  const auto configured = context.settings().config.get<std::string>("gridengine.memory_resource");
  size_t best_rank = kMemoryResources.size() + 1;
  for_each_resource(options, [&](std::string_view resource, std::string_view value) {
    if (resource == "h_rt") context.parse_into(job.wall_time.limit, value);
    // Each site names this resource, and usually counts it per job.
    if (resource.contains("gpu") && contains_word(resource, "gpu gpus ngpus gpu_card nvidia_gpu") &&
        parse_number<std::uint16_t>(value) > 0) {
      job.gpus.request = parse_number<std::uint16_t>(value);
    }
    const size_t rank = resource == configured ? 0
                                               : std::ranges::find(kMemoryResources, resource) -
                                                     kMemoryResources.begin() + 1;
    const auto size = rank <= kMemoryResources.size() ? parse_size(value, kByte) : std::nullopt;
    if (size <= Bytes()) return;
    const Bytes total = *size * job.cores.allocation.value_or(1);
    if (resource == "h_vmem" || (resource == "s_vmem" && !job.memory.limit)) {
      job.memory.limit = record.evidence.address_space_limit = total;
    }
    if (rank < best_rank) {
      job.memory.request = total;
      record.evidence.request_form = resource;
    }
    best_rank = std::min(best_rank, rank);
  });
}

void UsageAggregator::add(const UsageFields& usage, Origin origin) {
  JobRecord record{.job = {.scheduler = Scheduler::gridengine}, .origin = std::move(origin)};
  JobAttempt& job = record.job;
  if (!parse_number<std::uint64_t>(usage[number])) {
    context_.report_error("the record has no job number", record.origin.line);
    return;
  }
  job.id = usage[number];
  if (parse_number<int>(usage[task]) > 0) (job.id += '.') += usage[task];
  job.name = usage[name];
  job.user = usage[owner];
  job.group = usage[group];
  job.account = clear_if_none(usage[project]);
  job.queue = usage[queue];
  job.hosts = usage[host];
  context_.parse_into(job.cores.allocation, usage[slots]);
  job.cores.request = job.cores.allocation;
  if (job.cores.allocation == 1) job.nodes = 1;
  if (const auto time = parse_time_field(usage[submit], context_))
    job.submit = context_.settings().zone.to_timestamp(*time);
  context_.parse_into(job.elapsed, strip_seconds_suffix(usage[wall_time]));
  context_.parse_into(job.cpu_time, strip_seconds_suffix(usage[cpu_time]));
  context_.set_times(job, parse_time_field(usage[start], context_),
                     parse_time_field(usage[end], context_));
  set_memory(record, usage, context_);
  if (!clear_if_none(usage[pe_task]).empty()) {
    add_parallel_task(record);
    return;
  }
  if (auto other_hosts = parallel_tasks_.extract(job.id))
    add_hosts(record, std::move(other_hosts.mapped()));
  set_resources(record, usage[category], context_);
  set_termination(record, usage, context_);
  context_.emit(std::move(record));
}

// Tasks on one host usually run sequentially, one per mpirun, so the host's peak is their maximum.
void UsageAggregator::add_parallel_task(const JobRecord& task_record) {
  if (parallel_tasks_.size() >= kMaxPendingJobs) parallel_tasks_.erase(parallel_tasks_.begin());
  std::vector<HostUsage>& hosts = parallel_tasks_[task_record.job.id];
  auto host_usage = std::ranges::find(hosts, task_record.job.hosts, &HostUsage::host);
  if (host_usage == hosts.end() && hosts.size() >= kMaxHostsPerJob) return;
  if (host_usage == hosts.end()) host_usage = hosts.insert(host_usage, {task_record.job.hosts});
  update_maximum(host_usage->memory, task_record.job.reported_peak);
  if (task_record.job.cpu_time)
    host_usage->cpu_time = host_usage->cpu_time.value_or(Seconds()) + *task_record.job.cpu_time;
}

}  // namespace jobfit::gridengine
