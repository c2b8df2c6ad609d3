#pragma once

// Keeps the memory requests of jobs in the queue in line with what their siblings have shown.

#include "analysis/sizing/hook_policy.hpp"
#include "services/change_index.hpp"
#include "services/resize/dependents.hpp"
#include "services/resize/request_limiter.hpp"

namespace jobfit {

// The largest expected difference between this host's clock and the scheduler's.
inline constexpr std::chrono::minutes kSubmitTimeTolerance{10};

struct ResizeSettings {
  QueueQuery queue;
  std::vector<std::string> ids;  // If empty, all the jobs in `queue`.
  // A site acts under the hooks' settings. Otherwise the jobs are the caller's own.
  bool is_site = false;
  std::optional<predict::Policy> policy;  // Overrides the default, or the site's.
  int max_retry_count = 0;                // For each job. 0 requeues nothing.
  bool is_dry_run = false;
  bool is_following = false;  // More passes will follow.
  bool may_lower = true;
  // The script, if the caller has just submitted it. Its opt-out is then overridden.
  std::optional<std::string> submitted_script;
  std::optional<std::string> store;

  // `is_made` is false in a dry run, and where a site only advises.
  std::function<void(const RequestChange&, bool is_made)> on_change;
  // Optional: why job `id` is unchanged. `is_blocked` is false if it needs no change.
  std::function<void(const std::string& id, const std::string& reason, bool is_blocked)> on_kept;
  std::function<void(const std::string&)> on_message;  // Sentences.
};

// The state of the selected jobs after a pass.
struct PassSummary {
  std::int64_t active_count = 0;  // Jobs and elements that run, or that wait and can still start.
  std::int64_t ended_count = 0;   // Those with a record of their end.
  int change_count = 0;
  bool has_unrecorded_end = false;    // The queue shows an end that accounting does not have yet.
  bool has_deferred_changes = false;  // resize.requests_per_pass left some for the next pass.
  std::set<std::string> matched_ids;  // Those of ResizeSettings::ids that are in the queue.
  std::set<std::string> unfinished_ids;  // Only if ResizeSettings::ids is set.
  ChangesByJob changes;                  // Likewise: all changes to those jobs so far.
  std::vector<std::string> errors;
};

// What one pass leaves for the next.
struct ResizeState {
  RequestLimiter limiter;
  std::map<std::string, QueuedJobDetails> details_by_job;
  std::map<std::string, int> failure_counts;
  std::set<std::string> rejected_changes;  // Those that failed repeatedly, or were only printed.
  std::set<std::string> dependency_resets;
  std::set<std::string> reported_jobs;  // To ResizeSettings::on_kept.
  struct UserState {
    std::set<std::string> running_numbers;
    predict::UserHistory siblings;  // They leave the queue before an ingest stores them.
    bool has_listed_recent_jobs = false;
  };
  std::map<std::string, UserState> users;
};

class Resizer {
 public:
  static Result<Resizer> create(ResizeSettings settings, Config config);

  // Fails only if the queue cannot be listed or the caller's log cannot be locked.
  Result<PassSummary> run_pass();

  // For jobs that were resubmitted under new IDs: moves their dependents to those.
  Result<> move_dependents(RerunIds rerun_ids);

  ResizeSettings& settings() { return settings_; }
  const Config& config() const { return config_; }
  RequestLimiter& limiter() { return state_.limiter; }

 private:
  Resizer(ResizeSettings settings, Config config, Path store);

  Result<> run_user_pass(const std::string& user, std::optional<std::vector<QueuedJob>> jobs,
                         PassSummary& summary);

  ResizeSettings settings_;
  Config config_;
  Path store_;
  HookPolicy policy_;
  NodeSizes nodes_;
  ResizeState state_;
  Timestamp listing_time_;
};

// "Resized 12_[5-40] from 8 GiB to 1 GiB. The last 4 jobs of this name needed ..."
std::string format_change_message(const RequestChange& change, bool is_made);

// `config`, with which records come from `scheduler` even if another one is on PATH.
Config override_scheduler(Config config, Scheduler scheduler);

// resize.retries
int get_configured_retry_count(const Config& config);

}  // namespace jobfit
