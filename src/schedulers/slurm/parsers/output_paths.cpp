#include "schedulers/slurm/parsers/output_paths.hpp"

#include <ranges>

#include "base/string_scanning.hpp"
#include "base/subprocess.hpp"
#include "model/host_names.hpp"

namespace jobfit::slurm {
namespace {

// The controller takes one job for each query, and keeps a job for only minutes after its end.
constexpr size_t kMaxControllerQueryCount = 4;
constexpr Seconds kQueryTimeout{10};

std::string get_symbol_value(char symbol, const JobRecord& record) {
  const JobAttempt& job = record.job;
  const std::string_view number = get_leading_digits(job.id);
  switch (symbol) {
    case 'j':
    case 'J':
      return std::string(coalesce_values(record.evidence.raw_id, number));
    case 'A':
      return std::string(number);
    case 'a':
      return std::string(coalesce_values(get_text_after(job.id, "_"), "4294967294"));
    case 'x':
      return job.name;
    case 'u':
      return job.user;
    case 'N': {
      const auto hosts = expand_hosts(job.hosts);
      return hosts.empty() ? "" : hosts.front();
    }
    case 'n':
    case 't':
      return "0";
    case 's':
      return "batch";
    default:
      return {symbol};
  }
}

std::string expand_pattern(std::string_view pattern, const JobRecord& record) {
  constexpr size_t kMaxWidth = 10;
  std::string path(consume_until(pattern, '%'));
  while (!pattern.empty()) {
    const std::string_view digits = get_leading_digits(pattern);
    if (digits.size() == pattern.size()) break;
    const std::string value = get_symbol_value(pattern[digits.size()], record);
    const size_t width = std::min(parse_number<size_t>(digits).value_or(0), kMaxWidth);
    if (starts_with_digit(value) && value.size() < width) path.append(width - value.size(), '0');
    pattern.remove_prefix(digits.size() + 1);
    (path += value) += consume_until(pattern, '%');
  }
  return path;
}

bool lacks_paths(const JobRecord* record) { return record->evidence.output_path.empty(); }

// `records` are of one cluster. Returns false if sacct failed, as it does for a field that it does
// not have.
bool query_accounting(std::span<JobRecord* const> records, const char* fields) {
  const std::vector ids(
      std::from_range,
      records | std::views::transform([](const JobRecord* record) { return record->job.id; }));
  std::vector<std::string> command{"sacct", "--parsable2", "--allocations", "--format",
                                   fields,  "--jobs",      join(ids, ",")};
  if (const std::string& cluster = records.front()->job.cluster; !cluster.empty())
    command.push_back("--clusters=" + cluster);
  const auto output = capture_output({.arguments = command, .timeout = kQueryTimeout});
  if (!output) return false;
  std::string_view text = *output;
  const auto header = split(consume_until(text, '\n'), '|');
  while (!text.empty()) {
    const auto cells = split(consume_until(text, '\n'), '|');
    const auto get_cell = [&](std::string_view name) {
      const size_t index = std::ranges::find(header, name) - header.begin();
      return cells.size() == header.size() && index < cells.size() ? cells[index] : "";
    };
    for (JobRecord* record : records) {
      if (record->job.id == get_cell("JobID"))
        set_output_paths(*record, get_cell("WorkDir"), get_cell("StdOut"), get_cell("StdErr"));
    }
  }
  return true;
}

void query_controller(JobRecord& record) {
  const auto output = capture_output(
      {.arguments = {"scontrol", "show", "job", record.job.id}, .timeout = kQueryTimeout});
  if (!output) return;
  // The local controller may have another job with the ID of a job of another cluster.
  const std::string_view name = get_text_between(*output, " JobName=", "\n");
  if (!name.empty() && !name.starts_with(record.job.name)) return;
  // A path may have spaces, and is followed by the end of its line or by the next key.
  const auto get_path = [&](std::string_view key) {
    std::string_view value = get_text_between(*output, key, "\n");
    if (const size_t next_key = value.rfind(' ', value.find('=')); value.contains('='))
      value = value.substr(0, next_key);
    return trim(value);
  };
  set_output_paths(record, get_path(" WorkDir="), get_path(" StdOut="), get_path(" StdErr="));
}

}  // namespace

void set_output_paths(JobRecord& record, std::string_view working_directory,
                      std::string_view output_pattern, std::string_view error_pattern) {
  Evidence& evidence = record.evidence;
  if (!working_directory.empty()) evidence.working_directory = working_directory;
  evidence.output_path = expand_pattern(output_pattern, record);
  evidence.error_path = expand_pattern(error_pattern, record);
}

void query_output_paths(std::span<JobRecord* const> records) {
  std::vector pending(std::from_range, records | std::views::filter(lacks_paths));
  const auto get_cluster = [](const JobRecord* record) -> std::string_view {
    return record->job.cluster;
  };
  std::ranges::stable_sort(pending, {}, get_cluster);
  for (auto first = pending.begin(); first != pending.end();) {
    const auto batch = std::ranges::equal_range(pending, get_cluster(*first), {}, get_cluster);
    if (!query_accounting(batch, "JobID,WorkDir,StdOut,StdErr"))
      query_accounting(batch, "JobID,WorkDir");
    first = batch.end();
  }
  std::erase_if(pending, std::not_fn(lacks_paths));
  if (pending.size() > kMaxControllerQueryCount) return;
  for (JobRecord* record : pending) query_controller(*record);
}

}  // namespace jobfit::slurm
