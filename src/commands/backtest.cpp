#include "services/jobs/backtest.hpp"

#include "base/text.hpp"
#include "commands/all_commands.hpp"
#include "commands/format_flags.hpp"
#include "commands/store_options.hpp"
#include "render/backtest_output.hpp"
#include "render/progress_line.hpp"
#include "render/resource_backtest_output.hpp"

namespace jobfit {
namespace {

struct BacktestOptions {
  std::vector<std::string> files;
  std::optional<std::string> store;
  std::string policy;
  bool keeps_limit = false;
  bool lowers_limit = false;
  std::string decision_time;
  std::vector<std::string> nodes;
  std::optional<std::string> since;
  std::optional<std::string> until;
  std::optional<std::string> train_since;
  std::string group_by;
  std::optional<std::string> plan_path;
  std::optional<std::string> schedule_path;
  std::optional<std::string> time_plan_path;
  bool only_resources = false;
  FormatFlags format;
};

// Each of `values` is COUNTxCORESxMEMORY, where jobs may reserve all of MEMORY.
Result<NodeSizes> parse_nodes_option(std::span<const std::string> values) {
  std::vector<std::string> lines;
  for (const std::string& value : values) {
    const auto fields = split(value, 'x');
    const auto is_count = [](std::string_view field) { return parse_number<int>(field) > 0; };
    if (fields.size() != 3 || !is_count(fields[0]) || !is_count(fields[1]) ||
        parse_bytes(fields[2]).value_or(Bytes()) <= Bytes()) {
      return make_error("--nodes: expected COUNTxCORESxMEMORY, such as 16x32x500G, not '{}'",
                        value);
    }
    lines.push_back(
        fmt("count={0} cores={1} memory={2} usable={2}", fields[0], fields[1], fields[2]));
  }
  auto nodes = NodeSizes::parse_lines(lines);
  return nodes ? nodes : make_error("--nodes: {}", nodes.error().message);
}

Result<> check_output_paths(const BacktestOptions& options) {
  std::map<std::string, std::string_view> names_by_path;
  for (const auto& [name, path] :
       {std::pair("--plan", options.plan_path), std::pair("--schedule", options.schedule_path),
        std::pair("--time-plan", options.time_plan_path)}) {
    if (!path) continue;
    for (const std::string& file : options.files) {
      if (std::error_code ignored; std::filesystem::equivalent(file, *path, ignored))
        return make_error("{} would overwrite the trace {}", name, file);
    }
    if (const auto [other, is_new] = names_by_path.emplace(*path, name); !is_new)
      return make_error("{} and {} name the same file", other->second, name);
  }
  return {};
}

Result<BacktestSettings> make_settings(const BacktestOptions& options, const Config& config) {
  const auto since = parse_time_option("--since", options.since);
  const auto until = parse_time_option("--until", options.until);
  if (!since || !until) return since ? propagate_error(until) : propagate_error(since);
  if (*since && *until && *since >= *until) return make_error("--since must come before --until");
  const auto train_since = parse_time_option("--train-since", options.train_since);
  if (!train_since) return propagate_error(train_since);
  if (*train_since && !options.files.empty())
    return make_error("--train-since applies only to the store, not to a trace");
  if (*train_since && *since && *since < *train_since)
    return make_error("--train-since must not come after --since");
  if (options.keeps_limit && options.lowers_limit)
    return make_error("--keep-limit and --no-keep-limit exclude each other");
  auto nodes = parse_nodes_option(options.nodes);
  if (!nodes) return propagate_error(nodes);
  HookPolicy hook = load_take_over_policy(config);
  hook.sizing_policy =
      parse_enum_name<predict::Policy>(options.policy).value_or(hook.sizing_policy);
  hook.is_limit_kept = (hook.is_limit_kept || options.keeps_limit) && !options.lowers_limit;
  return BacktestSettings{
      .files = options.files,
      .store = options.store,
      .take_over = {std::move(hook),
                    parse_enum_name<predict::DecisionTime>(options.decision_time)
                        .value_or(predict::DecisionTime::submit),
                    std::move(*nodes)},
      .window = {*since, *until},
      .train_since = *train_since,
      .group_by = parse_enum_name<BacktestKey>(options.group_by),
      .keeps_plans = options.plan_path.has_value(),
      .keeps_attempts = options.schedule_path.has_value()};
}

Result<BacktestResult> backtest_with_progress(const BacktestSettings& settings,
                                              const Config& config) {
  BacktestProgress progress;
  const ProgressLine line([&] { return format_backtest_progress(progress); });
  return backtest_take_over(settings, config, progress);
}

Result<int> run_backtest(const BacktestOptions& options, const Config& config) {
  if (const auto checked = check_output_paths(options); !checked) return propagate_error(checked);
  auto settings = make_settings(options, config);
  if (!settings) return report_usage_error(settings.error());
  const Format format = options.format.get_format();
  predict::ResourceBacktest resource_backtest;
  if (format == Format::terminal || options.only_resources || options.time_plan_path)
    settings->on_job = std::bind_front(&predict::ResourceBacktest::add_job, &resource_backtest);
  const auto result = backtest_with_progress(*settings, config);
  if (!result) return propagate_error(result);
  for (const std::string& warning : result->warnings) print_message(warning);
  for (const std::string& error : result->errors) print_message(error);
  if (result->total.suggested.job_count == 0 && result->total.ended_count == 0) {
    if (result->job_count > 0 && (options.since || options.until))
      return make_error("no finished job was submitted between --since and --until");
    return make_error(
        "there is no finished job to replay{}",
        options.files.empty() ? ": name a trace, or `jobfit ingest` some history" : "");
  }

  const auto resources = [&] {
    const ProgressLine line([] { return "Replaying cores and time"; });
    return std::move(resource_backtest).replay_jobs(settings->window.since, settings->window.until);
  }();
  Result<> written;
  if (options.schedule_path) written = write_schedule(*options.schedule_path, *result);
  if (options.plan_path && written)
    written = write_plan(*options.plan_path, *result, settings->take_over.hook.is_limit_kept);
  if (options.time_plan_path && written)
    written = write_time_plan(*options.time_plan_path, resources);
  if (!written) return propagate_error(written);
  const int exit_status = result->errors.empty() ? kExitSuccess : kExitFailure;
  if (options.only_resources) {
    print_resource_backtest(resources.metrics, format);
    return exit_status;
  }
  if (result->total.unscored_count > 0) {
    print_message(fmt("did not score {} with no end or no peak",
                      format_count(result->total.unscored_count, "job")));
  }
  print_backtest(*result, resources.metrics, *settings, format);
  return exit_status;
}

}  // namespace

Command make_backtest_command() {
  const auto options = std::make_shared<BacktestOptions>();
  return {
      .name = "backtest",
      .summary = "Replay past jobs to show what automatic requests would have saved or killed",
      .examples =
          "  jobfit backtest --by account        the store's jobs\n"
          "  jobfit backtest --keep-limit --since 90d\n"
          "  jobfit backtest lsb.acct --nodes 16x32x500G --nodes 2x64x2T\n"
          "  jobfit backtest trace.csv.gz --plan plan.csv",
      .options = {{"TRACE", "FILE", "Traces or accounting logs; without any, the store",
                   &options->files},
                  {"--policy", "POLICY", "safe or lean; by default hook.policy, or else safe",
                   &options->policy, list_enum_names<predict::Policy>()},
                  {"--keep-limit", "", "Lower only reservations, as hook.keep_limit does",
                   &options->keeps_limit},
                  {"--no-keep-limit", "", "Lower limits too, even with hook.keep_limit",
                   &options->lowers_limit},
                  {"--decide-at", "TIME", "Size each job at submit (the default), or at its start",
                   &options->decision_time, list_enum_names<predict::DecisionTime>()},
                  {.names = "--nodes",
                   .value_name = "NODES",
                   .help = "COUNTxCORESxMEMORY, repeatable; by default the site's nodes",
                   .target = &options->nodes,
                   .takes_one_value = true},
                  {"--since", "TIME", "Score jobs submitted from then; earlier ones only train",
                   &options->since},
                  {"--until", "TIME", "Score jobs submitted before then", &options->until},
                  {"--train-since", "TIME", "Ignore the stored jobs that ended before then",
                   &options->train_since},
                  {"--by", "KEY", "A row for each group, worst first", &options->group_by,
                   list_enum_names<BacktestKey>()},
                  {"--plan", "FILE", "Write each job's requests as CSV", &options->plan_path},
                  {"--schedule", "FILE", "Write each simulated attempt as CSV",
                   &options->schedule_path},
                  {"--time-plan", "FILE", "Write each job's time estimate as CSV",
                   &options->time_plan_path},
                  {"--cores-and-time", "", "Print only the results for cores and time",
                   &options->only_resources},
                  {"--store", "DIR", "Where records are kept", &options->store},
                  options->format.make_json_option(),
                  options->format.make_csv_option()},
      .action = [options] {
        return load_config_for_store(options->store).and_then([&](const Config& config) {
          return run_backtest(*options, config);
        });
      }};
}

}  // namespace jobfit
