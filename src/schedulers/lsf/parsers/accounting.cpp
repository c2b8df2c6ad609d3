// lsb.acct: a line of numbers and quoted strings for each job, with counted lists in the middle.

#include "base/decimal.hpp"
#include "base/string_scanning.hpp"
#include "schedulers/lsf/gpu_request.hpp"
#include "schedulers/lsf/parsers/directives.hpp"
#include "schedulers/lsf/parsers/parsers.hpp"
#include "schedulers/lsf/parsers/values.hpp"
#include "schedulers/lsf/termination.hpp"

namespace jobfit::lsf {
namespace {

constexpr std::string_view kFinishEvent = "\"JOB_FINISH\" ";
constexpr auto kSignatures = std::to_array<std::string_view>({kFinishEvent});

// Reads a record's fields sequentially. After a missing or malformed field, all fields are empty.
class FieldReader {
 public:
  explicit FieldReader(std::string_view line) : cursor_(line.begin()), end_(line.end()) {}

  bool is_valid() const { return is_valid_; }

  bool is_at_text() const { return std::string_view(cursor_, end_).starts_with(" \""); }

  // Strips the outer quotes, but leaves inner quotes doubled.
  std::string_view consume_text() {
    while (cursor_ != end_ && *cursor_ == ' ') ++cursor_;
    if (cursor_ == end_) return set_invalid();
    const char* start = cursor_;
    if (*cursor_ != '"') {
      while (cursor_ != end_ && *cursor_ != ' ') ++cursor_;
      return {start, cursor_};
    }
    do {
      for (++cursor_; cursor_ != end_ && *cursor_ != '"';) ++cursor_;
      if (cursor_ == end_) return set_invalid();
      ++cursor_;
    } while (cursor_ != end_ && *cursor_ == '"');
    return {start + 1, cursor_ - 1};
  }

  template <class Number = std::int64_t>
  Number consume_number() {
    std::string_view digits = consume_text();
    const bool is_negative = consume_prefix(digits, "-");
    const double value = consume_decimal(digits);
    if (value < 0 || !digits.empty() || value >= (sizeof(Number) == sizeof(int) ? 2e9 : 1e18)) {
      set_invalid();
      return 0;
    }
    return static_cast<Number>(is_negative ? -value : value);
  }

  void skip(std::int64_t count) {
    for (; count > 0 && is_valid_; --count) consume_text();
  }

 private:
  std::string_view set_invalid() {
    is_valid_ = false;
    cursor_ = end_;
    return {};
  }

  const char* cursor_;
  const char* end_;
  bool is_valid_ = true;
};

std::optional<Timestamp> to_timestamp(std::int64_t seconds) {
  if (seconds <= 0 || seconds > 100'000'000'000) return std::nullopt;
  return Timestamp(std::chrono::seconds(seconds));
}

std::optional<Bytes> to_size(std::int64_t count, Bytes unit) {
  return count > 0 ? std::optional(unit * count) : std::nullopt;
}

// LSF writes -1 for an unknown value.
std::optional<Seconds> consume_cpu_time(FieldReader& fields) {
  const auto user = fields.consume_number<double>();
  const auto system = fields.consume_number<double>();
  return user >= 0 && user + system < 1e12 ? std::optional(Seconds(user + std::max(system, 0.0)))
                                           : std::nullopt;
}

void set_exit_status(JobRecord& record, int status, int wait_status) {
  constexpr int kDone = 0x40;
  const bool is_done = (status & kDone) != 0;
  record.job.state = is_done ? State::completed : State::failed;
  if (is_done || wait_status > 0) record.job.exit_code = (wait_status >> 8) & 0xFF;
  if (wait_status > 0) set_signal(record, wait_status & 0x7F);
}

struct SubmittedText {
  std::string_view requirement;
  std::string_view command;  // A script's lines are joined by semicolons.
};

// Parses the fields that all versions have.
SubmittedText consume_base_fields(FieldReader& fields, JobRecord& record) {
  JobAttempt& job = record.job;
  fields.skip(2);  // The event and the version.
  job.end = to_timestamp(fields.consume_number());
  job.id = fields.consume_text();
  fields.skip(2);  // userId, options
  if (const int requested_cores = fields.consume_number<int>(); requested_cores > 0)
    job.cores.allocation = job.cores.request = requested_cores;
  job.submit = to_timestamp(fields.consume_number());
  fields.skip(2);  // beginTime, termTime
  job.start = to_timestamp(fields.consume_number());
  job.user = fields.consume_text();
  job.queue = fields.consume_text();
  const std::string_view requirement = fields.consume_text();
  fields.skip(8);                        // dependCond to jobFile
  fields.skip(fields.consume_number());  // askedHosts
  HostList hosts;
  for (auto remaining = fields.consume_number(); remaining > 0 && fields.is_valid(); --remaining)
    add_slots(hosts, fields.consume_text());
  hosts.move_to(job);
  const int status = fields.consume_number<int>();
  fields.skip(1);  // hostFactor
  job.name = parse_job_name(fields.consume_text());
  const std::string_view command = fields.consume_text();
  job.cpu_time = consume_cpu_time(fields);
  record.evidence.largest_process = to_size(fields.consume_number(), kKiB);
  fields.skip(17);  // The rest of the rusage, and mailUser.
  job.account = fields.consume_text();
  set_exit_status(record, status, fields.consume_number<int>());
  fields.skip(2);                           // maxNumProcessors, loginShell
  if (fields.is_at_text()) fields.skip(1);  // timeEvent, which volclava lacks
  if (const auto index = fields.consume_number(); index > 0)
    job.id += '[' + std::to_string(index) + ']';
  job.reported_peak = to_size(fields.consume_number(), kKiB);
  record.evidence.swap = to_size(fields.consume_number(), kKiB);
  return {requirement, command};
}

void consume_host_usage(FieldReader& fields, Evidence& evidence) {
  for (auto remaining = fields.consume_number(); remaining > 0 && fields.is_valid(); --remaining) {
    HostUsage usage{.host = std::string(fields.consume_text()),
                    .memory = to_size(fields.consume_number(), kMiB)};
    fields.skip(1);  // swap
    usage.cpu_time = consume_cpu_time(fields);
    fields.skip(std::int64_t{2} * fields.consume_number<int>());
    if (fields.is_valid()) evidence.hosts.push_back(std::move(usage));
  }
}

// Parses the fields of later versions. Returns the effective requirement, with the queue's
// defaults.
std::string_view consume_extended_fields(FieldReader& fields, JobRecord& record) {
  fields.skip(6);  // inFileSpool to additionalInfo
  const std::string_view reason = get_reason_name(fields.consume_number<int>());
  if (record.job.state != State::completed) set_reason(record, reason);
  fields.skip(14);                                              // warningAction to jobDescription
  fields.skip(std::int64_t{2} * fields.consume_number<int>());  // submitEXT
  consume_host_usage(fields, record.evidence);
  if (const auto limit = fields.consume_number<int>(); limit > 0)
    record.job.wall_time.limit = Seconds(limit);
  fields.skip(1);
  record.evidence.average_memory = to_size(fields.consume_number(), kKiB);
  const std::string_view requirement = fields.consume_text();
  fields.skip(9);  // srcCluster to outdir
  const int run_time = fields.consume_number<int>();
  if (fields.is_valid() && run_time > 0 && Seconds(run_time) < record.job.elapsed) {
    record.job.elapsed = Seconds(run_time);  // Excludes suspended time.
  }
  return requirement;
}

// The submitted script, or empty if bsub's command line overrode its memory directives.
std::string extract_script(const SubmittedText& submitted) {
  if (find_term(submitted.command, "rusage", "mem") !=
      find_term(submitted.requirement, "rusage", "mem")) {
    return {};
  }
  std::string script;
  for (std::string_view rest = submitted.command; !rest.empty(); rest.remove_prefix(1)) {
    if (rest.starts_with("\"\"")) rest.remove_prefix(1);
    script += rest.front() == ';' ? '\n' : rest.front();
  }
  return script;
}

void parse_record(std::string_view line, ParseContext& context) {
  JobRecord record{.job = {.scheduler = Scheduler::lsf}, .origin = context.origin()};
  JobAttempt& job = record.job;
  FieldReader fields(line);
  const SubmittedText submitted = consume_base_fields(fields, record);
  if (!fields.is_valid() || !starts_with_digit(job.id)) {
    context.report_error("the record is truncated or has an invalid numeric field");
    return;
  }
  if (job.start && job.end >= job.start) job.elapsed = *job.end - *job.start;
  const std::string_view effective = consume_extended_fields(fields, record);
  set_request(record, effective.contains("mem") ? effective : submitted.requirement, std::nullopt,
              context);
  set_gpu_reservation(job, effective.empty() ? submitted.requirement : effective);
  if (has_unexplained_kill(record, get_site_rules(context.settings())))
    apply_script_limits(record, extract_script(submitted), context);
  context.emit(std::move(record));
}

void parse_log(ParseContext& context) {
  InputBuffer& input = context.input();
  while (const auto next_line = input.peek_line()) {
    const std::string_view line = trim(*next_line);
    const bool is_event = line.empty() || line.starts_with('"') || line.starts_with('#');
    if (!is_event && context.is_at_format_start()) return;
    input.read_line();
    if (line.starts_with(kFinishEvent)) parse_record(line, context);
    if (!is_event) context.report_error("the line is not an lsb.acct event");
  }
}

}  // namespace

const Parser kAccounting{
    "lsb.acct",
    [](const Lookahead& lookahead) { return trim(lookahead.line).starts_with(kFinishEvent); },
    parse_log, kSignatures};

}  // namespace jobfit::lsf
