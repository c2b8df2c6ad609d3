#include "server/dashboard_backtest.hpp"

#include <ranges>

#include "base/json.hpp"
#include "base/string_scanning.hpp"
#include "query/report/savings.hpp"

namespace jobfit::server {
namespace {

using simulate::PlanScore;
using simulate::SizingMode;

constexpr RecentBacktestLimits kLimits{.window = kSavingsWindow,
                                       .min_scored_count = 1000,
                                       .max_scored_count = 100'000,
                                       .max_loaded_count = 150'000};

std::string format_command(const Path& store, const RecentBacktestRange& range,
                           const HookPolicy& hook, bool is_limit_kept) {
  std::string command = "jobfit backtest";
  if (is_limit_kept) command += " --keep-limit";
  if (!is_limit_kept && hook.is_limit_kept) command += " --no-keep-limit";
  command += fmt(" --policy {}", get_enum_name(hook.sizing_policy));
  if (range.train_since) command += " --train-since " + format_utc_time(*range.train_since);
  return command + fmt(" --since {} --until {} --store {}", format_utc_time(range.since),
                       format_utc_time(range.until), quote_shell_word(absolute(store).native()));
}

// Covers only the jobs that had a request, because only those can be compared.
struct ComparisonTotals {
  PlanScore sum;

  void add_score(const PlanScore& score) {
    for (const auto metrics : {&PlanScore::requested, &PlanScore::suggested_where_requested}) {
      (sum.*metrics).job_count += (score.*metrics).job_count;
      (sum.*metrics).kill_count += (score.*metrics).kill_count;
      (sum.*metrics).wasted_gib_hours += (score.*metrics).wasted_gib_hours;
      (sum.*metrics).lost_hours += (score.*metrics).lost_hours;
    }
    sum.suggested.job_count += score.suggested.job_count;
    sum.peak_count += score.peak_count;
    sum.ended_count += score.ended_count;
    sum.added_failure_count += score.added_failure_count;
  }

  // Without `has_kills`, the kills that take-over would cause are unknown.
  Json serialize(bool has_kills) const {
    const predict::BacktestMetrics& requested = sum.requested;
    const predict::BacktestMetrics& suggested = sum.suggested_where_requested;
    const auto if_known = [&](auto value) { return has_kills ? Json(value) : Json(); };
    return {{"jobs", requested.job_count},
            {"requested_wasted_gib_hours", requested.wasted_gib_hours},
            {"suggested_wasted_gib_hours", suggested.wasted_gib_hours},
            {"saved_gib_hours", sum.get_saved_gib_hours()},
            {"requested_kills", requested.kill_count},
            {"suggested_kills", if_known(suggested.kill_count)},
            {"added_kills", if_known(suggested.kill_count - requested.kill_count)},
            {"added_failures", if_known(sum.added_failure_count)},
            {"requested_lost_hours", requested.lost_hours},
            {"suggested_lost_hours", if_known(suggested.lost_hours)}};
  }
};

Json serialize_delay(const simulate::DelayStatistics& delay) {
  return {{"mean_delay_seconds", delay.mean}, {"p95_delay_seconds", delay.p95}};
}

Json serialize_queue(const std::optional<simulate::QueueComparison>& queues, SizingMode mode) {
  const simulate::QueueMetrics* metrics = queues ? queues->find_mode(mode) : nullptr;
  if (metrics == nullptr) return {};
  Json json = serialize_delay(metrics->delay);
  json.update({{"memory_delay_fraction", metrics->memory_delay_fraction},
               {"reserved_gib_hours", metrics->reserved_gib_hours},
               {"killed_jobs", metrics->killed_job_count},
               {"lost_hours", metrics->lost_hours},
               {"nodes_needed", metrics->min_node_count},
               {"nodes_freed", metrics->freed_node_count}});
  return json;
}

// Each of `commands` prints the result with the same index.
Json serialize_take_over(std::span<const BacktestResult, 2> results,
                         const std::array<std::string, 2>& commands) {
  const auto& queues = results.front().queues;
  Json modes = Json::array();
  for (const auto& [index, result] : std::views::enumerate(results)) {
    const SizingMode mode = simulate::get_take_over_mode(index == 1);
    modes.push_back({{"mode", mode},
                     {"verdict", result.verdict.advice},
                     {"verdict_reason", result.verdict.reason},
                     {"settings", result.verdict.settings},
                     {"command", commands[index]},
                     {"queue", serialize_queue(queues, mode)}});
  }
  Json simulation;
  if (queues) {
    simulation = {{"nodes", queues->node_count},
                  {"jobs", queues->job_count},
                  {"oversized_jobs", queues->oversized_count},
                  {"recorded", queues->recorded_delay.transform(serialize_delay).value_or(Json())},
                  {"requested", serialize_queue(queues, SizingMode::requested)}};
  }
  return {{"has_nodes", !results.front().nodes.empty()},
          {"simulation", std::move(simulation)},
          {"modes", std::move(modes)}};
}

}  // namespace

Result<DashboardBacktest> run_dashboard_backtest(const Path& store, predict::Policy policy,
                                                 const Config& config) {
  const auto range = find_recent_backtest_range(store, kLimits);
  if (!range) return propagate_error(range);
  DashboardBacktest backtest{*range};
  if (!*range) {
    backtest.replay_json.fill(serialize_replay(backtest, false, {}));
    return backtest;
  }
  const auto [train_since, since, until, last_end] = **range;
  backtest.calendar = Calendar::create(since, std::max(until, last_end + std::chrono::seconds(1)))
                          .value_or(Calendar());

  BacktestSettings settings{.store = store,
                            .take_over = {load_take_over_policy(config)},
                            .window = {since, until},
                            .train_since = train_since};
  settings.take_over.hook.sizing_policy = policy;
  using GroupKey = std::pair<std::array<std::string, 3>, std::optional<size_t>>;
  std::map<GroupKey, std::string> labels;
  settings.get_label = [&](const JobAttempt& job) -> const std::string& {
    const auto period = backtest.calendar.find_period(coalesce_values(job.end, job.start));
    return labels
        .try_emplace({{job.user, job.account, job.group}, period}, std::to_string(labels.size()))
        .first->second;
  };
  auto results = backtest_both_modes(settings, config);
  if (!results) return propagate_error(results);

  const auto& limit_scores = results->front().groups;
  const auto& kept_scores = results->back().groups;
  for (const auto& [key, label] : labels) {
    if (limit_scores.contains(label))
      backtest.groups_by_owner[key.first].push_back(
          {key.second, {limit_scores.at(label), kept_scores.at(label)}});
  }
  std::array<std::string, 2> commands;
  for (const size_t index : {0, 1}) {
    const bool is_limit_kept = index == 1;
    commands[index] = format_command(store, **range, settings.take_over.hook, is_limit_kept);
    backtest.has_kills[index] = (*results)[index].has_kills;
    backtest.replay_json[index] = serialize_replay(backtest, is_limit_kept, {});
  }
  backtest.take_over_json = serialize_json(serialize_take_over(*results, commands), -1);
  return backtest;
}

std::string serialize_replay(const DashboardBacktest& backtest, bool is_limit_kept,
                             std::span<const AccessScope> scopes) {
  const size_t mode_index = is_limit_kept ? 1 : 0;
  ComparisonTotals total;
  std::vector<ComparisonTotals> periods(backtest.calendar.size());
  std::map<std::string_view, ComparisonTotals> users;
  for (const auto& [owner, groups] : backtest.groups_by_owner) {
    const auto allows_owner = [&](const AccessScope& scope) {
      return scope.allows_job(owner[0], owner[1], owner[2]);
    };
    if (!std::ranges::all_of(scopes, allows_owner)) continue;
    ComparisonTotals& user = users[owner[0]];
    for (const auto& [period, scores] : groups) {
      total.add_score(scores[mode_index]);
      user.add_score(scores[mode_index]);
      if (period) periods[*period].add_score(scores[mode_index]);
    }
  }
  const bool has_kills = backtest.has_kills[mode_index];
  Json series = Json::array();
  for (const auto& [start, totals] : std::views::zip(backtest.calendar.edges, periods))
    series.emplace_back(totals.serialize(has_kills))["start"] = start;
  Json rows = Json::array();
  for (const auto& [user, totals] : users) {
    if (totals.sum.requested.job_count > 0)
      rows.emplace_back(totals.serialize(has_kills))["user"] = user;
  }
  return serialize_json({{"since", backtest.range.transform(&RecentBacktestRange::since)},
                         {"until", backtest.range.transform(&RecentBacktestRange::until)},
                         {"finished_jobs", total.sum.ended_count},
                         {"has_enough_peaks", total.sum.has_enough_peaks()},
                         {"step", backtest.calendar.step},
                         {"total", total.serialize(has_kills)},
                         {"series", std::move(series)},
                         {"rows", std::move(rows)}},
                        -1);
}

}  // namespace jobfit::server
