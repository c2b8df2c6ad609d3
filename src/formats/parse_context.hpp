#pragma once

#include <climits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/decimal.hpp"
#include "formats/parse_input.hpp"
#include "formats/parser.hpp"

namespace jobfit {

// The state that the parsers of one input share: the buffer, the settings and the sink.
class ParseContext {
 public:
  ParseContext(InputBuffer& input, std::string_view name, const ParseSettings& settings,
               const RecordSink& sink)
      : input_(input), name_(name), settings_(settings), sink_(sink) {}

  InputBuffer& input() const { return input_; }
  const ParseSettings& settings() const { return settings_; }

  std::string_view name() const { return name_; }

  // The location of the last consumed line.
  Origin origin() const { return {std::string(name_), input_.line_number(), format_}; }

  // Whether any format starts at the next line, which ends the section of the current parser.
  bool is_at_format_start() const;

  // One output file may describe its job several times. Adjacent records of one attempt are merged:
  // a complete record with those of other formats, and a partial one (a kill message) with any.
  void emit(JobRecord&& record) { buffer_record(std::move(record), true); }
  void emit_partial(JobRecord&& record) { buffer_record(std::move(record), false); }
  // Emits a timed command. It becomes a separate record only if the file describes no job.
  void emit_command(JobRecord&& record);
  void emit(Node&& node);
  void emit(OomKill&& kill);

  // `line` defaults to the last consumed line.
  void report_error(std::string_view message, std::optional<std::int64_t> line = std::nullopt);
  void report_warning(std::string_view message);

  // These parse one value. A placeholder such as "-", "N/A" or "Unknown" gives nullopt. Invalid
  // text gives nullopt and reports an error. A size or count of zero gives nullopt, because
  // schedulers print zero for unknown values.
  std::optional<Bytes> parse_size(std::string_view text,
                                  std::optional<Bytes> default_unit = std::nullopt) {
    return to_optional(
        Bytes(), text.empty() ? Bytes() : parse_raw_size(text, default_unit.value_or(Bytes())));
  }
  std::optional<int> parse_count(std::string_view text) {
    return to_optional(0, text.empty() ? 0 : std::max(parse_raw_integer(text), 0));
  }
  std::optional<int> parse_integer(std::string_view text) {
    return to_optional(INT_MIN, parse_raw_integer(text));
  }
  std::optional<double> parse_double(std::string_view text);
  std::optional<Seconds> parse_duration(std::string_view text) {  // HH:MM:SS, or seconds.
    return to_optional(Seconds(kNoNumber), parse_raw_duration(text));
  }
  std::optional<ParsedTime> parse_date_time(std::string_view text);
  std::optional<Timestamp> parse_timestamp(std::string_view text,
                                           std::optional<Timestamp> hint = {});

  // Variants for the largest logs, which assign `field` only if the value is present. This avoids
  // the stall of copying an optional: see base/decimal.hpp.
  void parse_into(std::optional<Bytes>& field, std::string_view text, Bytes default_unit) {
    if (text.empty()) return;
    if (const Bytes value = parse_raw_size(text, default_unit); value > Bytes()) field = value;
  }
  void parse_into(std::optional<int>& field, std::string_view text) {
    if (text.empty()) return;
    if (const int value = parse_raw_integer(text); value > 0) field = value;
  }
  void parse_into(std::optional<Seconds>& field, std::string_view text) {
    if (const Seconds value = parse_raw_duration(text); value >= Seconds()) field = value;
  }

  // Sets the start and end of `job`. `job.elapsed` resolves an ambiguous local time, or is computed
  // if it is unknown.
  void set_times(JobAttempt& job, const std::optional<ParsedTime>& start,
                 const std::optional<ParsedTime>& end) const;

  void run_parser(const Parser& parser);
  void finish();
  bool is_recognised() const { return is_recognised_; }

 private:
  // The raw parsers return sentinel values, for the reason given in base/decimal.hpp.
  template <class T>
  static std::optional<T> to_optional(T sentinel, T value) {
    if (value == sentinel) return std::nullopt;
    return value;
  }
  Bytes parse_raw_size(std::string_view text, Bytes default_unit);
  int parse_raw_integer(std::string_view text);
  Seconds parse_raw_duration(std::string_view text);

  void buffer_record(JobRecord&& record, bool is_complete);
  void flush_pending();
  void send_to_sink(JobRecord&& record, bool is_complete) const;
  void report_invalid_value(std::string_view text, std::string_view expected);

  InputBuffer& input_;
  std::string_view name_;
  const ParseSettings& settings_;
  const RecordSink& sink_;
  std::string_view format_;
  JobRecord pending_;
  std::int64_t section_record_count_ = 0;
  bool has_pending_ = false;
  bool is_pending_complete_ = false;
  std::vector<JobRecord> commands_;
  bool is_recognised_ = false;
  std::int64_t error_count_ = 0;
  std::vector<std::string> warnings_;
};

// Whether `text` denotes a missing value in any scheduler's output.
bool is_placeholder(std::string_view text);

}  // namespace jobfit
