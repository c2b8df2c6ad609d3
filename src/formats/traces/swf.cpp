// The Standard Workload Format of the Parallel Workloads Archive: comments start with ";", and each
// job has 18 numeric fields, where -1 is unknown.

#include "base/string_scanning.hpp"
#include "formats/parse_context.hpp"
#include "formats/traces/parsers.hpp"

namespace jobfit::traces {
namespace {

// CPU time and memory are averages for one processor, the latter in KiB.
// clang-format off
enum class Field {
  id, submit, wait, elapsed, cores, cpu, memory, requested_cores, time_limit, requested_memory,
  status, user, group, program, queue, partition, preceding_job, think_time,
};
// clang-format on

class SwfRecord {
 public:
  static std::optional<SwfRecord> parse(std::string_view line) {
    SwfRecord record;
    for (double& value : record.values_) {
      const auto number = parse_number<double>(consume_word(line));
      if (!number || !(std::abs(*number) < 1e12)) return std::nullopt;
      value = *number;
    }
    return trim(line).empty() ? std::optional(record) : std::nullopt;
  }

  std::optional<double> operator[](Field field) const {
    const double value = values_[std::to_underlying(field)];
    return value >= 0 ? std::optional(value) : std::nullopt;
  }

  // The archive replaced every name with a number.
  std::string format_label(Field field, std::string_view prefix) const {
    const auto number = (*this)[field];
    return number ? fmt("{}{}", prefix, static_cast<std::int64_t>(*number)) : std::string();
  }

  std::optional<int> get_count(Field field) const {
    const auto number = (*this)[field];
    return number >= 1 && number < 1e9 ? std::optional(static_cast<int>(*number)) : std::nullopt;
  }

  std::optional<Bytes> get_total_bytes(Field field, std::optional<int> cores) const {
    const auto per_core = (*this)[field];
    return per_core > 0 && cores ? std::optional(kKiB * (*per_core * *cores)) : std::nullopt;
  }

 private:
  std::array<double, std::to_underlying(Field::think_time) + 1> values_{};
};

Timestamp add_seconds(Timestamp time, double seconds) {
  return time + round<std::chrono::seconds>(Seconds(seconds));
}

JobAttempt make_job(const SwfRecord& record, Timestamp log_start) {
  using enum Field;
  JobAttempt job{.id = record.format_label(id, ""),
                 .name = record.format_label(program, "x"),
                 .user = record.format_label(user, "u"),
                 .group = record.format_label(group, "g"),
                 .queue = record.format_label(queue, "q")};
  if (record[elapsed]) job.elapsed = Seconds(*record[elapsed]);
  if (record[submit]) job.submit = add_seconds(log_start, *record[submit]);
  if (job.submit && job.elapsed) {
    job.start = add_seconds(*job.submit, record[wait].value_or(0));
    job.end = add_seconds(*job.start, job.elapsed->count());
  }
  if (record[time_limit] > 0) job.wall_time.limit = Seconds(*record[time_limit]);
  job.cores.allocation =
      coalesce_values(record.get_count(cores), record.get_count(requested_cores));
  job.cores.request = record.get_count(requested_cores);
  if (record[cpu] && job.cores.allocation)
    job.cpu_time = Seconds(*record[cpu] * *job.cores.allocation);
  job.reported_peak = record.get_total_bytes(memory, job.cores.allocation);
  job.memory.request = record.get_total_bytes(requested_memory, job.cores.allocation);
  if (record[status] == 0) job.state = State::failed;
  if (record[status] == 1) job.state = State::completed;
  if (record[status] == 5) job.state = State::cancelled;
  return job;
}

// The value of a header comment such as "; UnixStartTime: 1007061086".
std::optional<std::string_view> find_header_value(std::string_view line, std::string_view key) {
  if (!consume_prefix(line, ";") || !equal_ignoring_case(trim(consume_until(line, ':')), key))
    return {};
  return trim(line);
}

bool matches_format(const Lookahead& lookahead) {
  const std::string_view line = trim(lookahead.line);
  if (starts_with_digit(line)) return SwfRecord::parse(line).has_value();
  return find_header_value(line, "Computer") || find_header_value(line, "UnixStartTime") ||
         find_header_value(line, "MaxJobs");
}

void parse_input(ParseContext& context) {
  InputBuffer& input = context.input();
  Timestamp log_start;
  std::optional<double> last_id;
  while (const auto next = input.peek_line()) {
    const std::string_view line = trim(*next);
    const bool is_comment = line.empty() || line.starts_with(';');
    const auto record = is_comment ? std::nullopt : SwfRecord::parse(line);
    if (const auto start = find_header_value(line, "UnixStartTime")) {
      log_start = add_seconds({}, parse_number<std::uint32_t>(*start).value_or(0));
    }
    if (!is_comment && !record && context.is_at_format_start()) return;
    input.read_line();
    if (is_comment) continue;
    if (!record || !(*record)[Field::id]) {
      context.report_error("expected 18 numeric fields, starting with a job ID");
      continue;
    }
    // Statuses 2 to 4 mark the partial records of a swapped-out job, which follow its summary
    // record. Some logs put exit codes in that field, so the job ID must also repeat.
    const auto status = (*record)[Field::status];
    const bool is_repeated_id =
        std::exchange(last_id, (*record)[Field::id]) == (*record)[Field::id];
    if (is_repeated_id && status >= 2 && status <= 4) continue;
    context.emit({.job = make_job(*record, log_start), .origin = context.origin()});
  }
}

}  // namespace

const Parser kSwf{"SWF", matches_format, parse_input};

}  // namespace jobfit::traces
