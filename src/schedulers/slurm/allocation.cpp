#include "base/string_scanning.hpp"
#include "base/subprocess.hpp"
#include "base/text.hpp"
#include "schedulers/slurm/backend.hpp"

namespace jobfit::slurm {
namespace {

// The name and the comment may contain "|", so a unit separator ends the fields after the name.
constexpr const char* kFields =
    "JobID:|,JobArrayID:|,UserID:|,NumNodes:|,NumCPUs:|,EndTime:|,tres-alloc:|,Partition:|,"
    "Account:|,Cluster:|,Name:|,QOS:\x1f,Comment:\x1f";

std::optional<Bytes> parse_size_field(std::string_view item, std::string_view key) {
  if (!item.starts_with(key)) return std::nullopt;
  const auto size = parse_bytes(item.substr(key.size()), kMiB);
  return size && *size > Bytes() ? std::optional(*size) : std::nullopt;
}

Allocation parse_allocation(std::string_view line) {
  const auto consume_field = [&] {
    const std::string_view field = trim(consume_until(line, '|'));
    return std::string(field == "(null)" || field == "N/A" ? "" : field);
  };
  JobContext job{.scheduler = Scheduler::slurm, .id = consume_field()};
  const std::string user = consume_field();
  job.nodes = parse_number<int>(consume_field());
  job.cores = parse_number<int>(consume_field());
  if (const auto end_time = parse_number<std::uint32_t>(consume_field()))
    job.deadline = Timestamp(std::chrono::seconds(*end_time));
  const std::string resources = consume_field();
  for (const std::string_view item : split(resources, ',')) {
    if (const auto size = parse_size_field(item, "mem=")) job.request = size;
  }
  job.gpus = parse_count(find_list_value(resources, "gres/gpu"));
  if (job.nodes <= 1) job.host_gpus = job.gpus;
  job.queue = consume_field();
  job.account = consume_field();
  job.cluster = consume_field();
  const std::string_view name_and_qos = consume_until(line, '\x1f');
  const size_t name_size = name_and_qos.rfind('|');
  job.name = name_and_qos.substr(0, name_size);
  const std::string_view qos = trim(name_and_qos.substr(name_size + 1));
  job.host_request = job.request;
  job.host_cores = job.cores;
  return {.user = user,
          .job = job,
          .comment = std::string(line.substr(0, line.rfind('\x1f'))),
          .qos = std::string(qos == "(null)" ? "" : qos)};
}

int count_cpu_ids(std::string_view ranges) {
  int count = 0;
  for (std::string_view range : split(ranges, ',')) {
    const int first = parse_number<std::uint16_t>(consume_until(range, '-')).value_or(0);
    count += parse_number<std::uint16_t>(range).value_or(first) - first + 1;
  }
  return count;
}

// Parses lines such as "Nodes=n[1-2] CPU_IDs=0-3 Mem=4096". If hosts differ, the largest allocation
// is used for all, so the error can never cause a kill.
void set_host_resources(std::string_view details, JobContext& job) {
  std::optional<Bytes> memory;
  std::optional<int> cores;
  for (const std::string_view line : split(details, '\n')) {
    const auto fields = split_words(line);
    if (fields.size() < 3 || !fields[0].starts_with("Nodes=") || !fields[1].starts_with("CPU_IDs="))
      continue;
    cores = std::max(cores.value_or(0), count_cpu_ids(fields[1].substr(fields[1].find('=') + 1)));
    memory = std::max(memory, parse_size_field(fields[2], "Mem="));
  }
  if (memory) job.host_request = std::min(memory, job.request);
  if (cores) job.host_cores = std::min(cores, job.cores);
}

}  // namespace

Result<Allocation> query_allocation(const std::string& raw_id, Seconds timeout) {
  const auto output = capture_output(
      {.arguments = {"squeue", "--noheader", "--states=all", "--jobs", raw_id, "--Format", kFields},
       .environment = {"SLURM_TIME_FORMAT=%s"},
       .timeout = timeout});
  if (!output) return propagate_error(output);
  // An array's ID lists all its elements, one of which has that number as its raw ID.
  for (std::string_view line : split(*output, '\n')) {
    if (trim(consume_until(line, '|')) != raw_id) continue;
    Allocation allocation = parse_allocation(line);
    if (allocation.job.nodes <= 1) return allocation;
    const auto details = capture_output(
        {.arguments = {"scontrol", "--details", "show", "job", raw_id}, .timeout = timeout});
    if (!details) return propagate_error(details);
    set_host_resources(*details, allocation.job);
    return allocation;
  }
  return make_error("squeue returned no record for job {}", raw_id);
}

}  // namespace jobfit::slurm
