// A table with a row for each job, sizes in bytes and times in seconds. See docs/traces.md.

#include "base/string_scanning.hpp"
#include "formats/table_rows.hpp"
#include "formats/traces/parsers.hpp"

namespace jobfit::traces {
namespace {

// clang-format off
enum class Field {
  id, name, user, group, account, queue, submit, start, end, cores, nodes,
  input, request, peak, time_limit, elapsed, cpu, state,
};
constexpr auto kFieldNames = std::to_array<std::string_view>({
    "job_id", "name", "user", "group", "account", "queue", "submit", "start", "end", "cores",
    "nodes", "input_bytes", "requested_bytes", "peak_bytes", "requested_seconds",
    "elapsed_seconds", "cpu_seconds", "state",
});
// clang-format on

bool matches_format(const Lookahead& lookahead) {
  if (!lookahead.may_be_header()) return false;
  constexpr auto kRequired = make_field_mask(Field::id, Field::peak);
  return contains_ignoring_case(lookahead.line, "peak_bytes") &&
         (find_header_fields(lookahead.line, kFieldNames) & kRequired) == kRequired;
}

// A trace may count seconds from any epoch, so 0 is a valid time.
std::optional<ParsedTime> parse_time_cell(std::string_view text, ParseContext& context) {
  const auto seconds = parse_number<double>(text);
  const bool is_numeric = seconds >= 0 && seconds < 1e11;
  if (!is_numeric) return context.parse_date_time(text);
  const std::chrono::seconds truncated(static_cast<std::int64_t>(*seconds));
  return ParsedTime{std::chrono::local_seconds(truncated), std::chrono::seconds(0)};
}

// Spreadsheets write large numbers as 1.5E+09.
std::optional<Bytes> parse_size_cell(std::string_view text, ParseContext& context) {
  const auto count = parse_number<double>(text);
  return count > 0 ? Bytes::from_double(*count) : context.parse_size(text, kByte);
}

std::optional<State> parse_state_cell(std::string_view text, ParseContext& context) {
  if (const auto state = parse_enum_name<State>(to_upper(text))) return state;
  if (!is_placeholder(text))
    context.report_error(fmt("'{:.40}' is not a state such as FAILED", text));
  return std::nullopt;
}

// Spreadsheets use semicolons where the decimal mark is a comma.
std::string get_number_text(const TableRows& row, Field field) {
  std::string text(row[field]);
  if (row.separator() == ';') std::ranges::replace(text, ',', '.');
  return text;
}

JobAttempt parse_job(const TableRows& row, ParseContext& context) {
  using enum Field;
  JobAttempt job{.id = std::string(row[id]),
                 .name = std::string(row[name]),
                 .user = std::string(row[user]),
                 .group = std::string(row[group]),
                 .account = std::string(row[account]),
                 .queue = std::string(row[queue])};
  if (const auto time = parse_time_cell(get_number_text(row, submit), context)) {
    job.submit = context.settings().zone.to_timestamp(*time);
  }
  job.elapsed = context.parse_duration(get_number_text(row, elapsed));
  context.set_times(job, parse_time_cell(get_number_text(row, start), context),
                    parse_time_cell(get_number_text(row, end), context));
  job.wall_time.limit = context.parse_duration(get_number_text(row, time_limit));
  job.cpu_time = context.parse_duration(get_number_text(row, cpu));
  job.cores.allocation = job.cores.request = context.parse_count(get_number_text(row, cores));
  job.nodes = context.parse_count(get_number_text(row, nodes));
  job.input_size = parse_size_cell(get_number_text(row, input), context);
  job.memory.request = parse_size_cell(get_number_text(row, request), context);
  job.reported_peak = parse_size_cell(get_number_text(row, peak), context);
  job.state = parse_state_cell(row[state], context);
  return job;
}

void parse_input(ParseContext& context) {
  for (TableRows row(context, kFieldNames); row.read_row();) {
    if (row[Field::id].empty()) {
      context.report_error("the row has no job_id");
    } else {
      context.emit({.job = parse_job(row, context), .origin = context.origin()});
    }
  }
}

}  // namespace

const Parser kCsv{"trace CSV", matches_format, parse_input};

}  // namespace jobfit::traces
