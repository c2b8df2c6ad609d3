// The report that LSF adds to a job's output file, or mails to its owner.

#include <csignal>

#include "base/string_scanning.hpp"
#include "schedulers/lsf/gpu_request.hpp"
#include "schedulers/lsf/parsers/directives.hpp"
#include "schedulers/lsf/parsers/parsers.hpp"
#include "schedulers/lsf/parsers/values.hpp"
#include "schedulers/lsf/termination.hpp"

namespace jobfit::lsf {
namespace {

constexpr std::string_view kSummary = "Resource usage summary";
constexpr auto kSignatures =
    std::to_array<std::string_view>({"Subject: Job ", kSummary, "TERM_MEMLIMIT: job"});
constexpr size_t kMaxScriptLength = 65536;

bool is_subject_line(std::string_view line) {
  return consume_prefix(line, "Subject: Job ") && starts_with_digit(line) && line.contains(": <");
}

// Also matches the end of a report, which users may paste alone.
bool matches_format(const Lookahead& lookahead) {
  const std::string_view line = trim(lookahead.line);
  if (is_subject_line(line) || line.starts_with(kSummary)) return true;
  if (line.starts_with("TERM_")) return line.contains(": job ");
  if (line.starts_with("Job <")) return line.contains("> was submitted from host <");
  return (line.starts_with("Exited with ") || line == "Successfully completed.") &&
         lookahead.contains_nearby(kSummary, 128);
}

std::optional<int> parse_signal_description(std::string_view text) {
  constexpr auto kSignals =
      std::to_array<std::pair<std::string_view, int>>({{"Killed", SIGKILL},
                                                       {"Terminated", SIGTERM},
                                                       {"Interrupt", SIGINT},
                                                       {"Segmentation fault", SIGSEGV},
                                                       {"Abort", SIGABRT},
                                                       {"Bus error", SIGBUS},
                                                       {"Hangup", SIGHUP},
                                                       {"User defined signal 2", SIGUSR2},
                                                       {"CPU time limit", SIGXCPU},
                                                       {"File size limit", SIGXFSZ}});
  for (const auto& [description, signal] : kSignals) {
    if (text.starts_with(description)) return signal;
  }
  return parse_number<int>(get_leading_digits(text));
}

class JobReportParser {
 public:
  explicit JobReportParser(ParseContext& context) : context_(context), input_(context.input()) {}

  void parse() {
    parse_header_line(trim(input_.read_line().value_or("")));
    record_.origin = context_.origin();
    while (const auto next_line = input_.peek_line()) {
      const std::string_view line = trim(*next_line);
      if (is_subject_line(line) || !parse_line(line)) break;
      input_.read_line();
    }
    finish();
  }

 private:
  enum class Section { header, script, summary };

  // Returns false if `line` is past the end of the report.
  bool parse_line(std::string_view line) {
    if (line.empty()) return true;
    if (section_ == Section::summary) return parse_usage_line(line);
    if (section_ == Section::script) {
      if (line.size() >= 60 && line.find_first_not_of('-') == std::string_view::npos)
        section_ = Section::header;
      if (script_.size() < kMaxScriptLength && line.starts_with("#BSUB"))
        script_.append(line) += '\n';
      return true;
    }
    return parse_header_line(line) ||
           (!has_termination_ && !line.starts_with("The output (if any)"));
  }

  bool parse_header_line(std::string_view line) {
    if (consume_prefix(line, "Subject: Job ")) {
      job_.id = get_text_before(line, ":");
      const std::string_view name_text =
          get_text_before(get_text_after(line, ": <"), "> in cluster <");
      job_.name = parse_job_name(
          line.contains("> in cluster <") ? name_text : name_text.substr(0, name_text.rfind('>')));
      if (line.ends_with(" Done")) job_.state = State::completed;
      if (line.ends_with(" Exited")) job_.state = State::failed;
    } else if (consume_prefix(line, "Job was executed on host(s) ")) {
      parse_hosts(get_text_before(line, ", "));
      job_.queue = get_text_between(line, "in queue <", ">");
      in_hosts_ = true;
    } else if (line.starts_with('<')) {
      in_hosts_ &= line.ends_with('>');
      if (in_hosts_) parse_hosts(line);
    } else if (const auto submit_details = get_text_after(line, "> was submitted from host <");
               !submit_details.empty()) {
      job_.user = get_text_between(submit_details, "by user <", ">");
      job_.cluster = get_text_between(submit_details, "in cluster <", ">");
      job_.submit = context_.parse_timestamp(get_text_after(submit_details, "> at "));
    } else if (consume_prefix(line, "Started at ")) {
      start_ = context_.parse_date_time(line);
    } else if (consume_prefix(line, "Terminated at ") ||
               consume_prefix(line, "Results reported at ") ||
               consume_prefix(line, "Results reported on ")) {
      if (!end_) end_ = context_.parse_date_time(line);
    } else if (line.starts_with("# LSBATCH: User input")) {
      section_ = Section::script;
    } else {
      return parse_termination_line(line);
    }
    return true;
  }

  void parse_hosts(std::string_view list) {
    while (!(list = get_text_after(list, "<")).empty())
      add_slots(hosts_, get_text_before(list, ">"));
  }

  bool parse_termination_line(std::string_view line) {
    if (line.starts_with(kSummary)) {
      section_ = Section::summary;
    } else if (line.starts_with("TERM_") && line.contains(": ")) {
      set_reason(record_, line);
    } else if (line.starts_with("Successfully completed")) {
      job_.exit_code = 0;
    } else if (consume_prefix(line, "Exited with exit code ")) {
      job_.exit_code = context_.parse_integer(get_leading_digits(line));
    } else if (consume_prefix(line, "Exited with signal termination: ")) {
      set_signal(record_, parse_signal_description(line).value_or(0));
    } else if (line != "Exited" && line != "Exited.") {
      return false;
    }
    if (!job_.state && section_ != Section::summary)
      job_.state = job_.exit_code == 0 ? State::completed : State::failed;
    return has_termination_ = true;
  }

  bool parse_usage_line(std::string_view line) {
    const std::string_view label = trim(consume_until(line, ':'));
    const std::string_view value = trim(line);
    Evidence& evidence = record_.evidence;
    if (label == "CPU time")
      job_.cpu_time = context_.parse_duration(get_first_word(value));
    else if (label == "Max Memory")
      job_.reported_peak = context_.parse_size(value);
    else if (label == "Average Memory")
      evidence.average_memory = context_.parse_size(value);
    else if (label == "Total Requested Memory")
      job_.memory.request = context_.parse_size(value);
    else if (label == "Max Swap")
      evidence.swap = context_.parse_size(value);
    else if (label == "Max Processes")
      evidence.process_count = context_.parse_count(value);
    else if (label == "Max Threads")
      evidence.thread_count = context_.parse_count(value);
    else if (label == "Run time")
      job_.elapsed = context_.parse_duration(get_first_word(value));
    else
      return label.contains("Delta") || label == "Turnaround time";
    return true;
  }

  void apply_directives() {
    const bool needs_limits =
        (!script_.empty() && (!job_.memory.request || record_.evidence.killed_for)) ||
        has_unexplained_kill(record_, get_site_rules(context_.settings()));
    if (!job_.memory.request) set_request(record_, script_, std::nullopt, context_);
    if (needs_limits) apply_script_limits(record_, script_, context_);
  }

  // Infers the site's reservation scope from Total Requested Memory and the script's rusage[].
  void infer_scope() {
    if (!job_.memory.request || job_.cores.allocation <= 1) return;
    const auto term = find_term(script_, "rusage", "mem");
    const auto reservation = parse_reservation(script_, get_site_rules(context_.settings()));
    if (!reservation || term->contains('/')) return;
    for (const Scope scope : {Scope::host, Scope::task, Scope::job}) {
      const auto total =
          compute_scope_total(reservation->size, scope, job_.cores.allocation, job_.nodes);
      if (!total || *total < *job_.memory.request * 0.99 || *total > *job_.memory.request * 1.01)
        continue;
      record_.evidence.request_form = get_enum_name(scope);
      return;
    }
  }

  // Only volclava and old versions of LSF name no cluster, and they accept no unit after a size.
  void infer_unitless_form() {
    const SiteRules& rules = get_site_rules(context_.settings());
    if (rules.is_local || !job_.cluster.empty() || job_.user.empty()) return;
    const auto get_number = [](std::string_view text) {
      return parse_number<double>(get_first_word(text)).value_or(0);
    };
    const double reservation = get_number(find_term(script_, "rusage", "mem").value_or(""));
    const double limit = get_number(get_text_after(script_, " -M "));
    // The default unit of -M may be KB, but its value would then be a thousand times larger.
    if (job_.memory.request == kMiB * reservation && limit >= reservation &&
        limit < reservation * 16)
      record_.evidence.request_form = kUnitlessForm;
  }

  void finish() {
    job_.scheduler = Scheduler::lsf;
    hosts_.move_to(job_);
    context_.set_times(job_, start_, end_);
    infer_scope();
    apply_directives();
    infer_unitless_form();
    set_script_gpus(job_, script_);
    // A job start notification has no termination line either, but also no state.
    if (!has_termination_ && job_.state)
      context_.report_error("the report is truncated", record_.origin.line);
    if (job_.state || job_.reported_peak) context_.emit(std::move(record_));
  }

  ParseContext& context_;
  InputBuffer& input_;
  JobRecord record_;
  JobAttempt& job_ = record_.job;
  Section section_ = Section::header;
  bool in_hosts_ = false;
  bool has_termination_ = false;
  HostList hosts_;
  std::optional<ParsedTime> start_;
  std::optional<ParsedTime> end_;
  std::string script_;  // Only its directives.
};

}  // namespace

const Parser kReport{"LSF job report", matches_format,
                     [](ParseContext& context) { JobReportParser(context).parse(); }, kSignatures,
                     kSignatures[0]};

}  // namespace jobfit::lsf
