#include "base/text.hpp"
#include "commands/all_commands.hpp"
#include "commands/store_options.hpp"
#include "model/usage.hpp"
#include "render/explanation_text.hpp"
#include "render/gpu_text.hpp"
#include "render/measurement_text.hpp"
#include "render/output_file.hpp"
#include "render/page.hpp"
#include "render/recommendation_json.hpp"
#include "services/jobs/explain_jobs.hpp"
#include "store/spool/change_log.hpp"
#include "store/spool/record_json.hpp"

namespace jobfit {
namespace {

constexpr size_t kMaxPageJobCount = 100;

struct WhyOptions {
  JobSelector selector{.accepts_outputs_and_names = true};
  bool json = false;
  std::optional<std::string> html;
};

TextStyle get_verdict_style(Verdict verdict) {
  if (verdict == Verdict::completed) return TextStyle::success;
  return is_memory_failure(verdict) ? TextStyle::error : TextStyle::bold;
}

std::string format_memory_lines(const Stream& stream, const ExplainedAttempt& result) {
  std::string text;
  for (const MemoryMetric& metric : list_memory_metrics(result.attempt, result.explanation))
    text += format_metric_line(metric.label, to_string(metric.value), metric.note);
  const auto& measured = result.attempt.measured;
  if (!measured) return text;
  const bool is_killed = is_memory_failure(result.explanation.verdict);
  return text + format_timeline_line(stream, measured->total, is_killed) +
         format_top_programs(measured->total);
}

std::string format_explanation(const Stream& stream, const ExplainedAttempt& result) {
  const Explanation& explanation = result.explanation;
  std::vector<std::string> parts{
      stream.colorize(get_verdict_style(explanation.verdict), wrap_text(explanation.headline)),
      format_memory_lines(stream, result), "", format_findings(stream, explanation.findings), ""};
  parts[1] +=
      format_gpu_lines(result.attempt.job, make_termination_context(result.attempt).measurement);
  for (const std::string& sentence : explanation.evidence) parts[2] += wrap_text(sentence, "  - ");
  for (const RequestChange* change : result.changes)
    parts[2] += wrap_text(describe_change(*change), "  - ");
  for (const std::string& step : explanation.next_steps) parts[4] += wrap_text(step);
  parts[4] += format_recommendation(stream, explanation.recommendation, explanation.changes);
  std::erase(parts, "");
  return join(parts, "\n");
}

// The error in the job's output that decided the verdict, or null.
Json serialize_program_error(const ExplainedAttempt& result) {
  const Evidence& evidence = result.attempt.evidence;
  if (!result.explanation.is_from_output) return {};
  const OutputError error = evidence.output_scan
                                ? evidence.output_scan->memory_error.value_or(OutputError())
                                : OutputError();
  return {{"signature", evidence.error_signature},
          {"file", make_nullable_json(error.file)},
          {"line", error.line_number > 0 ? Json(error.line_number) : Json()},
          {"text", make_nullable_json(error.text)},
          {"failed_allocation_bytes", evidence.failed_allocation},
          {"program_limit_bytes", evidence.program_limit}};
}

Json serialize_changes(std::span<const RequestChange* const> changes) {
  Json list = Json::array();
  for (const RequestChange* change : changes) list.push_back(Json::parse(encode_change(*change)));
  return list;
}

Json serialize_explanation(const ExplainedAttempt& result) {
  const JobAttempt& job = result.attempt.job;
  const Explanation& explanation = result.explanation;
  const TerminationContext context = make_termination_context(result.attempt);
  auto members = std::to_array<std::pair<std::string_view, Json>>(
      {{"job_id", make_nullable_json(job.id)},
       {"name", make_nullable_json(job.name)},
       {"verdict", explanation.verdict},
       {"confidence", explanation.confidence},
       {"summary", explanation.headline},
       {"evidence", explanation.evidence},
       {"program_error", serialize_program_error(result)},
       {"findings", explanation.findings},
       {"requested_bytes", job.memory.request},
       {"original_requested_bytes", job.memory.original_request},
       {"request_changes", serialize_changes(result.changes)},
       {"limit_bytes", context.get_limit()},
       {"allocated_bytes", job.memory.get_reserved()},
       {"peak_bytes", select_peak_bytes(job)},
       {"reported_peak_bytes", context.get_reported_peak()},
       {"measured_peak_bytes", job.measured_peak},
       {"coverage", job.coverage},
       {"stages",
        result.attempt.measured ? serialize_stages(result.attempt.measured->total) : Json::array()},
       {"advice", explanation.recommendation ? serialize_recommendation(*explanation.recommendation)
                                             : Json()},
       {"changes", serialize_changes(explanation.changes)},
       {"next_steps", explanation.next_steps}});
  // A Json object copies all its values each time it grows.
  Json json = Json::object();
  json.get_ref<Json::object_t&>().reserve(2 * members.size());
  for (auto& [key, value] : members) json[key] = std::move(value);
  add_gpu_fields(json, job);
  return json;
}

std::string serialize_details(const ExplainedAttempt& result) {
  JobDetails details{result.attempt, result.explanation};
  if (result.kill != nullptr) details.victim_name = result.kill->victim.name;
  for (const RequestChange* change : result.changes)
    details.request_changes.push_back(describe_change(*change));
  return serialize_job_details(details);
}

Result<> save_page(const WhyOptions& options, std::span<const std::string> serialized_details,
                   size_t job_count) {
  for (const std::string& input : options.selector.arguments) {
    if (std::error_code ignored; std::filesystem::equivalent(input, *options.html, ignored))
      return make_error("--html would overwrite {}", input);
  }
  if (job_count > serialized_details.size())
    print_message(
        fmt("the page shows the first {} of {} jobs", serialized_details.size(), job_count));
  return write_output(*options.html, render_job_details_page(serialized_details));
}

Result<int> run_why(const WhyOptions& options, const Config& config) {
  const Stream& stream = get_stdout();
  const std::string separator =
      stream.colorize(TextStyle::dim, '\n' + std::string(kTerminalWidth, '-')) + '\n';
  std::vector<std::string> serialized_details(options.html ? kMaxPageJobCount : 0);
  const auto format = [&](const ExplainedAttempt& result, size_t index) {
    if (index < serialized_details.size()) serialized_details[index] = serialize_details(result);
    return options.json ? std::string(trim(serialize_json(serialize_explanation(result), -1)))
                        : format_explanation(stream, result);
  };
  size_t printed_count = 0;
  const auto print = [&](std::string_view text) {
    const bool is_first = printed_count++ == 0;
    if (options.json) stream.print(is_first ? "[\n  " : ",\n  ");
    if (!options.json && !is_first) stream.print(separator);
    stream.print(text);
  };
  const auto loaded = explain_jobs(options.selector, config, {format, print});
  if (!loaded) return propagate_error(loaded);
  if (options.json) stream.print_line(printed_count == 0 ? "[]" : "\n]");
  for (const std::string& warning : loaded->warnings) print_message(warning);
  for (const std::string& error : loaded->errors) print_message(error);
  if (printed_count == 0 && loaded->errors.empty()) print_message("there is no job to explain");
  if (options.html && printed_count > 0) {
    serialized_details.resize(std::min(printed_count, kMaxPageJobCount));
    if (const auto saved = save_page(options, serialized_details, printed_count); !saved)
      return propagate_error(saved);
  }
  return loaded->errors.empty() ? kExitSuccess : kExitFailure;
}

}  // namespace

Command make_why_command() {
  const auto options = std::make_shared<WhyOptions>();
  return {
      .name = "why",
      .summary = "Explain how a job ended, and what to ask for next time",
      .examples =
          "  jobfit why                     my latest failed job\n"
          "  jobfit why 48213               a job, by its id\n"
          "  jobfit why align               the latest failure with this name\n"
          "  jobfit why train.err           from its output or error file\n"
          "  jobfit why 48213 dmesg.txt     with the kernel's log of its host",
      .options = {{"FILE", "FILE|JOB", "Files, directories, - for standard input, job ids or names",
                   &options->selector.arguments},
                  {"--store", "DIR", "Where records are kept", &options->selector.store},
                  {"--html", "FILE", "Also write a web page to FILE", &options->html},
                  {"--json", "", "Print JSON", &options->json}},
      .action = [options] {
        return load_config_for_store(options->selector.store).and_then([&](const Config& config) {
          return run_why(*options, config);
        });
      }};
}

}  // namespace jobfit
