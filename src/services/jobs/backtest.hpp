#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/simulate/take_over_verdict.hpp"
#include "base/config.hpp"

namespace jobfit {

enum class BacktestKey { user, group, account, queue, name };
constexpr auto get_enum_names(BacktestKey) {
  return std::array{"user", "group", "account", "queue", "name"};
}

struct BacktestSettings {
  std::vector<std::string> files;  // If empty, the store is replayed.
  std::optional<std::string> store;
  simulate::TakeOverSettings take_over;  // If its nodes are empty, the site's are used.
  simulate::TimeWindow window;
  std::optional<Timestamp> train_since;  // Stored jobs that ended earlier are not loaded.
  std::optional<BacktestKey> group_by;
  // Replaces `group_by`: returns the key of a job in BacktestResult::groups.
  std::function<const std::string&(const JobAttempt&)> get_label;
  bool keeps_plans = false;
  bool keeps_attempts = false;
  // Called with each job as it is loaded, and again when a later record adds to it.
  std::function<void(const JobAttempt&, const DemandEstimate&)> on_job;
};

struct BacktestResult {
  simulate::PlanScore total;
  simulate::ScoresByLabel groups;
  NodeSizes nodes;
  std::optional<simulate::QueueComparison> queues;  // Absent if no job could be simulated.
  simulate::TakeOverVerdict verdict;
  bool has_kills = true;       // False if limits are kept, and the guard was not simulated.
  std::int64_t job_count = 0;  // Including those outside the window.

  // With keeps_plans: the ID and the sizing of each job in the window, in order of submission.
  std::vector<std::pair<std::string, simulate::JobSizing>> plans;
  std::vector<std::string> queued_job_ids;  // With keeps_attempts, by Attempt::job.

  std::vector<std::string> errors;
  std::vector<std::string> warnings;
};

// Another thread may read this while a backtest runs.
struct BacktestProgress {
  simulate::ProgressCounter loaded_job_count;
  simulate::ProgressCounter total_work;  // 0 until all jobs are loaded.
  simulate::ProgressCounter completed_work;
};

// Whether the hooks cover the user of a recorded job. Its recorded group counts beside the user's
// current groups, since the history may come from another host.
class HookCoverage {
 public:
  explicit HookCoverage(const HookPolicy& policy) : policy_(policy) {}

  bool covers_job(const JobAttempt& job);

 private:
  const HookPolicy& policy_;
  std::map<std::string, bool> is_covered_by_user_;
};

// The site's hook settings, as they would be with take-over turned on.
HookPolicy load_take_over_policy(const Config& config);

Result<BacktestResult> backtest_take_over(const BacktestSettings& settings, const Config& config,
                                          BacktestProgress& progress);

// The results of backtest_take_over with HookPolicy::is_limit_kept false and true, from one load
// and one simulation.
Result<std::array<BacktestResult, 2>> backtest_both_modes(BacktestSettings settings,
                                                          const Config& config);

}  // namespace jobfit
