#include "analysis/simulate/take_over_verdict.hpp"

#include "base/text.hpp"

namespace jobfit::simulate {
namespace {

constexpr double kMaxFailedJobFraction = 0.01;
constexpr double kMaxFailedTimeFraction = 0.03;
constexpr double kMinSavedFraction = 0.05;  // Of the owners' waste.

// With fewer jobs, one failure exceeds kMaxFailedJobFraction.
constexpr std::int64_t kMinJobCount = 100;
constexpr std::int64_t kMinJobCountPerUser = 20;
constexpr double kMinComparableFraction = 0.5;

// Any change to the requests reorders the queue, which moves the mean delay a little.
constexpr double kMaxDelayFactor = 1.1;
constexpr Seconds kDelayTolerance{60};

constexpr size_t kMaxSettingWidth = 76;

double divide_or_zero(auto dividend, auto divisor) {
  return divisor > 0 ? static_cast<double>(dividend) / static_cast<double>(divisor) : 0;
}

double get_saved_fraction(const PlanScore& score) {
  return divide_or_zero(score.get_saved_gib_hours(), score.requested.wasted_gib_hours);
}

double get_failed_job_fraction(const PlanScore& score) {
  return divide_or_zero(score.added_failure_count, score.requested.job_count);
}

double get_failed_time_fraction(const PlanScore& score) {
  return divide_or_zero(score.added_failure_hours, score.run_hours);
}

bool has_excess_failures(const PlanScore& score) {
  return get_failed_job_fraction(score) > kMaxFailedJobFraction ||
         get_failed_time_fraction(score) > kMaxFailedTimeFraction;
}

bool is_beneficial(const PlanScore& score) {
  return !has_excess_failures(score) && get_saved_fraction(score) >= kMinSavedFraction;
}

std::string describe_failures(const PlanScore& score) {
  if (score.added_failure_count == 0) return "no added failure";
  return fmt("added failures in {:.1f}% of jobs and {:.1f}% of run time",
             get_failed_job_fraction(score) * 100, get_failed_time_fraction(score) * 100);
}

std::string describe_drawback(const PlanScore& total) {
  if (has_excess_failures(total)) {
    return fmt("it causes {}, where the bounds are {:g}% and {:g}%", describe_failures(total),
               kMaxFailedJobFraction * 100, kMaxFailedTimeFraction * 100);
  }
  const double saved_percent = get_saved_fraction(total) * 100;
  return saved_percent < 0 ? fmt("it wastes {:.1f}% more memory than the owners", -saved_percent)
                           : fmt("it saves only {:.1f}% of the wasted memory", saved_percent);
}

// Sentences, or "" if the history supports a verdict.
std::string find_missing_evidence(const PlanScore& total,
                                  const std::optional<QueueComparison>& queues,
                                  const HookPolicy& hook) {
  if (divide_or_zero(total.comparable_count, total.ended_count) < kMinComparableFraction) {
    return fmt(
        "It cannot be evaluated: the memory request and the peak are both known for {} of its {}.",
        total.comparable_count == 0 ? "none" : fmt("only {}", total.comparable_count),
        format_count(total.ended_count, "finished job"));
  }
  if (total.comparable_count < kMinJobCount) {
    return fmt("It has {} with a memory request and a peak, and a verdict needs {}.",
               format_count(total.comparable_count, "job"), kMinJobCount);
  }
  if (!hook.is_limit_kept) return "";
  if (!queues) {
    return "With kept limits, a job is killed only if its node runs out of memory, so a verdict "
           "needs a simulation on the site's nodes.";
  }
  return queues->oversized_count > queues->job_count
             ? "Most of its jobs do not fit the nodes, so their kills were not simulated."
             : "";
}

// A sentence, or "" if the delay is acceptable or unknown.
std::string describe_delay_increase(const std::optional<QueueComparison>& queues,
                                    const HookPolicy& hook) {
  const QueueMetrics* metrics =
      queues ? queues->find_mode(get_take_over_mode(hook.is_limit_kept)) : nullptr;
  if (metrics == nullptr) return "";
  const Seconds owner_delay = queues->find_mode(SizingMode::requested)->delay.mean;
  if (metrics->delay.mean <= owner_delay * kMaxDelayFactor + kDelayTolerance) return "";
  return fmt("It raises the simulated mean delay from {} to {}.",
             format_approx_duration(owner_delay), format_approx_duration(metrics->delay.mean));
}

std::string quote_toml_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const bool is_escaped = c == '"' || c == '\\' || c == 127 || (c >= 0 && c < ' ');
    quoted += is_escaped ? fmt("\\u{:04X}", int{c}) : std::string(1, c);
  }
  return quoted + '"';
}

std::vector<std::string> format_settings(const HookPolicy& hook,
                                         std::span<const std::string> users) {
  std::vector<std::string> lines{"hook.mode = \"take_over\""};
  if (hook.sizing_policy != HookPolicy().sizing_policy)
    lines.push_back(fmt("hook.policy = \"{}\"", get_enum_name(hook.sizing_policy)));
  if (hook.is_limit_kept) lines.emplace_back("hook.keep_limit = true");
  if (users.empty()) return lines;
  lines.emplace_back("hook.users = [");
  for (const std::string& user : users) {
    const std::string element = quote_toml_string(user) + (&user == &users.back() ? "]" : ",");
    if (&user != &users.front()) {
      if (lines.back().size() + element.size() >= kMaxSettingWidth) lines.emplace_back(" ");
      lines.back() += ' ';
    }
    lines.back() += element;
  }
  if (!hook.groups.empty()) lines.emplace_back("hook.groups = []");
  return lines;
}

TakeOverVerdict select_users(const PlanScore& total, const ScoresByLabel& scores_by_user,
                             const HookPolicy& hook) {
  std::vector<std::string> users;
  PlanScore selected;
  double saved_gib_hours = 0;
  for (const auto& [user, score] : scores_by_user) {
    if (user.empty() || score.comparable_count < kMinJobCountPerUser || !is_beneficial(score))
      continue;
    users.push_back(user);
    saved_gib_hours += score.get_saved_gib_hours();
    selected.comparable_count += score.comparable_count;
    selected.requested.job_count += score.requested.job_count;
    selected.run_hours += score.run_hours;
    selected.added_failure_count += score.added_failure_count;
    selected.added_failure_hours += score.added_failure_hours;
  }
  const std::string drawback = fmt("For the whole site, {}.", describe_drawback(total));
  if (selected.comparable_count < kMinJobCount) return {TakeOverAdvice::do_not_turn_on, drawback};
  return {TakeOverAdvice::turn_on_for_users,
          fmt("{} For {} it saves {} GiB-hours, {:.0f}% of the site's waste, with {}.", drawback,
              users.size() == 1 ? "this user" : "these users", format_thousands(saved_gib_hours),
              divide_or_zero(saved_gib_hours, total.requested.wasted_gib_hours) * 100,
              describe_failures(selected)),
          users, format_settings(hook, users)};
}

}  // namespace

TakeOverVerdict decide_take_over(const PlanScore& total, const ScoresByLabel& scores_by_user,
                                 const std::optional<QueueComparison>& queues,
                                 const HookPolicy& hook) {
  if (std::string reason = find_missing_evidence(total, queues, hook); !reason.empty())
    return {TakeOverAdvice::cannot_tell, std::move(reason)};
  if (!is_beneficial(total)) return select_users(total, scores_by_user, hook);
  if (std::string reason = describe_delay_increase(queues, hook); !reason.empty())
    return {TakeOverAdvice::do_not_turn_on, std::move(reason)};
  return {.advice = TakeOverAdvice::turn_on,
          .reason = fmt("It saves {:.0f}% of the wasted memory, with {}.",
                        get_saved_fraction(total) * 100, describe_failures(total)),
          .settings = format_settings(hook, {})};
}

}  // namespace jobfit::simulate
