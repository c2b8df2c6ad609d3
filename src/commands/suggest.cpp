#include "services/jobs/suggest.hpp"

#include "analysis/sizing/resource_sizing.hpp"
#include "base/json.hpp"
#include "base/string_scanning.hpp"
#include "base/text.hpp"
#include "commands/all_commands.hpp"
#include "commands/policy_option.hpp"
#include "commands/store_options.hpp"
#include "render/explanation_text.hpp"
#include "render/recommendation_json.hpp"
#include "render/resource_text.hpp"
#include "render/terminal.hpp"
#include "services/jobs/suggest_workflow.hpp"

namespace jobfit {
namespace {

struct SuggestOptions {
  SuggestQuery query;
  PolicyOption policy;
  std::string scheduler;
  std::string manager;
  bool json = false;
};

// The new time limit or, if the job's own needs no change, that one.
std::optional<Seconds> get_sufficient_time(const Suggestion& suggestion) {
  if (suggestion.changes.time_limit) return suggestion.changes.time_limit;
  const auto sufficient = compute_sufficient_time(suggestion.prediction.resources.recent_demand);
  return sufficient ? coalesce_values(suggestion.job.wall_time.limit, sufficient) : std::nullopt;
}

std::string serialize_suggestion(const Suggestion& suggestion, const std::string& policy) {
  const auto& [job, prediction, recommendation, changes, _] = suggestion;
  return serialize_json(
      {{"name", job.name},
       {"policy", policy},
       {"basis", prediction.basis},
       {"similar_jobs", prediction.recent_runs.completed_count},
       {"input_bytes", job.input_size},
       {"original_requested_bytes", predict::get_original_request(job)},
       {"requested_bytes", recommendation ? Json(recommendation->memory_request.request) : Json()},
       {"limit_bytes", recommendation ? Json(recommendation->memory_request.limit) : Json()},
       {"retry_bytes", recommendation ? Json(recommendation->retry_limits) : Json::array()},
       {"kill_chance", prediction.kill_probability},
       {"time_limit_seconds", get_sufficient_time(suggestion)},
       {"cores",
        coalesce_values(changes.cores, coalesce_values(job.cores.request, job.cores.allocation))},
       {"time_estimate_seconds", prediction.resources.time_estimate},
       {"issues", changes.reasons},
       {"directives", changes.directives},
       {"reason", suggestion.get_reason()}});
}

std::string format_headline(const Suggestion& suggestion) {
  const std::string name = suggestion.job.name.empty() ? "this job" : suggestion.job.name;
  const auto original_request =
      predict::get_original_request(suggestion.job).transform([&](Bytes request) {
        return request * suggestion.prediction.allocation_ratio;
      });
  if (!suggestion.recommendation) return fmt("There is no request to suggest for {} yet.", name);
  const Bytes request = suggestion.recommendation->memory_request.request;
  if (request == original_request) return fmt("Keep the request of {} for {}.", request, name);
  return fmt("Ask for {} for {}{}.",
             describe_request_size(suggestion.recommendation->memory_request), name,
             original_request ? fmt(", in place of {}", *original_request) : "");
}

void print_metrics(const Suggestion& suggestion) {
  const Stream& out = get_stdout();
  const auto print_metric = [&](std::string_view label, const std::string& value,
                                const std::string& note) {
    out.print_line("  " + std::string(trim(fmt("{:<15}{:>10}   {}", label, value, note))));
  };
  const JobAttempt& job = suggestion.job;
  const MemoryRequest& memory_request = suggestion.recommendation->memory_request;
  print_metric("Request", to_string(memory_request.request),
               memory_request.nodes > 1 ? fmt("over {} nodes", memory_request.nodes) : "");
  if (memory_request.limit != memory_request.request)
    print_metric("Limit", to_string(memory_request.limit), "");
  if (const auto probability = suggestion.prediction.kill_probability) {
    print_metric("Risk of a kill",
                 *probability < 0.001 ? "< 0.1%" : fmt("{:.1f}%", *probability * 100), "");
  }
  const auto& retry_limits = suggestion.recommendation->retry_limits;
  print_metric("After a kill", to_string(retry_limits[0]),
               fmt("then {}, then {}", retry_limits[1], retry_limits[2]));
  if (const auto time = get_sufficient_time(suggestion); time != job.wall_time.limit && time) {
    print_metric(
        "Time", format_duration(*time),
        job.wall_time.limit ? fmt("it asks for {}", format_duration(*job.wall_time.limit)) : "");
  }
  if (const auto cores = suggestion.changes.cores) {
    print_metric("Cores", std::to_string(*cores),
                 fmt("it asks for {}",
                     coalesce_values(job.cores.request, job.cores.allocation).value_or(1)));
  }
}

void print_text(const Suggestion& suggestion) {
  const Stream& out = get_stdout();
  out.print(out.colorize(TextStyle::bold, wrap_text(format_headline(suggestion))));
  if (suggestion.recommendation) {
    out.print_line();
    print_metrics(suggestion);
    out.print_line();
  }
  out.print(wrap_text(suggestion.get_reason()));
  if (suggestion.prediction.basis == predict::Basis::too_little_history) {
    out.print(
        wrap_text("To build a history, measure the job with `jobfit run`, or load past jobs with "
                  "`jobfit ingest`."));
  }
  if (suggestion.recommendation && suggestion.recommendation->fitting_node_count == 0)
    out.print(wrap_text(suggestion.recommendation->fit_description));
  if (!suggestion.changes.reasons.empty())
    out.print(wrap_text(describe_changes(suggestion.changes)));
  out.print(format_directive_block(out, suggestion.changes.directives, TextStyle::plain));
}

Result<int> run_workflow_suggest(const SuggestOptions& options, WorkflowManager manager,
                                 const Config& config) {
  const SuggestQuery& query = options.query;
  if (options.json || query.cores || query.scheduler || !query.inputs.empty())
    return report_usage_error(
        {"--for cannot be combined with --json, --cores, --scheduler or --input"});
  const auto suggestion = suggest_workflow(query, manager, config);
  if (!suggestion) return propagate_error(suggestion);
  for (const std::string& warning : suggestion->warnings) print_message(warning);
  get_stdout().print(format_workflow_settings(suggestion->steps, manager));
  return kExitSuccess;
}

Result<int> run_suggest(SuggestOptions& options, const Config& config) {
  options.query.policy = options.policy.get_policy();
  options.query.scheduler = parse_enum_name<Scheduler>(options.scheduler);
  if (options.query.cores && options.query.cores < 1)
    return report_usage_error({"--cores takes a number above zero"});
  if (const auto manager = parse_enum_name<WorkflowManager>(options.manager)) {
    return run_workflow_suggest(options, *manager, config);
  }
  const auto suggestion = suggest_request(options.query, config);
  if (!suggestion) return propagate_error(suggestion);
  if (options.json) {
    get_stdout().print(serialize_suggestion(*suggestion, options.policy.name));
  } else if (!suggestion->is_subject_known) {
    return make_error(
        "{} is not a script, a job ID, or the name of a recorded job. To record a job, measure it "
        "with `jobfit run`, or load past jobs with `jobfit ingest`",
        options.query.subject);
  } else {
    print_text(*suggestion);
  }
  return kExitSuccess;
}

}  // namespace

Command make_suggest_command() {
  const auto options = std::make_shared<SuggestOptions>();
  SuggestQuery& query = options->query;
  return {
      .name = "suggest",
      .summary = "Predict a job's memory request from earlier jobs",
      .examples =
          "  jobfit suggest job.sh\n"
          "  jobfit suggest align --input reads_1.fq reads_2.fq\n"
          "  jobfit suggest 48213 --policy lean\n"
          "  jobfit suggest --for snakemake rnaseq > profile/config.yaml",
      .options = {{.names = "JOB",
                   .value_name = "SCRIPT|NAME|ID",
                   .help = "A script (- for a piped one), a job's name, or a past job",
                   .target = &query.subject,
                   .required = true},
                  {"--input", "FILE", "The files or directories that the job will read",
                   &query.inputs},
                  options->policy.make_option(),
                  {"--cores", "N", "Size the job for this number of cores", &query.cores},
                  {"--user", "USER", "Use this user's history, if you may read it", &query.user},
                  {"--scheduler", "NAME", "Write directives for this scheduler",
                   &options->scheduler, list_enum_names<Scheduler>()},
                  {"--for", "MANAGER", "Write settings for every step of the pipeline JOB",
                   &options->manager, list_enum_names<WorkflowManager>()},
                  {"--store", "DIR", "Where records are kept", &query.store},
                  {"--json", "", "Print JSON", &options->json}},
      .action = [options] {
        return load_config_for_store(options->query.store).and_then([&](const Config& config) {
          return run_suggest(*options, config);
        });
      }};
}

}  // namespace jobfit
