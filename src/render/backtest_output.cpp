#include "render/backtest_output.hpp"

#include <fcntl.h>

#include <ranges>

#include "base/text.hpp"

namespace jobfit {
namespace {

using predict::BacktestMetrics;
using simulate::PlanScore;
using simulate::QueueComparison;
using simulate::QueueMetrics;
using simulate::SizingMode;

constexpr size_t kMaxVisibleGroupCount = 20;

using Fields = std::vector<std::pair<Column, Cell>>;

double compute_kill_rate(const BacktestMetrics& metrics) {
  return static_cast<double>(metrics.kill_count) /
         static_cast<double>(std::max(metrics.job_count, 1L));
}

Fields list_score_fields(std::string label_key, Cell label, const PlanScore& score) {
  const BacktestMetrics& suggested = score.suggested;
  const BacktestMetrics& requested = score.requested;
  const auto if_requested = [&](auto value) {
    return requested.job_count > 0 ? Cell(value) : Cell();
  };
  return {{{std::move(label_key), "GROUP"}, std::move(label)},
          {{"jobs", "JOBS"}, suggested.job_count},
          {{"used_gib_hours"}, suggested.used_gib_hours},
          {{"wasted_gib_hours", "WASTED GiB-h"}, suggested.wasted_gib_hours},
          {{"kills", "KILLS"}, suggested.kill_count},
          {{"kill_rate"}, compute_kill_rate(suggested)},
          {{"lost_hours", "LOST h"}, suggested.lost_hours},
          {{"requested_jobs"}, requested.job_count},
          {{"requested_wasted_gib_hours"}, if_requested(requested.wasted_gib_hours)},
          {{"requested_kills"}, if_requested(requested.kill_count)},
          {{"requested_lost_hours"}, if_requested(requested.lost_hours)},
          {{"saved_gib_hours", "SAVED GiB-h"}, if_requested(score.get_saved_gib_hours())},
          {{"added_kills"},
           if_requested(score.suggested_where_requested.kill_count - requested.kill_count)},
          {{"added_failures", "ADDED FAILURES"}, if_requested(score.added_failure_count)},
          {{"added_failure_hours"}, if_requested(score.added_failure_hours)},
          {{"lowered_jobs"}, if_requested(score.lowered_count)},
          {{"raised_jobs"}, if_requested(score.raised_count)},
          {{"predicted_kills"}, suggested.predicted_kill_count},
          {{"observed_kills"}, suggested.observed_kill_count}};
}

// Every key exists whether or not its mode was simulated.
Fields list_queue_fields(const std::optional<QueueComparison>& simulated) {
  const QueueComparison no_queues;
  const QueueComparison& queues = simulated ? *simulated : no_queues;
  Fields fields;
  const auto add_field = [&](bool is_known, std::string key, Cell cell) {
    fields.emplace_back(Column{std::move(key)}, is_known ? std::move(cell) : Cell());
  };
  add_field(simulated.has_value(), "simulated_nodes", std::int64_t{queues.node_count});
  add_field(simulated.has_value(), "simulated_jobs", queues.job_count);
  add_field(simulated.has_value(), "oversized_jobs", queues.oversized_count);
  const auto recorded = queues.recorded_delay.value_or({});
  add_field(queues.recorded_delay.has_value(), "recorded_mean_delay_seconds", recorded.mean);
  add_field(queues.recorded_delay.has_value(), "recorded_p95_delay_seconds", recorded.p95);
  for (const SizingMode mode :
       {SizingMode::requested, SizingMode::request_is_limit, SizingMode::kept_limit}) {
    const QueueMetrics no_metrics;
    const bool is_simulated = queues.find_mode(mode) != nullptr;
    const QueueMetrics& metrics = is_simulated ? *queues.find_mode(mode) : no_metrics;
    const auto add_metric = [&](std::string_view key, Cell cell) {
      add_field(is_simulated, fmt("queue_{}_{}", get_enum_name(mode), key), std::move(cell));
    };
    add_metric("mean_delay_seconds", metrics.delay.mean);
    add_metric("p95_delay_seconds", metrics.delay.p95);
    add_metric("memory_delay_fraction", metrics.memory_delay_fraction);
    add_metric("reserved_gib_hours", metrics.reserved_gib_hours);
    add_metric("killed_jobs", metrics.killed_job_count);
    add_metric("guard_kills", metrics.guard_kill_count);
    add_metric("lost_hours", metrics.lost_hours);
    add_metric("lost_core_hours", metrics.lost_core_hours);
    add_metric("nodes_needed", std::optional<std::int64_t>(metrics.min_node_count));
    add_metric("nodes_freed", std::optional<std::int64_t>(metrics.freed_node_count));
  }
  return fields;
}

void print_total_row(const BacktestResult& result, Format format) {
  Fields fields = list_score_fields("group", {}, result.total);
  fields.append_range(list_queue_fields(result.queues));
  fields.emplace_back(Column{"verdict"}, std::string(get_enum_name(result.verdict.advice)));
  fields.emplace_back(Column{"verdict_reason"}, result.verdict.reason);
  fields.emplace_back(Column{"settings"}, make_text_cell(join(result.verdict.settings, "\n")));
  Table table({std::from_range, std::views::keys(fields)}, format);
  table.add_row({std::from_range, std::views::values(fields)});
  table.finish();
}

void print_groups(const simulate::ScoresByLabel& scores, BacktestKey key, Format format) {
  std::vector<const simulate::ScoresByLabel::value_type*> groups;
  for (const auto& group : scores) {
    if (group.second.suggested.job_count > 0) groups.push_back(&group);
  }
  std::ranges::stable_sort(groups, simulate::is_worse_score,
                           [](const auto* group) -> const PlanScore& { return group->second; });
  const auto list_fields = [&](const std::string& label, const PlanScore& score) {
    return list_score_fields(std::string(get_enum_name(key)), label, score);
  };
  Table table({std::from_range, std::views::keys(list_fields("", {}))}, format);
  const size_t visible_count = format == Format::terminal ? kMaxVisibleGroupCount : groups.size();
  for (const auto* group : groups | std::views::take(visible_count))
    table.add_row({std::from_range, std::views::values(list_fields(group->first, group->second))});
  table.finish();
  if (groups.size() > visible_count) {
    get_stdout().print_line(fmt("and {} more, none of them worse: --csv lists them all",
                                groups.size() - visible_count));
  }
}

std::string format_headline(const PlanScore& score, const HookPolicy& hook, bool has_kills) {
  const std::string subject = fmt("The {} policy{}", get_enum_name(hook.sizing_policy),
                                  hook.is_limit_kept ? " with kept limits" : "");
  if (score.requested.wasted_gib_hours <= 0) {
    return fmt("{} would have used {:.0f}% of the memory that it reserved.", subject,
               100 / (1 + score.suggested.wasted_gib_hours /
                              std::max(score.suggested.used_gib_hours, 1e-9)));
  }
  const double saved = score.get_saved_gib_hours();
  const auto added_count = score.suggested_where_requested.kill_count - score.requested.kill_count;
  return fmt("{} would have wasted {:.0f}% {} memory{}.", subject,
             std::abs(saved) / score.requested.wasted_gib_hours * 100, saved < 0 ? "more" : "less",
             has_kills ? ", with " + format_count(std::abs(added_count),
                                                  added_count < 0 ? "fewer kill" : "more kill")
                       : "");
}

void print_totals(const BacktestResult& result, const simulate::TakeOverSettings& settings) {
  const Stream& out = get_stdout();
  const PlanScore& score = result.total;
  const auto print_metrics = [&](std::string_view label, const BacktestMetrics& metrics) {
    out.print_line(fmt("  {:<24}{:>9}{:>14.1f}{:>9} {:>5.1f}%{:>12.1f}", label, metrics.job_count,
                       metrics.wasted_gib_hours, metrics.kill_count,
                       compute_kill_rate(metrics) * 100, metrics.lost_hours));
  };
  const bool has_kills = result.has_kills;
  out.print(
      out.colorize(TextStyle::bold, wrap_text(format_headline(score, settings.hook, has_kills))));
  out.print_line();
  out.print_line(
      out.colorize(TextStyle::dim, fmt("  {:<24}{:>9}{:>14}{:>16}{:>12}", "", "Jobs",
                                       "Wasted GiB-h", "Killed at first", "Hours lost")));
  if (score.requested.job_count > 0) {
    print_metrics("As requested", score.requested);
    print_metrics("As suggested", score.suggested_where_requested);
  }
  if (score.requested.job_count < score.suggested.job_count)
    print_metrics("As suggested, all jobs", score.suggested);
  out.print_line();
  std::string text = fmt(
      "Each job was sized from those that had ended before it {}. A limit below the peak counts as "
      "a kill at the very end of the run.",
      settings.decision_time == predict::DecisionTime::start ? "started" : "was submitted");
  if (!has_kills) text += " The guard's kills are not counted.";
  if (score.requested.job_count > 0) {
    text += fmt(" The hooks would have lowered {} and raised {}.",
                format_count(score.lowered_count, "request"), score.raised_count);
  }
  if (score.suggested.predicted_kill_count > 0) {
    text += fmt(" The stated risks add up to {:.1f} kills, and those jobs had {}.",
                score.suggested.predicted_kill_count, score.suggested.observed_kill_count);
  }
  out.print(wrap_text(text));
}

std::string format_delay(Seconds delay) {
  return delay > Seconds() ? format_approx_duration(delay) : "none";
}

std::string describe_constraint(const QueueMetrics& owners) {
  if (!owners.memory_delay_fraction) return "No job waited, so nothing was a constraint.";
  const double memory_percent = *owners.memory_delay_fraction * 100;
  return memory_percent >= 50
             ? fmt("Memory was the constraint for {:.0f}% of the owners' delay, and cores for the "
                   "rest.",
                   memory_percent)
             : fmt("Cores were the constraint for {:.0f}% of the owners' delay, and memory for the "
                   "rest.",
                   100 - memory_percent);
}

void print_queue_table(const QueueComparison& queues) {
  const Stream& out = get_stdout();
  const auto format_row = [](const std::array<std::string, 7>& cells) {
    const std::string row = fmt("  {:<18}{:>10}{:>10}{:>10}{:>8}{:>9}{:>13}", cells[0], cells[1],
                                cells[2], cells[3], cells[4], cells[5], cells[6]);
    return row.substr(0, row.find_last_not_of(' ') + 1);
  };
  out.print_line(out.colorize(TextStyle::dim, format_row({"", "Mean delay", "95% delay", "Reserved",
                                                          "Killed", "Lost h", "Nodes freed"})));
  if (const auto& delay = queues.recorded_delay)
    out.print_line(format_row({"Recorded", format_delay(delay->mean), format_delay(delay->p95)}));
  const double owner_gib_hours = queues.modes.front().reserved_gib_hours;
  for (const QueueMetrics& metrics : queues.modes) {
    constexpr std::array kLabels{"Owners' requests", "Request is limit", "Kept limit"};
    out.print_line(format_row(
        {kLabels[std::to_underlying(metrics.mode)], format_delay(metrics.delay.mean),
         format_delay(metrics.delay.p95),
         owner_gib_hours > 0 ? fmt("{:.0f}%", metrics.reserved_gib_hours / owner_gib_hours * 100)
                             : "-",
         std::to_string(metrics.killed_job_count), fmt("{:.0f}", metrics.lost_hours),
         metrics.freed_node_count && metrics.mode != SizingMode::requested
             ? std::to_string(*metrics.freed_node_count)
             : "-"}));
  }
}

void print_queues(const BacktestResult& result) {
  const Stream& out = get_stdout();
  if (!result.queues) {
    out.print(wrap_text(result.nodes.empty()
                            ? "To simulate the queue, give the nodes, as in --nodes 16x32x500G, or "
                              "run `jobfit nodes` on the cluster."
                            : "No finished job fits the nodes, so the queue was not simulated."));
    return;
  }
  const QueueComparison& queues = *result.queues;
  out.print_line(out.colorize(TextStyle::bold, fmt("The queue, simulated with {} on {}",
                                                   format_count(queues.job_count, "job"),
                                                   format_count(queues.node_count, "node"))));
  out.print_line();
  print_queue_table(queues);
  out.print_line();
  const QueueMetrics& owners = queues.modes.front();
  std::string text = describe_constraint(owners);
  if (owners.min_node_count && *owners.min_node_count < queues.node_count) {
    text +=
        fmt(" The owners' requests need only {} for that delay, and nodes freed count from "
            "there.",
            format_count(*owners.min_node_count, "node"));
  }
  if (queues.oversized_count > 0) {
    text += fmt(" {} left out.", format_count(queues.oversized_count, "job fits no node, and is",
                                              "jobs fit no node, and are"));
  }
  out.print(wrap_text(text + " The simulation has no fair share, user limits or dependencies, so "
                             "its delays compare the modes and are not a forecast."));
}

void print_verdict(const simulate::TakeOverVerdict& verdict) {
  constexpr std::array<std::pair<std::string_view, TextStyle>, 4> kHeadlines{
      {{"turn it on", TextStyle::success},
       {"turn it on for these users", TextStyle::success},
       {"do not turn it on", TextStyle::error},
       {"this history cannot tell", TextStyle::warning}}};
  const Stream& out = get_stdout();
  const auto& [headline, style] = kHeadlines[std::to_underlying(verdict.advice)];
  out.print_line(out.colorize(style, fmt("Verdict on take-over: {}.", headline)));
  out.print(wrap_text(verdict.settings.empty() ? verdict.reason
                                               : verdict.reason + " In the site's config.toml:"));
  if (!verdict.settings.empty()) out.print_line();
  for (const std::string& line : verdict.settings) out.print_line("  " + sanitize_text(line));
}

// Writes `header`, and then a line for each of `row_count` rows, in bounded memory.
Result<> write_rows(const Path& path, std::string_view header, size_t row_count,
                    std::function_ref<std::string(size_t)> format_row) {
  const auto file = open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
  if (!file) return propagate_error(file);
  std::string buffer = fmt("{}\n", header);
  for (size_t index = 0; index < row_count; ++index) {
    buffer += format_row(index) + '\n';
    if (std::ssize(buffer) < kMiB.count()) continue;
    if (auto written = write_all(file->get(), std::exchange(buffer, {}), path.native()); !written)
      return written;
  }
  return write_all(file->get(), buffer, path.native());
}

}  // namespace

void print_backtest(const BacktestResult& result,
                    const predict::ResourceBacktestMetrics& resource_metrics,
                    const BacktestSettings& settings, Format format) {
  if (format != Format::terminal) {
    return settings.group_by ? print_groups(result.groups, *settings.group_by, format)
                             : print_total_row(result, format);
  }
  const Stream& out = get_stdout();
  const bool has_totals = result.total.has_enough_peaks();
  if (has_totals) {
    print_totals(result, settings.take_over);
    out.print_line();
  }
  if (has_totals && settings.group_by) {
    print_groups(result.groups, *settings.group_by, format);
    out.print_line();
  }
  if (has_totals || result.queues) {
    print_queues(result);
    out.print_line();
  }
  print_resource_backtest(resource_metrics, format);
  print_verdict(result.verdict);
}

Result<> write_plan(const Path& path, const BacktestResult& result, bool is_limit_kept) {
  return write_rows(path, "job_id,attempts", result.plans.size(), [&](size_t index) {
    const auto& [id, sizing] = result.plans[index];
    std::string row = escape_csv_field(id);
    char separator = ',';
    for (const Bytes size : list_planned_requests(sizing, is_limit_kept))
      row += std::exchange(separator, ' ') + std::to_string(size.count());
    return row;
  });
}

Result<> write_schedule(const Path& path, const BacktestResult& result) {
  if (!result.queues) return make_error("--schedule requires nodes that the jobs fit: see --nodes");
  std::vector<std::pair<SizingMode, const simulate::Attempt*>> rows;
  for (const QueueMetrics& metrics : result.queues->modes) {
    for (const simulate::Attempt& attempt : metrics.attempts)
      rows.emplace_back(metrics.mode, &attempt);
  }
  std::ranges::stable_sort(rows, {}, [](const auto& row) {
    return std::tuple(row.first, row.second->start_time, row.second->job);
  });
  const auto format_row = [&](size_t index) {
    const auto& [mode, attempt] = rows[index];
    return fmt("{},{},{},{},{},{},{},{}", get_enum_name(mode),
               escape_csv_field(result.queued_job_ids[attempt->job]),
               attempt->queued_time.time_since_epoch().count(),
               attempt->start_time.time_since_epoch().count(),
               attempt->end_time.time_since_epoch().count(),
               attempt->sizing.request.reservation.count(), attempt->sizing.request.limit.count(),
               get_enum_name(attempt->result));
  };
  return write_rows(path, "mode,job_id,queued,start,end,reserved_bytes,limit_bytes,result",
                    rows.size(), format_row);
}

std::string format_backtest_progress(const BacktestProgress& progress) {
  const std::string job_count = format_thousands(static_cast<double>(progress.loaded_job_count));
  if (progress.total_work == 0) return fmt("Reading: {} jobs", job_count);
  if (progress.completed_work >= progress.total_work) return "Searching for the fewest nodes";
  return fmt("Replaying {} jobs: {}%", job_count,
             progress.completed_work * 100 / progress.total_work);
}

}  // namespace jobfit
