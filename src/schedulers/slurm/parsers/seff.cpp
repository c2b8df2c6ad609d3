// seff's summary of a job, on its own, in mail or at the end of the job's output.

#include "base/string_scanning.hpp"
#include "formats/host_list.hpp"
#include "schedulers/slurm/parsers/parsers.hpp"
#include "schedulers/slurm/parsers/values.hpp"

namespace jobfit::slurm {
namespace {

constexpr auto kSignatures = std::to_array<std::string_view>({"User/Group:", "CPU Utilized:"});

bool matches_format(const Lookahead& lookahead) {
  std::string_view line = trim(lookahead.line);
  return consume_prefix(line, "Job ID:") && starts_with_digit(trim(line)) &&
         (lookahead.contains_nearby(kSignatures[0], 400) ||
          lookahead.contains_nearby(kSignatures[1], 400));
}

void parse_state_line(std::string_view value, JobRecord& record, ParseContext& context) {
  set_state(record, get_text_before(value, " ("), context);
  // seff prints 0 for a job that a signal ended.
  const auto status = parse_number<std::uint8_t>(get_text_between(value, "(exit code ", ")"));
  if (status > 0 || record.job.state == State::completed) record.job.exit_code = status;
}

// Returns false if `line` is not part of seff's output.
bool parse_line(std::string_view line, JobRecord& record, ParseContext& context) {
  JobAttempt& job = record.job;
  const std::string_view label = trim(consume_until(line, ':'));
  std::string_view value = trim(line);
  if (label == "Array Job ID") {
    record.evidence.raw_id = std::exchange(job.id, value);
  } else if (label == "Cluster") {
    job.cluster = value;
  } else if (label == "User/Group") {
    job.user = consume_until(value, '/');
    job.group = value;
  } else if (label == "State") {
    parse_state_line(value, record, context);
  } else if (label == "Nodes") {
    job.nodes = context.parse_count(value);
  } else if (label == "Cores" || label == "Cores per node") {
    const std::int64_t multiplier = label == "Cores" ? 1 : job.nodes.value_or(1);
    if (const auto cores = context.parse_double(value); cores > 0 && cores < 1e9) {
      job.cores.allocation =
          clamp_count(static_cast<std::int64_t>(*cores * static_cast<double>(multiplier) + 0.01));
    }
    if (!job.nodes) job.nodes = 1;
  } else if (label == "CPU Utilized") {
    if (const auto cpu = context.parse_duration(value); cpu > Seconds()) job.cpu_time = cpu;
  } else if (label == "Job Wall-clock time") {
    job.elapsed = context.parse_duration(value);
  } else if (label == "Memory Utilized") {
    job.reported_peak = context.parse_size(get_text_before(value, " ("));
  } else if (label == "Memory Efficiency") {
    job.memory.request = context.parse_size(get_text_between(value, " of ", " ("));
  } else {
    return false;
  }
  return true;
}

void parse_summary(ParseContext& context) {
  constexpr int kMaxUnrelatedLines = 3;  // Perl warnings and site-specific lines.
  InputBuffer& input = context.input();
  const std::string id(get_first_word(get_text_after(input.read_line().value_or(""), ":")));
  JobRecord record{.job = {.scheduler = Scheduler::slurm, .id = id}, .origin = context.origin()};
  for (int unrelated_count = 0; unrelated_count < kMaxUnrelatedLines && input.peek_line() &&
                                !context.is_at_format_start();) {
    unrelated_count = parse_line(*input.read_line(), record, context) ? 0 : unrelated_count + 1;
  }
  if (!record.job.state)
    context.report_error("the record is truncated: it has no valid State", record.origin.line);
  context.emit(std::move(record));
}

}  // namespace

const Parser kSeff{"seff", matches_format, parse_summary, kSignatures};

}  // namespace jobfit::slurm
