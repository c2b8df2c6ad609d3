// The file of `nextflow run -with-trace`. Values are human-readable ("1.2 GB", "1m 5s"), or bytes
// and milliseconds with `trace.raw`.

#include "base/string_scanning.hpp"
#include "formats/table_rows.hpp"
#include "formats/traces/parsers.hpp"

namespace jobfit::traces {
namespace {

// task_id restarts from 1 in every run. The hash is unique, and is the same in a resumed run.
// clang-format off
enum class Field {
  id, process, name, status, exit, queue, host, cores, time_limit, memory,
  submit, start, complete, duration, realtime, cpu_percent, peak,
};
constexpr auto kFieldNames = std::to_array<std::string_view>({
    "hash task_id native_id", "process", "name", "status", "exit", "queue", "hostname", "cpus",
    "time", "memory", "submit", "start", "complete", "duration", "realtime", "%cpu", "peak_rss rss",
});
// clang-format on

bool matches_format(const Lookahead& lookahead) {
  if (!lookahead.may_be_header()) return false;
  if (!contains_ignoring_case(lookahead.line, "rss") &&
      !contains_ignoring_case(lookahead.line, "task_id")) {
    return false;
  }
  using enum Field;
  const auto mask = find_header_fields(lookahead.line, kFieldNames);
  return (mask & make_field_mask(id)) != 0 && (mask & make_field_mask(process, name)) != 0 &&
         (mask & make_field_mask(status, duration, realtime)) != 0;
}

// "1d 2h 3m 4s", "6.1s", "300ms", or a count of milliseconds.
std::optional<Seconds> parse_unit_duration(std::string_view text) {
  constexpr auto kUnits = std::to_array<std::pair<std::string_view, double>>(
      {{"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}, {"", 1e-3}});
  Seconds total{};
  for (std::string_view part : split_words(text)) {
    const auto* unit =
        std::ranges::find_if(kUnits, [&](auto entry) { return consume_suffix(part, entry.first); });
    const auto number = parse_number<double>(part);
    if (!(number >= 0 && number < 1e13)) return std::nullopt;
    total += Seconds(*number * unit->second);
  }
  return total;
}

std::optional<Seconds> parse_duration_cell(std::string_view text, ParseContext& context) {
  if (is_placeholder(text)) return std::nullopt;
  const auto value = parse_unit_duration(text);
  if (!value) context.report_error(fmt("'{:.40}' is not a duration such as 1m 5s", text));
  return value;
}

std::optional<State> parse_state(std::string_view status) {
  constexpr auto kStates = std::to_array<std::pair<std::string_view, State>>({
      {"completed", State::completed},
      {"cached", State::completed},
      {"failed", State::failed},
      {"aborted", State::cancelled},
      {"running", State::running},
      {"submitted", State::pending},
      {"new", State::pending},
  });
  for (const auto& [name, state] : kStates) {
    if (equal_ignoring_case(name, status)) return state;
  }
  return std::nullopt;
}

// The default columns have no start or end, only the submit time and two durations to the same end.
void parse_times(const TableRows& row, ParseContext& context, JobAttempt& job) {
  using enum Field;
  const auto round_seconds = [](Seconds value) { return round<std::chrono::seconds>(value); };
  const auto run_time = parse_duration_cell(row[realtime], context);
  job.submit = context.parse_timestamp(row[submit]);
  context.set_times(job, context.parse_date_time(row[start]),
                    context.parse_date_time(row[complete]));
  job.elapsed = coalesce_values(job.elapsed, run_time);
  if (const auto turnaround = parse_duration_cell(row[duration], context); !job.end && job.submit) {
    if (turnaround) job.end = *job.submit + round_seconds(*turnaround);
  }
  if (!job.start && job.end && job.elapsed) job.start = *job.end - round_seconds(*job.elapsed);
  job.wall_time.limit = parse_duration_cell(row[time_limit], context);

  std::string_view percent = row[cpu_percent];
  consume_suffix(percent, "%");
  if (const auto percent_value = context.parse_double(percent); percent_value >= 0 && run_time) {
    job.cpu_time = *run_time * (*percent_value / 100);
  }
}

// `rchar` is not used as the input size, because it is known only after the task has ended.
JobAttempt parse_job(const TableRows& row, ParseContext& context) {
  using enum Field;
  const auto get_text = [&](Field field) { return is_placeholder(row[field]) ? "" : row[field]; };
  JobAttempt job{.id = std::string(row[id]),
                 .name = std::string(
                     coalesce_values(get_text(process), get_text_before(get_text(name), " ("))),
                 .queue = std::string(get_text(queue)),
                 .hosts = std::string(get_text(host))};
  parse_times(row, context, job);
  job.cores.allocation = job.cores.request = context.parse_count(row[cores]);
  job.nodes = 1;
  job.memory.request = context.parse_size(row[memory], kByte);
  job.reported_peak = context.parse_size(row[peak], kByte);
  job.reported_kind = PeakKind::rss_sum;
  job.state = parse_state(row[status]);
  job.exit_code = context.parse_integer(row[exit]);
  return job;
}

void parse_input(ParseContext& context) {
  for (TableRows row(context, kFieldNames); row.read_row();) {
    if (is_placeholder(row[Field::id])) {
      context.report_error("the row has no hash or task_id");
    } else {
      context.emit({.job = parse_job(row, context),
                    .evidence = {.workflow_manager = WorkflowManager::nextflow},
                    .origin = context.origin()});
    }
  }
}

}  // namespace

const Parser kNextflow{"Nextflow trace", matches_format, parse_input};

}  // namespace jobfit::traces
