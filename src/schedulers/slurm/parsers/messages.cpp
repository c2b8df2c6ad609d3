// The lines that slurmstepd and srun write into a job's output when they kill it.

#include "base/string_scanning.hpp"
#include "formats/parse_context.hpp"
#include "schedulers/slurm/parsers/parsers.hpp"

namespace jobfit::slurm {
namespace {

constexpr auto kSignatures = std::to_array<std::string_view>(
    {"oom-kill event", "oom_kill event", " memory limit", " CANCELLED AT ", ": Out Of Memory"});

bool is_oom_event(std::string_view line) {
  return line.contains("oom-kill event") || line.contains("oom_kill event") ||
         (line.contains("srun: error") && line.contains(": Out Of Memory"));
}

bool is_polled_kill(std::string_view line) {
  return line.contains(" exceeded memory limit (") ||
         line.contains(" exceeded virtual memory limit (");
}

bool is_cancellation(std::string_view line) {
  return line.contains(" CANCELLED AT ") &&
         (line.contains("*** JOB ") || line.contains("*** STEP "));
}

bool is_generic_limit_message(std::string_view line) {
  return line.contains("Exceeded job memory limit") || line.contains("Exceeded step memory limit");
}

bool matches_format(const Lookahead& lookahead) {
  return (lookahead.line.contains("rror: ") || lookahead.line.contains("slurm") ||
          lookahead.line.contains("*** ")) &&
         (is_oom_event(lookahead.line) || is_polled_kill(lookahead.line) ||
          is_cancellation(lookahead.line) || is_generic_limit_message(lookahead.line));
}

std::string_view find_job_id(std::string_view line) {
  for (const char* label :
       {"StepId=", "JobId=", "*** JOB ", "*** STEP ", "Job ", "Step ", "in step "}) {
    if (const auto id = get_leading_digits(get_text_after(line, label)); !id.empty()) return id;
  }
  return {};
}

void set_killed(JobRecord& record, State state, LimitKind resource, std::string_view reason) {
  record.job.state = state;
  record.evidence.killed_for = resource;
  record.evidence.reason = reason;
}

// The values are in KB before Slurm 17.11, and in bytes since. In bytes, usage is a multiple of 1
// KB and the limit a multiple of 1 MB.
void parse_polled_kill(std::string_view line, JobRecord& record) {
  const bool is_virtual = line.contains("virtual memory");
  set_killed(record, State::out_of_memory,
             is_virtual ? LimitKind::address_space : LimitKind::memory,
             is_virtual ? "exceeded virtual memory limit" : "exceeded memory limit");
  const auto used = parse_number<std::uint64_t>(get_text_between(line, "limit (", " >"));
  const auto limit = parse_number<std::uint64_t>(get_text_between(line, " > ", ")"));
  if (!used || !limit) return;
  const bool in_bytes =
      line.contains("StepId=") || (*used % 1024 == 0 && *limit % (1024UL * 1024) == 0);
  const Bytes unit = in_bytes ? kByte : kKiB;
  record.evidence.kill_usage = unit * *used;
  record.evidence.kill_limit = unit * *limit;
  if (is_virtual) return;
  record.job.reported_peak = record.evidence.kill_usage;
  record.job.memory.request = record.job.memory.limit = record.evidence.kill_limit;
}

void parse_cancellation(std::string_view line, JobRecord& record, ParseContext& context) {
  const std::string_view rest = get_text_after(line, " CANCELLED AT ");
  const std::string_view cause = trim(get_text_before(get_text_after(rest, "DUE "), "***"));
  if (const auto time = parse_time(get_first_word(rest), context.settings().reference_time)) {
    record.job.end = context.settings().zone.to_timestamp(*time);
  }
  if (cause.contains("TIME LIMIT")) {
    set_killed(record, State::timeout, LimitKind::wall_time, "TIME LIMIT");
    return;
  }
  record.evidence.reason = cause.empty() ? "CANCELLED" : get_text_after(cause, " ");
  if (cause.contains("FAILURE")) {
    record.job.state = State::failed;
  } else if (line.contains("*** JOB ")) {  // A job may outlive a cancelled step.
    record.job.state = State::cancelled;
  }
}

void parse_message(ParseContext& context) {
  const std::string_view line = context.input().read_line().value_or("");
  JobRecord record{.job = {.scheduler = Scheduler::slurm, .id = std::string(find_job_id(line))},
                   .origin = context.origin()};
  if (is_oom_event(line)) {
    set_killed(record, State::out_of_memory, LimitKind::memory, "oom-kill event");
    record.evidence.step_out_of_memory = true;
  } else if (is_polled_kill(line)) {
    parse_polled_kill(line, record);
  } else if (is_cancellation(line)) {
    parse_cancellation(line, record, context);
  } else if (line.contains("at some point")) {
    record.evidence.reason = "reached its memory limit at some point";  // May be page cache.
  } else {
    record.job.state = State::out_of_memory;
  }
  context.emit_partial(std::move(record));
}

}  // namespace

const Parser kMessages{"Slurm's kill messages", matches_format, parse_message, kSignatures};

}  // namespace jobfit::slurm
