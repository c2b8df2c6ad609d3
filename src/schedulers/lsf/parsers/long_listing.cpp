// bjobs -l, bhist -l and bacct -l. They wrap at 79 columns, inside words and numbers.

#include "base/string_scanning.hpp"
#include "schedulers/lsf/gpu_request.hpp"
#include "schedulers/lsf/listing_values.hpp"
#include "schedulers/lsf/parsers/output_paths.hpp"
#include "schedulers/lsf/parsers/parsers.hpp"
#include "schedulers/lsf/parsers/values.hpp"
#include "schedulers/lsf/termination.hpp"

namespace jobfit::lsf {
namespace {

constexpr auto kSignatures =
    std::to_array<std::string_view>({": Submitted from host <", ">, Project <", ">, Job Name <"});
constexpr size_t kMaxUnwrappedLength = size_t{4} << 20;
constexpr int kMaxUnrelatedLines = 200;

bool is_job_header(std::string_view line) {
  line = trim(line);
  if (!consume_prefix(line, "Job <") || !starts_with_digit(line)) return false;
  consume_until(line, '>');
  return line.starts_with(',');
}

// Ignores spaces, since editors strip a trailing space from a wrapped line.
bool consume_phrase(std::string_view& text, std::string_view phrase) {
  size_t offset = 0;
  for (const char expected : phrase) {
    if (expected == ' ') continue;
    while (offset < text.size() && text[offset] == ' ') ++offset;
    if (offset == text.size() || text[offset] != expected) return false;
    ++offset;
  }
  text = trim(text.substr(offset));
  return true;
}

std::string_view find_after_phrase(std::string_view text, std::string_view phrase) {
  for (size_t offset = text.find(phrase.front()); offset != std::string_view::npos;
       offset = text.find(phrase.front(), offset + 1)) {
    if (std::string_view rest = text.substr(offset); consume_phrase(rest, phrase)) return rest;
  }
  return {};
}

std::string_view find_bracketed(std::string_view text, std::string_view label) {
  return get_text_before(find_after_phrase(text, label), ">");
}

// A requirement may contain ">", so it ends only at a ">" before a comma or semicolon.
std::string_view find_requirement(std::string_view text, std::string_view label) {
  return get_text_before(get_text_before(find_after_phrase(text, label), ">, "), ">;");
}

std::string_view get_leading_number(std::string_view text) {
  return text.substr(0, text.find_first_not_of("0123456789."));
}

size_t get_indent(std::string_view line) {
  return std::min(line.find_first_not_of(' '), line.size());
}

class LongListingParser {
 public:
  explicit LongListingParser(ParseContext& context) : context_(context), input_(context.input()) {}

  void parse() {
    margin_ = get_indent(input_.peek_line().value_or(""));
    record_.origin = context_.origin();
    ++record_.origin.line;
    parse_header(read_unwrapped_line());
    for (int unrelated_count = 0; unrelated_count < kMaxUnrelatedLines && input_.peek_line() &&
                                  !context_.is_at_format_start();) {
      unrelated_count = parse_paragraph(trim(read_unwrapped_line())) ? 0 : unrelated_count + 1;
    }
    const bool lacks_end = status_ == State::completed && !end_;
    if (!job_.submit || lacks_end)
      context_.report_error("the record is truncated", record_.origin.line);
    finish_attempt(true);
  }

 private:
  // The indent is 21, or 26 where dates carry a year. Any further space is data.
  std::string_view read_unwrapped_line() {
    text_ = input_.read_line().value_or("");
    for (auto line = input_.peek_line(); line && !trim(text_).empty(); line = input_.peek_line()) {
      const size_t indent = get_indent(*line);
      if (indent < margin_ + 20 || indent == line->size()) break;
      const size_t strip_length = std::min(indent, margin_ + (indent < margin_ + 26 ? 21 : 26));
      if (text_.size() < kMaxUnwrappedLength) text_ += line->substr(strip_length);
      input_.read_line();
    }
    return text_;
  }

  void parse_header(std::string_view text) {
    job_.scheduler = Scheduler::lsf;
    job_.id = find_bracketed(text, "Job <");
    job_.name = parse_job_name(get_text_before(find_after_phrase(text, ", Job Name <"), ">,"));
    job_.user = find_bracketed(text, ", User <");
    job_.group = find_bracketed(text, ", User Group <");
    job_.account = find_bracketed(text, ", Project <");
    job_.queue = find_bracketed(text, ", Queue <");
    status_ = parse_status(find_bracketed(text, ", Status <"));
  }

  bool parse_paragraph(std::string_view text) {
    if (text.empty()) return false;
    if (const auto time =
            parse_time(get_text_before(text, ": "), context_.settings().reference_time)) {
      parse_event(*time, get_text_after(text, ": "));
    } else if (text.starts_with("MAX MEM:")) {
      job_.reported_peak = find_size(text, "MAX MEM:");
      record_.evidence.average_memory = find_size(text, "AVG MEM:");
    } else if (consume_prefix(text, "Combined:") || consume_prefix(text, "Effective:")) {
      if (trim(text).size() > 1)
        (is_in_gpu_section_ ? gpu_specification_ : requirement_) = trim(text);
    } else if (text.ends_with("REQUIREMENT DETAILS:")) {
      is_in_gpu_section_ = text.starts_with("GPU");
    } else if (get_first_word(text).ends_with("LIMIT") || text.starts_with("CPU_T ") ||
               text.starts_with("PEND ")) {
      parse_table(text);
    } else {
      return false;
    }
    return true;
  }

  std::optional<Bytes> find_size(std::string_view text, std::string_view label) {
    const std::string_view value = find_after_phrase(text, label);
    if (value.starts_with("N/A")) return std::nullopt;
    const size_t unit_offset = value.find("bytes");
    return context_.parse_size(unit_offset < value.find(';') ? value.substr(0, unit_offset + 5)
                                                             : trim(get_text_before(value, ";")));
  }

  void parse_event(const ParsedTime& time, std::string_view text) {
    if (text.starts_with('[')) text = trim(get_text_after(text, "]"));
    if (consume_phrase(text, "Submitted from")) {
      job_.submit = context_.settings().zone.to_timestamp(time);
      if (job_.queue.empty()) job_.queue = find_bracketed(text, "to Queue <");
      requirement_ = find_requirement(text, "Requested Resources <");
      gpu_specification_ = find_bracketed(text, "Requested GPU <");
      job_.cores.allocation = job_.cores.request = parse_requested_cores(text);
      // With -oo and -eo, "(overwrite)" follows each label.
      const auto find_path = [&](std::string_view label) {
        return get_text_between(find_after_phrase(text, label), "<", ">");
      };
      set_output_paths(record_, find_path(", CWD"), find_path(", Output File"),
                       find_path(", Error File"));
    } else if (starts_with_ignoring_case(text, "dispatched") ||
               starts_with_ignoring_case(text, "started")) {
      parse_start(time, text);
    } else if (consume_phrase(text, "Resource usage collected")) {
      last_sample_time_ = time;
      parse_usage(text);
    } else if (consume_phrase(text, "Signal <")) {
      const std::string_view sender = find_bracketed(text, "or administrator <");
      if (text.starts_with("KILL") || text.starts_with("INT")) signal_sender_ = sender;
    } else if (consume_phrase(text, "Starting (Pid")) {
      lists_all_events_ = true;
    } else {
      parse_end(time, text);
    }
  }

  static int parse_requested_cores(std::string_view text) {
    while (!(text = get_text_after(text, ",")).empty()) {
      std::string_view item = trim(text);
      const std::string_view digits = get_leading_digits(item);
      item.remove_prefix(digits.size());
      if (!digits.empty() &&
          (consume_phrase(item, "Task(s)") || consume_phrase(item, "Processors Requested"))) {
        return clamp_count(parse_number<int>(digits).value_or(1));
      }
    }
    return 1;
  }

  void parse_start(const ParsedTime& time, std::string_view text) {
    if (start_ && time.local_time != start_->local_time) finish_attempt(false);  // It was requeued.
    start_ = time;
    if (const auto effective = find_requirement(text, "Effective RES_REQ <"); !effective.empty()) {
      requirement_ = effective;
    }
    HostList hosts;
    std::string_view list =
        get_text_before(coalesce_values(find_after_phrase(text, "Slot(s) on"), text), ",");
    while (!(list = get_text_after(list, "<")).empty())
      add_slots(hosts, get_text_before(list, ">"));
    hosts.move_to(job_);
  }

  void parse_usage(std::string_view text) {
    parse_cpu_time(text);
    const std::string_view job_usage = get_text_before(text, "HOST:");
    Evidence& evidence = record_.evidence;
    current_memory_ = find_size(job_usage, "MEM:");
    evidence.swap = find_size(job_usage, "SWAP:");
    evidence.thread_count =
        context_.parse_count(get_leading_digits(find_after_phrase(job_usage, "NTHREAD:")));
    while (!(text = get_text_after(text, "HOST:")).empty()) {
      const std::string_view host = get_text_before(text, "HOST:");
      evidence.hosts.push_back(
          {std::string(trim(get_text_before(get_text_before(host, "MEM:"), ";"))),
           find_size(host, "MEM:"),
           context_.parse_duration(get_leading_number(find_after_phrase(host, "CPU_TIME:")))});
    }
  }

  void parse_cpu_time(std::string_view text) {
    const auto cpu_time =
        context_.parse_duration(get_leading_number(find_after_phrase(text, "CPU time used is")));
    if (cpu_time) job_.cpu_time = cpu_time;
  }

  void parse_end(const ParsedTime& time, std::string_view text) {
    const bool is_done =
        consume_phrase(text, "Done successfully") || consume_phrase(text, "Completed <done>");
    if (!is_done && !consume_phrase(text, "Exited") && !consume_phrase(text, "Completed <exit>"))
      return;
    if (!end_) end_ = time;
    if (!job_.state) job_.state = is_done ? State::completed : State::failed;
    if (is_done) job_.exit_code = 0;
    if (consume_phrase(text, "with exit code"))
      job_.exit_code = context_.parse_integer(get_leading_digits(text));
    if (consume_phrase(text, "by signal"))
      set_signal(record_, parse_number<int>(get_leading_digits(text)).value_or(0));
    if (const size_t reason_offset = text.find("TERM_"); reason_offset != std::string_view::npos) {
      set_reason(record_, text.substr(reason_offset));
    }
    parse_cpu_time(text);
  }

  // Parses a header row and the row of values below it.
  void parse_table(std::string_view text) {
    const auto headings = split_words(text);
    const std::string_view row = input_.peek_line().value_or("");
    const auto values =
        headings.front().ends_with("LIMIT") ? split_limit_values(row) : split_words(row);
    if (values.size() != headings.size()) return;
    input_.read_line();
    for (size_t i = 0; i < values.size(); ++i) parse_cell(headings[i], values[i]);
  }

  void parse_cell(std::string_view heading, std::string_view value) {
    Evidence& evidence = record_.evidence;
    if (heading == "MEMLIMIT") limit_ = context_.parse_size(value);
    if (heading == "SWAPLIMIT") evidence.address_space_limit = context_.parse_size(value);
    has_other_limit_ |=
        heading == "CPULIMIT" || heading == "PROCESSLIMIT" || heading == "SWAPLIMIT";
    if (heading == "CPU_T") job_.cpu_time = context_.parse_duration(value);
    if (heading == "MEM") job_.reported_peak = context_.parse_size(value);
    if (heading == "SWAP") evidence.swap = context_.parse_size(value);
    if (heading == "RUN" && attempt_count_ == 0) job_.elapsed = context_.parse_duration(value);
    if (heading == "RUNLIMIT") {
      job_.wall_time.limit =
          context_.parse_duration(get_first_word(value)).transform([](Seconds minutes) {
            return minutes * 60;
          });
    }
  }

  void finish_attempt(bool is_last) {
    if (is_last && status_ && (status_ < State::completed || !job_.state)) job_.state = status_;
    if (!job_.state)
      job_.state = !is_last ? State::cancelled : (start_ ? State::running : State::pending);
    const bool has_ended = job_.state >= State::completed;
    context_.set_times(job_, start_, has_ended ? end_ : last_sample_time_);
    if (!has_ended) {
      job_.end.reset();
      job_.exit_code.reset();
    }
    if (!job_.reported_peak) job_.reported_peak = current_memory_;
    if (job_.state == State::failed && record_.evidence.reason.empty() && !signal_sender_.empty())
      job_.state = State::cancelled;
    if (job_.state == State::cancelled && !signal_sender_.empty())
      record_.evidence.cancelled_by = signal_sender_;
    set_gpu_specification(job_, gpu_specification_);
    set_listed_memory(record_, requirement_, limit_, context_);
    if (lists_all_events_ && !has_other_limit_)
      infer_limit_kill_from_events(record_, get_site_rules(context_.settings()));
    JobRecord next_attempt{.job = {.scheduler = job_.scheduler,
                                   .id = job_.id,
                                   .name = job_.name,
                                   .user = job_.user,
                                   .group = job_.group,
                                   .account = job_.account,
                                   .queue = job_.queue,
                                   .submit = job_.submit,
                                   .wall_time = job_.wall_time},
                           .origin = record_.origin};
    context_.emit(std::exchange(record_, std::move(next_attempt)));
    ++attempt_count_;
    end_ = last_sample_time_ = std::nullopt;
  }

  ParseContext& context_;
  InputBuffer& input_;
  size_t margin_ = 0;  // The indentation of a pasted listing.
  std::string text_;
  JobRecord record_;
  JobAttempt& job_ = record_.job;
  std::optional<State> status_;
  int attempt_count_ = 0;
  bool lists_all_events_ = false;  // The listing is bhist's.
  bool has_other_limit_ = false;   // One that sends the same signals as MEMLIMIT.
  std::optional<ParsedTime> start_;
  std::optional<ParsedTime> end_;
  std::optional<ParsedTime> last_sample_time_;
  std::optional<Bytes> current_memory_;
  std::optional<Bytes> limit_;
  std::string requirement_;
  std::string gpu_specification_;
  bool is_in_gpu_section_ = false;  // Its labels are those of the resource requirement.
  std::string signal_sender_;
};

}  // namespace

const Parser kLongListing{"bjobs/bhist/bacct -l",
                          [](const Lookahead& lookahead) { return is_job_header(lookahead.line); },
                          [](ParseContext& context) { LongListingParser(context).parse(); },
                          kSignatures};

}  // namespace jobfit::lsf
