// Tunes the predictor's constants on job traces, and scores each trace with constants that were
// tuned on other traces.

#include <cstdio>
#include <print>

#include "formats/parse_input.hpp"
#include "schedulers/client.hpp"
#include "search.hpp"
#include "store/history/attempts.hpp"

namespace jobfit::tune {
namespace {

using predict::DecisionTime;
using predict::Policy;

constexpr std::string_view kUsage = R"(usage: ./dev tune MODE TRACE... [--also-at-start TRACE...]

  score     score the constants of tuning.hpp
  refine    improve those constants on all the traces, and print them
  validate  score each third of the traces with constants tuned on the other two thirds

The traces after --also-at-start are also replayed with each job sized at its start.
)";
constexpr size_t kFoldCount = 3;

Result<std::vector<predict::ReplayJob>> load_jobs(const std::string& path) {
  std::vector<predict::ReplayJob> jobs;
  const RecordSink sink{.on_job = [&](JobRecord&& record) {
    std::vector<JobRow> rows;
    rows.push_back(make_row(std::move(record)));
    complete_rows(rows, {}, OwnerPolicy::may_differ, now());
    jobs.push_back(predict::make_replay_job(rows.front().job,
                                            rows.front().derived.get_demand(rows.front().job)));
  }};
  return make_parse_settings(Config())
      .and_then([&](const ParseSettings& settings) { return parse_path(path, settings, sink); })
      .transform([&] { return std::move(jobs); });
}

Scenario make_scenario(const Path& path, DecisionTime decision_time,
                       std::vector<predict::ReplayJob> jobs) {
  std::ranges::stable_sort(jobs, {}, [&](const predict::ReplayJob& job) {
    return get_decision_time(job, decision_time);
  });
  return {path.stem().stem(), decision_time, std::move(jobs)};
}

void print_scores(const Scenario& scenario, const predict::Tuning& tuning) {
  for (const Policy policy : {Policy::safe, Policy::lean}) {
    const Score score =
        score_jobs(scenario.jobs,
                   {.policy = policy, .decision_time = scenario.decision_time, .tuning = &tuning});
    const predict::BacktestMetrics& metrics = score.comparison.suggested;
    const double percent_per_job = 100 / static_cast<double>(metrics.job_count);
    std::println("{:<14}{:<8}{:<6}{:>12.1f}{:>8.3f}{:>8.2f}{:>8.2f}{:>8.2f}{:>10.0f}{:>9}",
                 scenario.trace_name, get_enum_name(scenario.decision_time), get_enum_name(policy),
                 metrics.wasted_gib_hours, score.get_waste_ratio(),
                 static_cast<double>(metrics.kill_count) * percent_per_job,
                 score.added_kill_rate * 100, score.added_kill_time_share * 100,
                 metrics.predicted_kill_count, metrics.observed_kill_count);
  }
  std::fflush(stdout);
}

// Every scenario of one trace is in the same fold.
using Folds = std::array<std::vector<Scenario>, kFoldCount>;

std::vector<const Scenario*> list_scenarios(const Folds& folds,
                                            const std::vector<Scenario>* excluded_fold) {
  std::vector<const Scenario*> scenarios;
  for (const std::vector<Scenario>& fold : folds) {
    if (&fold == excluded_fold) continue;
    for (const Scenario& scenario : fold) scenarios.push_back(&scenario);
  }
  return scenarios;
}

Result<Folds> load_folds(std::span<const std::string> arguments) {
  Folds folds;
  size_t trace_count = 0;
  bool is_also_at_start = false;
  for (const std::string& argument : arguments) {
    if (argument == "--also-at-start") {
      is_also_at_start = true;
      continue;
    }
    const auto jobs = load_jobs(argument);
    if (!jobs) return propagate_error(jobs);
    if (std::ranges::none_of(*jobs, [](const auto& job) { return job.outcome.has_value(); }))
      return make_error("{} has no job with a peak", argument);
    std::vector<Scenario>& fold = folds[trace_count++ % kFoldCount];
    fold.push_back(make_scenario(argument, DecisionTime::submit, *jobs));
    if (is_also_at_start) fold.push_back(make_scenario(argument, DecisionTime::start, *jobs));
  }
  return folds;
}

Result<> run_tuner(std::string_view mode, std::span<const std::string> arguments) {
  const auto folds = load_folds(arguments);
  if (!folds) return propagate_error(folds);
  if (mode == "validate" && folds->back().empty())
    return make_error("validate needs at least {} traces", kFoldCount);
  predict::Tuning tuning;
  if (mode == "refine") {
    tuning = refine_tuning(tuning, list_scenarios(*folds, nullptr));
    std::print("{}", format_tuning(tuning));
  }
  std::println("{:<28}{:>12}{:>8}{:>8}{:>8}{:>8}{:>10}{:>9}", "", "wasted GiB-h", "/owners",
               "kill %", "added %", "time %", "predicted", "observed");
  for (const std::vector<Scenario>& fold : *folds) {
    if (mode == "validate") tuning = search_tuning(list_scenarios(*folds, &fold));
    for (const Scenario& scenario : fold) print_scores(scenario, tuning);
  }
  return {};
}

}  // namespace
}  // namespace jobfit::tune

int main(int argument_count, char** argument_values) {
  const std::vector<std::string> arguments(argument_values + 1, argument_values + argument_count);
  if (arguments.size() < 2 ||
      !std::ranges::contains(std::array{"score", "refine", "validate"}, arguments.front())) {
    std::print(stderr, "{}", jobfit::tune::kUsage);
    return 2;
  }
  const auto result = jobfit::tune::run_tuner(arguments.front(), std::span(arguments).subspan(1));
  if (!result) std::println(stderr, "tune: {}", result.error().message);
  return result ? 0 : 1;
}
