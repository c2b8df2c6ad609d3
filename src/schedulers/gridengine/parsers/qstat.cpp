// qstat -j: a pending or running job, with a usage line for each running task.

#include "base/string_scanning.hpp"
#include "schedulers/gridengine/parsers/parsers.hpp"
#include "schedulers/gridengine/parsers/usage.hpp"

namespace jobfit::gridengine {
namespace {

constexpr auto kSignatures = std::to_array<std::string_view>({"job_number:  "});
constexpr int kMaxUnrelatedLines = 200;

class QstatParser {
 public:
  explicit QstatParser(ParseContext& context) : context_(context) {}

  void parse() {
    InputBuffer& input = context_.input();
    parse_line(input.read_line().value_or(""));
    record_.origin = context_.origin();
    for (int unrelated_count = 0; unrelated_count < kMaxUnrelatedLines && input.peek_line() &&
                                  !context_.is_at_format_start();) {
      unrelated_count = parse_line(*input.read_line()) ? 0 : unrelated_count + 1;
    }
    if (is_running_) return;
    set_resources(record_, resources_, context_);
    context_.emit(std::move(record_));
  }

 private:
  bool parse_line(std::string_view line) {
    JobAttempt& job = record_.job;
    const std::string_view label = trim(consume_until(line, ':'));
    const std::string_view value = trim(line);
    if (label == "job_number")
      job.id = value;
    else if (label == "job_name")
      job.name = value;
    else if (label == "owner")
      job.user = value;
    else if (label == "group")
      job.group = value;
    else if (label == "project")
      job.account = value;
    else if (label == "hard resource_list" || label == "hard_resource_list")
      resources_ = value;
    else if (label == "job-array tasks")
      is_array_ = true;
    else if (label == "parallel environment")
      job.cores.allocation = job.cores.request =
          parse_number<int>(get_leading_digits(get_text_after(value, "range: ")));
    else if (label == "submission_time")
      parse_submit_time(value);
    else if (get_first_word(label) == "usage")
      emit_task(trim(get_text_after(label, "usage")), value);
    else
      return false;
    return true;
  }

  void parse_submit_time(std::string_view text) {
    const auto time = coalesce_values(parse_month_first_time(text),
                                      parse_time(text, context_.settings().reference_time));
    if (time) record_.job.submit = context_.settings().zone.to_timestamp(*time);
  }

  void emit_task(std::string_view index, std::string_view usage) {
    JobRecord task = record_;
    JobAttempt& job = task.job;
    if (is_array_) (job.id += '.') += index;
    job.state = State::running;
    job.cpu_time = context_.parse_duration(find_list_value(usage, "cpu"));
    job.elapsed = context_.parse_duration(find_list_value(usage, "wallclock"));
    const auto resident = context_.parse_size(find_list_value(usage, "maxrss"), kByte);
    task.evidence.address_space = context_.parse_size(find_list_value(usage, "maxvmem"), kByte);
    job.reported_peak = coalesce_values(resident, task.evidence.address_space);
    job.reported_kind = resident ? PeakKind::resident : PeakKind::address_space;
    set_resources(task, resources_, context_);
    context_.emit(std::move(task));
    is_running_ = true;
  }

  ParseContext& context_;
  JobRecord record_{.job = {.scheduler = Scheduler::gridengine,
                            .cores = {.request = 1, .allocation = 1},
                            .state = State::pending}};
  std::string resources_;
  bool is_array_ = false;
  bool is_running_ = false;
};

}  // namespace

const Parser kQstat{"qstat -j",
                    [](const Lookahead& lookahead) {
                      return lookahead.line.starts_with("job_number:") &&
                             lookahead.contains_nearby("owner:");
                    },
                    [](ParseContext& context) { QstatParser(context).parse(); }, kSignatures};

}  // namespace jobfit::gridengine
