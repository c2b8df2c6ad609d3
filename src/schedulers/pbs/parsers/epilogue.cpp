// Prologue and epilogue output, and the server's mail. The wording is site-specific, so labels are
// normalized, and the request and usage lists are distinguished by their contents.

#include "base/string_scanning.hpp"
#include "schedulers/pbs/parsers/attributes.hpp"
#include "schedulers/pbs/parsers/parsers.hpp"
#include "schedulers/pbs/termination.hpp"

namespace jobfit::pbs {
namespace {

using enum Attributes::Key;

constexpr std::string_view kRequestHeading = "RESOURCES REQUESTED";
constexpr auto kSignatures = std::to_array<std::string_view>(
    {",walltime=", "resources_used.", "Walltime Used", "Mem usage ", "PBS Job Id", "Memory Used",
     "Resources Used", "Resource List", kRequestHeading});
constexpr int kMaxUnrelatedLines = 8;

struct Label {
  std::string_view normalized;  // In lower case, without spaces or punctuation.
  Attributes::Key key;
};

// clang-format off
constexpr auto kLabels = std::to_array<Label>({
    {"jobname", name}, {"username", user}, {"userid", user}, {"user", user}, {"group", group},
    {"groupid", group}, {"groupname", group}, {"queue", queue}, {"queuename", queue}, {"partition", queue},
    {"account", account}, {"accountstring", account}, {"project", project},
    {"exechost", exec_host}, {"exitstatus", exit_status}, {"exitcode", exit_status},
    {"jobexitcode", exit_status}, {"jobexitstatus", exit_status},
    {"ncpusrequested", cpus}, {"memoryrequested", memory}, {"walltimerequested", time_limit},
    {"memoryused", used_memory}, {"memusage", used_memory}, {"memused", used_memory},
    {"vmemused", used_virtual_memory}, {"cputimeused", used_cpu_time}, {"cputime", used_cpu_time},
    {"walltimeused", used_time}, {"walltime", used_time},
});
// clang-format on

std::string normalize_label(std::string_view label) {
  std::string normalized;
  for (const char c : label.substr(0, 40)) {
    if (to_lower_char(c) >= 'a' && to_lower_char(c) <= 'z') normalized += to_lower_char(c);
  }
  return normalized;
}

// "Job ID: 12.server", "PBS Job Id: 12", "PBS Job 12.server".
std::string_view find_job_id(std::string_view line) {
  line = trim(line);
  std::string_view id;
  if (auto rest = line; consume_prefix(rest, "PBS Job ") && starts_with_digit(rest)) {
    id = get_first_word(rest);
  } else if (const size_t colon = line.substr(0, 24).find_first_of(":=");
             colon != std::string_view::npos &&
             contains_ignoring_case(line.substr(0, colon), "job")) {
    const std::string label = normalize_label(line.substr(0, colon));
    if (label == "jobid" || label == "pbsjobid") id = get_first_word(line.substr(colon + 1));
  }
  return starts_with_digit(id) ? id : "";
}

// Returns the resource list that contains "walltime=". Excludes submit commands, which have one
// too.
std::string_view find_resource_list(std::string_view line) {
  const size_t offset = line.find("walltime=");
  const bool is_list =
      offset != std::string_view::npos ? line.contains(',') : line.contains("Resource List:");
  if (!is_list || line.contains("-l ") || line.contains(';') || line.contains('"')) return {};
  if (offset == std::string_view::npos) return get_first_word(get_text_after(line, ":"));
  return get_first_word(line.substr(line.find_last_of(" \t", offset) + 1));
}

bool matches_format(const Lookahead& lookahead) {
  return !find_job_id(lookahead.line).empty() ||
         find_resource_list(lookahead.line).contains("cput=") ||
         trim(lookahead.line) == kRequestHeading;
}

class EpilogueParser {
 public:
  explicit EpilogueParser(ParseContext& context) : context_(context) {}

  void parse() {
    InputBuffer& input = context_.input();
    Origin origin = context_.origin();
    ++origin.line;
    for (int unrelated_count = 0; unrelated_count < kMaxUnrelatedLines; input.read_line()) {
      const auto line = input.peek_line();
      if (!line || starts_next_record(*line, input.line_number() < origin.line)) break;
      unrelated_count = parse_line(trim(*line)) ? 0 : unrelated_count + 1;
    }
    // An ID, a time and a memory size alone are not enough, since any script may print them.
    const bool has_usage = !attributes_[used_memory].empty();
    const bool is_summary =
        is_pbs_ && (has_usage || !attributes_[exit_status].empty() || !abort_message_.empty());
    if (!has_list_ && !is_summary) return;
    JobRecord record = attributes_.make_record(id_, std::move(origin), context_);
    finalize_record(record);
    emit_job(std::move(record), context_, /*is_partial=*/!has_usage);
  }

 private:
  // Adds the information that is not in `attributes_`.
  void finalize_record(JobRecord& record) const {
    JobAttempt& job = record.job;
    if (!abort_message_.empty()) {
      record.evidence.reason = get_text_before(abort_message_, ". Job");
      if (!job.state) job.state = State::failed;
      if (const auto limit =
              parse_limit_kind(get_first_word(get_text_after(abort_message_, " its "))))
        set_killed_for(record, *limit);
    }
    if (!is_slurm_) return;
    job.scheduler = Scheduler::slurm;
    job.reported_kind = PeakKind::largest_step;  // It may be only the batch script's.
    record.evidence.request_form.clear();
  }

  bool starts_next_record(std::string_view line, bool is_first) const {
    if (is_first) return false;
    const std::string_view id = find_job_id(line);
    if (!id.empty())
      return !id_.empty() && (id != id_ || !attributes_[used_memory].empty() || has_list_);
    return find_resource_list(line).empty() && context_.is_at_format_start();
  }

  bool parse_line(std::string_view line) {
    if (const auto id = find_job_id(line); !id.empty()) {
      id_ = id;
      is_pbs_ =
          line.contains("PBS") || id.find_first_not_of("0123456789._[]") != std::string_view::npos;
    } else if (const auto list = find_resource_list(line); !list.empty()) {
      parse_resource_list(attributes_.store_copy(list),
                          normalize_label({line.begin(), list.begin()}));
    } else if (const auto attribute = trim(get_text_before(line, "="));
               attribute.size() < line.size() &&
               (attribute == "Exit_status" ||
                (attribute.contains('.') && !attribute.contains(' ')))) {
      attributes_.set(attribute, attributes_.store_copy(trim(get_text_after(line, "="))));
    } else if (line.starts_with("Resources:") && line.contains(" cpu=")) {
      is_slurm_ = true;  // At a site that kept the epilogue of its old scheduler.
      parse_resource_list(attributes_.store_copy(get_first_word(get_text_after(line, ":"))),
                          "requested");
    } else if (line.starts_with("Job exceeded ")) {
      abort_message_ = line;
    } else if (line.starts_with("job deleted") || line.starts_with("Job deleted")) {
      attributes_.set(deleted_by, attributes_.store_copy(coalesce_values(
                                      get_text_after(line, "request of "), "owner")));
    } else {
      return parse_labeled_line(line);
    }
    return true;
  }

  // A request may contain cput too, but a usage list always has cput and mem, and never nodes.
  void parse_resource_list(std::string_view list, std::string_view label) {
    const bool has_usage_label = label.contains("used") || label.contains("usage");
    const bool has_request_label = label.contains("list") || label.contains("limit") ||
                                   label.contains("ask") || label.contains("req");
    const bool is_usage = has_usage_label || (!has_request_label && list.contains("cput=") &&
                                              list.contains("mem=") && !list.contains("nodes="));
    while (!list.empty()) {
      std::string_view value = consume_until(list, ',');
      const std::string_view resource = consume_until(value, '=');
      if (is_usage)
        attributes_.set_used(resource, value);
      else
        attributes_.set_requested(resource, value);
    }
    has_list_ = true;
  }

  // A line may have two labels: "Memory Requested: 2.0TB     Memory Used: 327.6GB".
  bool parse_labeled_line(std::string_view line) {
    bool is_recognized = false;
    for (int pair_count = 0; pair_count < 2 && line.contains(':'); ++pair_count) {
      const std::string normalized = normalize_label(consume_until(line, ':'));
      line = trim(line);
      const auto* label = std::ranges::find(kLabels, normalized, &Label::normalized);
      std::string_view value = get_text_before(get_text_before(line, "  "), " (");
      line.remove_prefix(value.size());
      if (label == kLabels.end()) continue;
      if (label->key >= memory && !starts_with_digit(value)) continue;
      if (label->key == exit_status && !parse_number<int>(value)) continue;
      attributes_.set(label->key, attributes_.store_copy(value));
      if (label->key == cpus) attributes_.mark_as_pro();
      is_recognized = true;
    }
    return is_recognized;
  }

  ParseContext& context_;
  Attributes attributes_;
  std::string id_;
  std::string abort_message_;
  bool is_pbs_ = false;
  bool is_slurm_ = false;
  bool has_list_ = false;
};

}  // namespace

const Parser kEpilogue{"PBS epilogue or mail", matches_format,
                       [](ParseContext& context) { EpilogueParser(context).parse(); }, kSignatures};

}  // namespace jobfit::pbs
