#include "formats/parse_context.hpp"

#include <cmath>

#include "base/string_scanning.hpp"
#include "formats/parser_set.hpp"
#include "model/job_id.hpp"
#include "model/merge.hpp"

namespace jobfit {
namespace {

constexpr std::int64_t kMaxReportedErrors = 20;
constexpr size_t kMaxPendingCommands = 100;

// Whether two adjacent records in one file may be merged. A kill message may have no job ID.
bool is_same_output(const JobRecord& a, const JobRecord& b) {
  const std::string_view first = strip_server_suffix(a.job.id);
  const std::string_view second = strip_server_suffix(b.job.id);
  if (a.job.start && b.job.start && abs(*a.job.start - *b.job.start) > std::chrono::minutes(1)) {
    return false;
  }
  if (first.empty() || second.empty()) return a.job.scheduler && b.job.scheduler;
  return first == second || first == b.evidence.raw_id || second == a.evidence.raw_id;
}

void merge_command(JobRecord& record, const JobRecord& command) {
  update_maximum(record.evidence.largest_process, command.job.reported_peak);
  if (record.job.reported_peak && record.job.reported_kind != PeakKind::largest_process) return;
  record.job.reported_peak = record.evidence.largest_process;
  record.job.reported_kind = PeakKind::largest_process;
}

}  // namespace

bool is_placeholder(std::string_view text) {
  if (text.empty()) return true;
  if (is_digit(text.front())) return false;
  constexpr auto kPlaceholders = std::to_array<std::string_view>(
      {"-", "-/-", "---", "N/A", "NA", "NaN", "None", "Unknown", "(null)", "null", "undefined",
       "UNLIMITED", "INFINITY", "INVALID", "Partition_Limit", "None assigned"});
  return std::ranges::any_of(kPlaceholders, [&](std::string_view word) {
    return text.size() > 4 && text.ends_with('+')
               ? word.starts_with(text.substr(0, text.size() - 1))
               : equal_ignoring_case(word, text);
  });
}

bool ParseContext::is_at_format_start() const {
  const auto line = input_.peek_line();
  return line && settings_.parsers->find_parser({*line, input_.peek()}) != nullptr;
}

void ParseContext::buffer_record(JobRecord&& record, bool is_complete) {
  is_recognised_ = true;
  if (is_complete && ++section_record_count_ > 2) {  // A log: its records are independent.
    flush_pending();
    send_to_sink(std::move(record), true);
    return;
  }
  // An epilogue may print several tables for one job, of which at most one has the final state.
  const bool is_continuation = section_record_count_ == 1 && !record.job.id.empty() &&
                               record.job.id == pending_.job.id &&
                               !(pending_.job.state && record.job.state);
  const bool is_repeated_format = is_complete && is_pending_complete_ &&
                                  pending_.origin.format == record.origin.format &&
                                  !is_continuation;
  if (has_pending_ && !is_repeated_format && is_same_output(pending_, record)) {
    if (is_complete || !is_pending_complete_)
      std::swap(pending_, record);  // The later record takes precedence.
    merge_missing_fields(pending_, std::move(record));
    is_pending_complete_ |= is_complete;
  } else {
    flush_pending();
    pending_ = std::move(record);
    is_pending_complete_ = is_complete;
    has_pending_ = true;
  }
  for (const JobRecord& command : commands_) merge_command(pending_, command);
  commands_.clear();
}

void ParseContext::flush_pending() {
  if (std::exchange(has_pending_, false)) send_to_sink(std::move(pending_), is_pending_complete_);
}

void ParseContext::send_to_sink(JobRecord&& record, bool is_complete) const {
  // A message may have no job ID, or only an array task's raw ID. The file name may have the ID.
  const std::string_view path_job_id = is_complete ? "" : parse_job_id_from_path(name_);
  if (record.job.id.empty() || (path_job_id.contains('_') && !record.job.id.contains('_'))) {
    if (!path_job_id.empty()) record.evidence.raw_id = std::exchange(record.job.id, path_job_id);
  }
  if (sink_.on_job) sink_.on_job(std::move(record));
}

void ParseContext::emit_command(JobRecord&& record) {
  is_recognised_ = true;
  commands_.push_back(std::move(record));
  if (commands_.size() <= kMaxPendingCommands) return;
  send_to_sink(std::move(commands_.front()), false);
  commands_.erase(commands_.begin());
}

void ParseContext::emit(Node&& node) {
  is_recognised_ = true;
  if (sink_.on_node) sink_.on_node(std::move(node));
}

void ParseContext::emit(OomKill&& kill) {
  is_recognised_ = true;
  if (sink_.on_oom_kill) sink_.on_oom_kill(std::move(kill));
}

void ParseContext::report_error(std::string_view message, std::optional<std::int64_t> line) {
  is_recognised_ = true;
  if (++error_count_ > kMaxReportedErrors || !sink_.on_error) return;
  sink_.on_error(
      fmt("{}:{}: {}: {}", name_, line.value_or(input_.line_number()), format_, message));
}

void ParseContext::report_warning(std::string_view message) {
  if (!sink_.on_warning || std::ranges::contains(warnings_, message)) return;
  sink_.on_warning(warnings_.emplace_back(message));
}

void ParseContext::report_invalid_value(std::string_view text, std::string_view expected) {
  if (is_placeholder(text)) return;
  report_error(text.ends_with('+') ? fmt("'{:.60}' was truncated to the column width", text)
                                   : fmt("'{:.60}' is not {}", text, expected));
}

Bytes ParseContext::parse_raw_size(std::string_view text, Bytes default_unit) {
  if (text == "0") return {};
  // Schedulers print the largest 64-bit integer, in any unit, for an unknown or unlimited size.
  constexpr Bytes kSaturatedSize = Bytes::from_double(std::numeric_limits<double>::infinity());
  if (const auto value = parse_bytes(text, default_unit))
    return *value < kSaturatedSize ? *value : Bytes();
  report_invalid_value(text, "a size such as 512M");
  return {};
}

// Data frames write the integers of a column with missing values as "2.0".
int ParseContext::parse_raw_integer(std::string_view text) {
  if (text.size() == 1 && is_digit(text[0])) return text[0] - '0';
  std::string_view rest = text;
  const int sign = consume_prefix(rest, "-") ? -1 : 1;
  if (const double value = consume_decimal(rest); rest.empty() && value >= 0 && value <= INT_MAX) {
    if (const int truncated = static_cast<int>(value); truncated == value) return sign * truncated;
  }
  report_invalid_value(text, "an integer");
  return INT_MIN;
}

std::optional<double> ParseContext::parse_double(std::string_view text) {
  if (const auto value = parse_number<double>(text); value && std::abs(*value) < 1e18) return value;
  report_invalid_value(text, "a number");
  return std::nullopt;
}

Seconds ParseContext::parse_raw_duration(std::string_view text) {
  if (text.empty()) return Seconds(kNoNumber);
  Seconds value = parse_duration_or_negative(text);
  if (value < Seconds() && std::ranges::count(text, ':') == 3) {  // Moab and Torque put days first.
    std::string with_days(text);
    with_days[text.find(':')] = '-';
    value = parse_duration_or_negative(with_days);
  }
  if (value < Seconds()) report_invalid_value(text, "a duration such as 01:30:00");
  return value;
}

std::optional<ParsedTime> ParseContext::parse_date_time(std::string_view text) {
  auto value = parse_time(text, settings_.reference_time);
  if (!value && text != "0") report_invalid_value(text, "a time such as 2027-01-31T14:05:00");
  return value;
}

std::optional<Timestamp> ParseContext::parse_timestamp(std::string_view text,
                                                       std::optional<Timestamp> hint) {
  return parse_date_time(text).transform(
      [&](const ParsedTime& parsed) { return settings_.zone.to_timestamp(parsed, hint); });
}

void ParseContext::set_times(JobAttempt& job, const std::optional<ParsedTime>& start,
                             const std::optional<ParsedTime>& end) const {
  const TimeZone& zone = settings_.zone;
  if (start) job.start = zone.to_timestamp(*start, job.submit);
  if (end) job.end = zone.to_timestamp(*end);
  if (!start) return;
  if (end && !job.elapsed) {
    if (job.end < job.start) job.end = zone.to_timestamp(*end, *job.start + std::chrono::days(1));
    if (job.end >= job.start) job.elapsed = *job.end - *job.start;
  } else if (end && *job.end - *job.start != *job.elapsed) {
    const auto elapsed = duration_cast<std::chrono::seconds>(*job.elapsed);
    job.end = zone.to_timestamp(*end, *job.start + elapsed);
    job.start = zone.to_timestamp(*start, *job.end - elapsed);
  }
  if (start->utc_offset) return;
  job.assumed_offset = start->local_time.time_since_epoch() - job.start->time_since_epoch();
}

void ParseContext::run_parser(const Parser& parser) {
  format_ = parser.name;
  section_record_count_ = 0;
  is_recognised_ |= parser.signatures.empty();  // A table may have no rows.
  parser.parse(*this);
}

void ParseContext::finish() {
  for (JobRecord& command : commands_) {
    if (has_pending_)
      merge_command(pending_, command);
    else
      send_to_sink(std::move(command), false);
  }
  flush_pending();
  if (error_count_ > kMaxReportedErrors && sink_.on_error) {
    sink_.on_error(fmt("{}: and {}", name_,
                       format_count(error_count_ - kMaxReportedErrors, "more parse error")));
  }
}

}  // namespace jobfit
