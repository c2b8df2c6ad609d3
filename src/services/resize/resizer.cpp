#include "services/resize/resizer.hpp"

#include <unistd.h>

#include <random>
#include <ranges>

#include "base/string_scanning.hpp"
#include "services/effective_user.hpp"
#include "services/hook/review.hpp"
#include "services/hook/site_qualification.hpp"
#include "services/node_sizes.hpp"
#include "services/resize/user_pass.hpp"

namespace jobfit {
namespace {

constexpr std::chrono::days kChangeRetention{90};
// A log's modification time comes from the file server's clock.
constexpr std::chrono::minutes kClockTolerance{1};
constexpr size_t kMaxPrintedIdCount = 8;

}  // namespace

Result<Resizer> Resizer::create(ResizeSettings settings, Config config) {
  auto store = locate_store(settings.store, config);
  if (!store) return propagate_error(store);
  if (const auto valid = StoreLayout{*store}.check_format(); !valid) return propagate_error(valid);
  config = override_scheduler(std::move(config), settings.queue.scheduler);
  return Resizer(std::move(settings), std::move(config), std::move(*store));
}

Resizer::Resizer(ResizeSettings settings, Config config, Path store)
    : settings_(std::move(settings)),
      config_(std::move(config)),
      store_(std::move(store)),
      policy_(load_hook_policy(settings_.queue.scheduler, config_)),
      state_{RequestLimiter(config_)} {
  // As with `submit`, the hooks' bounds and scope do not apply to what the owner asks for.
  if (!settings_.is_site)
    policy_ = {.mode = HookMode::take_over, .is_limit_kept = policy_.is_limit_kept};
  policy_.sizing_policy = settings_.policy.value_or(policy_.sizing_policy);
}

// `jobs` is the user's part of the site's listing, if there is one. Unless acts_for_users, the
// caller then holds the lock.
Result<> Resizer::run_user_pass(const std::string& user, std::optional<std::vector<QueuedJob>> jobs,
                                PassSummary& summary) {
  const auto run = [&]() -> Result<> {
    const Spool spool(store_, geteuid());
    const ChangeLog log(spool);
    QueueQuery query = settings_.queue;
    query.user = user;
    Result<Fd> lock;
    bool is_stale = false;
    if (!settings_.is_dry_run) {
      if (!jobs || acts_for_users({store_})) {
        lock = log.acquire_lock();
        if (!lock) return propagate_error(lock);
        is_stale = log.get_modification_time() >= listing_time_ - kClockTolerance;
        log.remove_changes_before(listing_time_ - kChangeRetention);
      }
      for (const RequestChange& change :
           ChangeExecutor(query, log, state_.limiter, config_).recover_changes()) {
        settings_.on_change(change, true);
        is_stale = true;
      }
    }
    if (!jobs || is_stale) {
      state_.limiter.reserve_requests(1);
      state_.limiter.wait_for_rate(1);
      auto listed = list_queued_jobs(query, config_);
      if (!listed) return propagate_error(listed);
      jobs = std::move(*listed);
    }
    resize_user_jobs({settings_, query, policy_, nodes_, config_, store_, spool, state_}, *jobs,
                     summary);
    return {};
  };
  if (!acts_for_users({store_})) return run();
  const auto account = find_user(user);
  return account ? run_as_user(*account, run) : make_error("cannot find user {}", user);
}

Result<PassSummary> Resizer::run_pass() {
  PassSummary summary;
  state_.limiter.start_pass();
  listing_time_ = floor<std::chrono::seconds>(now());
  if (nodes_.empty() && settings_.queue.cluster.empty())
    nodes_ = get_current_node_sizes(settings_.queue.scheduler, config_);
  if (const std::string& user = settings_.queue.user; !user.empty()) {
    if (!is_user_covered(policy_, user)) {
      summary.matched_ids.insert_range(settings_.ids);
      return summary;
    }
    return run_user_pass(user, std::nullopt, summary).transform([&] { return std::move(summary); });
  }
  Result<Fd> lock;
  if (!settings_.is_dry_run && !acts_for_users({store_})) {
    const ChangeLog log({store_, geteuid()});
    lock = log.acquire_lock();
    if (!lock) return propagate_error(lock);
    log.remove_changes_before(listing_time_ - kChangeRetention);
  }
  auto jobs = list_queued_jobs(settings_.queue, config_);
  if (!jobs) return propagate_error(jobs);
  std::map<std::string, std::vector<QueuedJob>> jobs_by_user;
  for (QueuedJob& job : *jobs) jobs_by_user[job.user].push_back(std::move(job));
  std::erase_if(state_.users,
                [&](const auto& entry) { return !jobs_by_user.contains(entry.first); });
  // In random order, so that resize.requests_per_pass does not always leave out the same users.
  std::vector users(std::from_range, jobs_by_user | std::views::keys);
  std::ranges::shuffle(users, std::minstd_rand(std::random_device()()));
  for (const std::string& user : users) {
    if (!is_user_covered(policy_, user)) continue;
    if (const auto result = run_user_pass(user, std::move(jobs_by_user[user]), summary); !result)
      summary.errors.push_back(fmt("skipped the jobs of {}: {}", user, result.error().message));
  }
  return summary;
}

Result<> Resizer::move_dependents(RerunIds rerun_ids) {
  const auto jobs = list_queued_jobs(settings_.queue, config_);
  if (!jobs) return propagate_error(jobs);
  if (std::ranges::all_of(*jobs, &std::string::empty, &QueuedJob::dependency)) return {};
  SiblingQuery query{.queue = settings_.queue, .store = settings_.store};
  for (const std::string& id : rerun_ids | std::views::keys)
    query.numbers.emplace(get_leading_digits(id));
  for (const auto& [id, commands] : plan_dependency_changes(
           settings_.queue, *jobs, load_siblings(query, config_), std::move(rerun_ids), {})) {
    const auto moved = run_job_commands(commands, 1, state_.limiter);
    settings_.on_message(
        moved ? fmt("Job {} now waits for the retry.", id)
              : fmt("Job {} does not wait for the retry: {}.", id, moved.error().message));
  }
  return {};
}

std::string format_change_message(const RequestChange& change, bool is_made) {
  const size_t printed_count = std::min(change.ids.size(), kMaxPrintedIdCount);
  std::string ids = join(std::span(change.ids).first(printed_count), ", ");
  if (printed_count < change.ids.size())
    ids += fmt(" and {} more", change.ids.size() - printed_count);
  constexpr auto kVerbs = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"Resized", "Would resize"}, {"Requeued", "Would requeue"}, {"Shrank", "Would shrink"}});
  const auto& [past, conditional] = kVerbs[std::to_underlying(change.kind)];
  return fmt("{} {} from {} to {}{}. {}", is_made ? past : conditional, ids,
             change.previous_request, change.request,
             change.limit ? fmt(", with a limit of {}", *change.limit) : "", change.reason);
}

Config override_scheduler(Config config, Scheduler scheduler) {
  std::ignore = config.merge(fmt("site.scheduler = '{}'", get_enum_name(scheduler)), "");
  return config;
}

int get_configured_retry_count(const Config& config) {
  return static_cast<int>(std::clamp(config.get<double>("resize.retries").value_or(0), 0.0, 100.0));
}

}  // namespace jobfit
