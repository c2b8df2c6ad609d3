// GNU time, with -v or in its default form. Its peak is that of the largest single process.

#include "base/string_scanning.hpp"
#include "formats/parse_context.hpp"
#include "formats/system/parsers.hpp"

namespace jobfit::system_formats {
namespace {

constexpr std::string_view kCommandPrefix = "Command being timed: ";
constexpr std::string_view kBriefPeakSuffix = "maxresident)k";
constexpr auto kSignatures = std::to_array<std::string_view>(
    {kCommandPrefix, kBriefPeakSuffix, "Maximum resident set size"});
constexpr int kMaxLines = 200;  // The command may span lines.

bool matches_format(const Lookahead& lookahead) {
  const std::string_view line = trim(lookahead.line);
  if (line.starts_with("Command terminated by signal ") ||
      line.starts_with("Command exited with non-zero status ")) {
    return lookahead.next_line().contains(kCommandPrefix) ||
           lookahead.next_line().contains(kBriefPeakSuffix);
  }
  return line.starts_with(kCommandPrefix) || line.starts_with("User time (seconds):") ||
         line.starts_with("Maximum resident set size (kbytes):") ||
         line.ends_with(kBriefPeakSuffix);
}

void add_cpu_time(JobAttempt& job, std::optional<Seconds> part) {
  if (part) job.cpu_time = job.cpu_time.value_or(Seconds()) + *part;
}

// "1.20user 0.03system 0:01.25elapsed 98%CPU (0avgtext+0avgdata 5204maxresident)k"
void parse_brief_line(std::string_view line, JobAttempt& job, ParseContext& context) {
  for (std::string_view word : split_words(line)) {
    if (consume_suffix(word, "user") || consume_suffix(word, "system"))
      add_cpu_time(job, parse_duration(word));
    if (consume_suffix(word, "elapsed")) job.elapsed = context.parse_duration(word);
    if (consume_suffix(word, kBriefPeakSuffix)) job.reported_peak = context.parse_size(word, kKiB);
  }
  if (!job.exit_code) job.exit_code = 0;
}

// Returns false after the last line of the record.
bool parse_line(std::string_view line, JobRecord& record, ParseContext& context) {
  JobAttempt& job = record.job;
  const std::string_view value = line.substr(line.rfind(' ') + 1);
  if (consume_prefix(line, kCommandPrefix)) {
    const std::string_view program =
        get_text_before(get_first_word(get_text_after(line, "\"")), "\"");
    job.name = program.substr(program.rfind('/') + 1);
  } else if (line.starts_with("Command terminated by signal ")) {
    record.evidence.signal = parse_number<std::uint8_t>(value);
    job.exit_code = 128 + record.evidence.signal.value_or(0);
  } else if (line.starts_with("Command exited with") || line.starts_with("Exit status:")) {
    if (!job.exit_code)
      job.exit_code = context.parse_integer(value);  // Printed as 0 after a signal.
    return line.starts_with("Command");
  } else if (line.starts_with("User time (") || line.starts_with("System time (")) {
    add_cpu_time(job, context.parse_duration(value));
  } else if (line.starts_with("Elapsed (wall clock)")) {
    job.elapsed = context.parse_duration(value);
  } else if (line.starts_with("Maximum resident set size")) {
    job.reported_peak = context.parse_size(value, kKiB);
  } else if (line.ends_with(kBriefPeakSuffix)) {
    parse_brief_line(line, job, context);
    return false;
  }
  return true;
}

void parse_input(ParseContext& context) {
  InputBuffer& input = context.input();
  JobRecord record{.job = {.reported_kind = PeakKind::largest_process}, .origin = context.origin()};
  JobAttempt& job = record.job;
  ++record.origin.line;
  for (int line_count = 0; line_count < kMaxLines && input.peek_line(); ++line_count) {
    if (job.reported_peak && context.is_at_format_start()) break;
    if (!parse_line(trim(*input.read_line()), record, context)) break;
  }
  if (job.exit_code) job.state = job.exit_code == 0 ? State::completed : State::failed;
  if (!job.exit_code && !job.reported_peak)
    context.report_error("the record is truncated", record.origin.line);
  record.evidence.largest_process = job.reported_peak;
  context.emit_command(std::move(record));
}

}  // namespace

const Parser kGnuTime{"GNU time", matches_format, parse_input, kSignatures};

}  // namespace jobfit::system_formats
