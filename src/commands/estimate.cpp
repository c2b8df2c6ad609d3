#include "services/estimate/estimate.hpp"

#include "analysis/sizing/recommendation.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "commands/all_commands.hpp"
#include "render/terminal.hpp"
#include "services/node_sizes.hpp"

namespace jobfit {
namespace {

constexpr size_t kMaxVisibleFileCount = 8;

struct EstimateOptions {
  EstimateQuery query;
  std::optional<double> variables;
  std::optional<int> ranks;
  std::optional<int> nodes;
  std::string scheduler;
  std::string queue;
  bool json = false;
};

struct EstimateOutput {
  EstimateResult result;
  Recommendation recommendation;
};

Result<> resolve_options(EstimateOptions& options) {
  EstimateQuery& query = options.query;
  if (!query.grid && query.inputs.empty() && !query.problem_size) {
    return make_error("give --grid, --input or --size (see 'jobfit estimate --help')");
  }
  for (const auto number :
       {options.variables, query.copy_count, query.problem_size,
        std::optional<double>(options.ranks), std::optional<double>(options.nodes)}) {
    const bool is_valid = number > 0 && number < 1e18;
    if (number && !is_valid) return make_error("{} is not a number above zero", *number);
  }
  query.variable_count = options.variables.value_or(1);
  query.rank_count = options.ranks.value_or(options.nodes.value_or(1));
  if (options.nodes > query.rank_count) return make_error("--nodes must not exceed --ranks");
  return {};
}

void print_json(const EstimateOutput& output, int rank_count) {
  const Estimate& estimate = output.result.estimate;
  Json json{{"peak_bytes", estimate.get_peak()},
            {"low_bytes", estimate.get_lower_bound()},
            {"high_bytes", estimate.get_upper_bound()},
            {"per_rank_bytes", estimate.get_peak() / rank_count},
            {"requested_bytes", output.recommendation.memory_request.request},
            {"limit_bytes", output.recommendation.memory_request.limit},
            {"nodes_that_fit", output.recommendation.fitting_node_count},
            {"directive", output.recommendation.directive},
            {"law", nullptr},
            {"exponent", nullptr},
            {"parts", Json::array()},
            {"files", Json::array()},
            {"trials", Json::array()}};
  if (estimate.extrapolation) {
    json["law"] = get_growth_model_name(estimate.extrapolation->model);
    json["exponent"] = estimate.extrapolation->model.exponent;
  }
  for (const EstimateTerm& part : estimate.terms) {
    json["parts"].push_back({{"what", part.description}, {"bytes", part.size}});
  }
  for (const auto& [file, size] : output.result.files) {
    json["files"].push_back({{"file", file.native()}, {"bytes", size.size}, {"basis", size.basis}});
  }
  for (const Trial& trial : output.result.trials) {
    json["trials"].push_back({{"size", trial.size}, {"peak_bytes", trial.peak}});
  }
  get_stdout().print(serialize_json(json));
}

void print_row(Bytes size, std::string_view description) {
  get_stdout().print(wrap_text(description, fmt("  {:>10}   ", size)));
}

void print_evidence(const EstimateResult& result) {
  for (const Trial& trial : result.trials) {
    print_row(trial.peak, fmt("{} at size {:g}",
                              result.trial_name.empty() ? "trial" : result.trial_name, trial.size));
  }
  if (result.files.size() > kMaxVisibleFileCount) return;
  for (const auto& [file, size] : result.files) {
    const std::string_view sample_suffix =
        size.basis == DecompressedSize::Basis::sampled ? ", estimated from its start" : "";
    print_row(size.size,
              size.basis == DecompressedSize::Basis::plain
                  ? file.native()
                  : fmt("{}, unpacked from {}{}", file.native(), size.stored_size, sample_suffix));
  }
  if (!result.trials.empty() || !result.files.empty()) get_stdout().print_line();
}

void print_text(const EstimateOutput& output, int rank_count) {
  const Stream& out = get_stdout();
  const Estimate& estimate = output.result.estimate;
  out.print_line(out.colorize(
      TextStyle::bold,
      fmt("It should need about {}{}.", estimate.get_peak(),
          estimate.extrapolation
              ? fmt(", from {} to {}", estimate.get_lower_bound(), estimate.get_upper_bound())
              : "")));
  out.print_line();
  print_evidence(output.result);
  for (const EstimateTerm& part : estimate.terms) print_row(part.size, "= " + part.description);
  if (rank_count > 1)
    print_row(estimate.get_peak() / rank_count, fmt("for each of {} ranks", rank_count));
  out.print_line();
  out.print(wrap_text(fmt("Ask for {} in total, and measure the first run with `jobfit run`. {}",
                          output.recommendation.memory_request.request,
                          output.recommendation.fit_description)));
  if (output.recommendation.directive) out.print_line("  " + *output.recommendation.directive);
}

Result<int> run_estimate(const EstimateOptions& options, const Config& config) {
  auto result = estimate_memory(options.query, config);
  if (!result) return propagate_error(result);
  const auto scheduler = parse_enum_name<Scheduler>(options.scheduler).or_else([&] {
    return detect_local_scheduler(config);
  });
  const NodeSizes nodes = get_current_node_sizes(scheduler, config);
  const JobAttempt job{.scheduler = scheduler,
                       .queue = options.queue,
                       .cores = {.request = options.query.rank_count},
                       .nodes = options.nodes};
  const DemandEstimate demand{.required = result->estimate.get_upper_bound(),
                              .completed_allocation = Bytes()};
  EstimateOutput output{
      std::move(*result),
      recommend_resources({.job = job, .nodes = nodes, .demand = &demand}).value()};
  if (scheduler) add_directive(output.recommendation, *scheduler, {}, config);
  (options.json ? print_json : print_text)(output, options.query.rank_count);
  return kExitSuccess;
}

}  // namespace

Command make_estimate_command() {
  const auto options = std::make_shared<EstimateOptions>();
  EstimateQuery& query = options->query;
  return {.name = "estimate",
          .summary = "Estimate the memory of a job that has never run",
          .examples =
              "  jobfit estimate --grid 1000x1000x200 --variables 5 --type double --ranks 16\n"
              "  jobfit estimate --input reads.fq.gz --copies 2\n"
              "  for n in 100 200 400; do jobfit run --size $n -- ./solve $n; done\n"
              "  jobfit estimate --size 4000",
          .options =
              {{"--grid", "SHAPE", "The grid's dimensions, such as 1000x1000x200 or 512^3",
                &query.grid},
               {"--variables,--vars", "N", "Values stored for each point; 1 by default",
                &options->variables},
               {"--type", "TYPE", "The type of each value, or its size in bytes; double by default",
                &query.type},
               {"--input", "FILE", "Files or directories that are read into memory", &query.inputs},
               {"--copies", "N", "Copies of the input that are in memory at once; 1 by default",
                &query.copy_count},
               {"--size", "N", "The problem size to extrapolate the trials of `run --size` to",
                &query.problem_size},
               {"--name", "NAME",
                "Use the trials with this name; by default, that of the latest trial", &query.name},
               {"--trial", "SIZE=PEAK", "A trial measured some other way", &query.trials},
               {"--ranks", "N", "MPI ranks that share the memory", &options->ranks},
               {"--nodes", "N", "The number of nodes; 1 by default", &options->nodes},
               {"--queue", "QUEUE", "Fit the nodes of this queue", &options->queue},
               {"--scheduler", "NAME", "Write the directive for this scheduler",
                &options->scheduler, list_enum_names<Scheduler>()},
               {"--store", "DIR", "Where records are kept", &query.store},
               {"--json", "", "Print JSON", &options->json}},
          .action = [options]() -> Result<int> {
            if (const Result<> valid = resolve_options(*options); !valid)
              return report_usage_error(valid.error());
            return load_validated_config().and_then(
                [&](const Config& config) { return run_estimate(*options, config); });
          }};
}

}  // namespace jobfit
