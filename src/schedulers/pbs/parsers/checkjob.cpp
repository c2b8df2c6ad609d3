// checkjob, from Moab or Maui. Resources are per task; -v adds the tasks' usage.

#include "base/string_scanning.hpp"
#include "formats/host_list.hpp"
#include "formats/parse_context.hpp"
#include "schedulers/pbs/parsers/parsers.hpp"
#include "schedulers/pbs/termination.hpp"

namespace jobfit::pbs {
namespace {

constexpr auto kSignatures = std::to_array<std::string_view>({"Creds:  user:"});
constexpr int kMaxUnrelatedLines = 60;

std::string_view find_job_id(std::string_view line) {
  line = trim(line);
  consume_prefix(line, "checking ");
  if (!consume_prefix(line, "job ")) return {};
  const std::string_view id = consume_word(line);
  return trim(line).empty() || trim(line).starts_with("(RM job") ? id : "";
}

bool matches_format(const Lookahead& lookahead) {
  return !find_job_id(lookahead.line).empty() && lookahead.contains_nearby("Creds:");
}

std::string_view get_word_after(std::string_view line, std::string_view label) {
  return get_first_word(get_text_after(line, label));
}

class CheckjobParser {
 public:
  explicit CheckjobParser(ParseContext& context) : context_(context) {}

  void parse() {
    InputBuffer& input = context_.input();
    job_.id = find_job_id(input.read_line().value_or(""));
    record_.origin = context_.origin();
    for (int unrelated_count = 0; unrelated_count < kMaxUnrelatedLines && input.peek_line() &&
                                  !context_.is_at_format_start();) {
      const std::string_view line = trim(*input.read_line());
      unrelated_count = parse_job_line(line) || parse_task_line(line) || parse_node_line(line)
                            ? 0
                            : unrelated_count + 1;
    }
    finish();
  }

 private:
  std::optional<ParsedTime> parse_time_field(std::string_view text) const {
    return parse_time(trim(text), context_.settings().reference_time);
  }

  bool parse_job_line(std::string_view line) {
    if (consume_prefix(line, "AName:")) {
      job_.name = trim(line);
    } else if (consume_prefix(line, "State:")) {
      state_ = get_first_word(line);
    } else if (consume_prefix(line, "Completion Code:")) {
      status_ = context_.parse_integer(get_first_word(line));
      end_ = parse_time_field(get_text_after(line, "Time:"));
    } else if (consume_prefix(line, "Creds:")) {
      job_.user = get_word_after(line, "user:");
      job_.group = get_word_after(line, "group:");
      job_.account = get_word_after(line, "account:");
      job_.queue = get_word_after(line, "class:");
    } else if (consume_prefix(line, "WallTime:")) {
      job_.elapsed = context_.parse_duration(get_first_word(line));
      job_.wall_time.limit = context_.parse_duration(get_word_after(line, " of "));
    } else if (consume_prefix(line, "SubmitTime:")) {
      if (const auto time = parse_time_field(line))
        job_.submit = context_.settings().zone.to_timestamp(*time);
    } else if (consume_prefix(line, "StartTime:")) {
      start_ = parse_time_field(line);
    } else if (consume_prefix(line, "Average Utilized Procs:")) {
      const auto cores = context_.parse_double(trim(line));
      if (cores >= 0 && job_.elapsed) job_.cpu_time = *job_.elapsed * *cores;
    } else if (consume_prefix(line, "Average Utilized Memory:")) {
      record_.evidence.average_memory = context_.parse_size(trim(line), kMiB);
    } else if (line.starts_with("Message") && line.contains("exceeded MEM usage")) {
      exceeded_memory_ = true;
    } else {
      return false;
    }
    return true;
  }

  // Multiplies the per-task size after `label` by `tasks_`. Maui prints usage in units of 100 MB,
  // with two decimals and no suffix.
  std::optional<Bytes> parse_task_total(std::string_view line, std::string_view label) {
    const std::string_view value = get_word_after(line, label);
    return context_.parse_size(value, value.contains('.') ? kMiB * 100 : kMiB)
        .transform([&](Bytes size) { return size * tasks_; });
  }

  static void add_size(std::optional<Bytes>& sum, std::optional<Bytes> part) {
    if (part) sum = std::min(sum.value_or(Bytes()) + *part, kTiB * 1e6);
  }

  bool parse_task_line(std::string_view line) {
    Evidence& evidence = record_.evidence;
    const std::string_view label = get_text_before(line, " Resources Per Task:");
    const auto parse_cores = [&] { return parse_number<double>(get_word_after(line, "PROCS:")); };
    if (line.starts_with("Req[")) {
      tasks_ = clamp_count(context_.parse_count(get_word_after(line, "TaskCount:")).value_or(1));
      evidence.task_count = clamp_count(evidence.task_count.value_or(0) + tasks_);
    } else if (label == "Dedicated") {
      evidence.task_cores_dedicated = parse_cores();
      const std::int64_t cores_per_task =
          parse_number<std::uint16_t>(get_word_after(line, "PROCS:")).value_or(1);
      extra_cores_ = clamp_count(extra_cores_ + (cores_per_task - 1) * tasks_);
      add_size(job_.memory.request, parse_task_total(line, "MEM:"));
      add_size(evidence.address_space_limit, parse_task_total(line, "SWAP:"));
    } else if (label == "Utilized" || label == "Avg Util") {  // The average comes second.
      evidence.task_cores_used = coalesce_values(parse_cores(), evidence.task_cores_used);
      if (label == "Utilized") add_size(current_memory_, parse_task_total(line, "MEM:"));
    } else if (label == "Max Util") {
      add_size(job_.reported_peak, parse_task_total(line, "MEM:"));
      add_size(evidence.address_space, parse_task_total(line, "SWAP:"));
    } else {
      return false;
    }
    return true;
  }

  // "[n1:32][n2:32]", on the lines after "Allocated Nodes:".
  bool parse_node_line(std::string_view line) {
    in_nodes_ = line.starts_with("Allocated Nodes:") || (in_nodes_ && line.starts_with('['));
    while (in_nodes_ && !(line = get_text_after(line, "[")).empty()) {
      const std::string_view entry = get_text_before(line, "]");
      hosts_.add_host(get_text_before(entry, ":"),
                      parse_number<int>(get_text_after(entry, ":")).value_or(1));
    }
    return in_nodes_;
  }

  void finish() {
    job_.scheduler = Scheduler::torque;
    if (const auto tasks = record_.evidence.task_count) {
      job_.cores.allocation = *tasks + extra_cores_;
      if (!record_.evidence.task_cores_dedicated) record_.evidence.task_cores_dedicated = 1;
    }
    const auto task_cores = job_.cores.allocation;
    hosts_.move_to(job_);
    update_maximum(job_.cores.allocation, task_cores);
    update_maximum(job_.reported_peak, current_memory_);
    context_.set_times(job_, start_, end_);
    const bool has_ended = state_ == "Completed" || state_ == "Removed" || state_ == "Vacated";
    const bool is_running = state_ == "Running" || state_ == "Starting" || state_ == "Suspended" ||
                            state_ == "Canceling";
    set_termination(record_,
                    {.state_code = has_ended ? "C" : (is_running ? "R" : "Q"), .status = status_});
    if (state_ == "Removed" && !record_.evidence.killed_for) job_.state = State::cancelled;
    if (exceeded_memory_ && has_ended && job_.state != State::completed)
      set_killed_for(record_, LimitKind::memory);
    context_.emit(std::move(record_));
  }

  ParseContext& context_;
  JobRecord record_;
  JobAttempt& job_ = record_.job;
  std::string state_;
  std::optional<int> status_;
  std::optional<ParsedTime> start_;
  std::optional<ParsedTime> end_;
  std::optional<Bytes> current_memory_;
  int tasks_ = 1;        // Of the current requirement.
  int extra_cores_ = 0;  // In excess of one per task.
  bool in_nodes_ = false;
  bool exceeded_memory_ = false;
  HostList hosts_;
};

}  // namespace

const Parser kCheckjob{"checkjob", matches_format,
                       [](ParseContext& context) { CheckjobParser(context).parse(); }, kSignatures};

}  // namespace jobfit::pbs
