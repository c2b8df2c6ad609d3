#include "services/live/cluster_monitor.hpp"

#include <unistd.h>

#include "base/host.hpp"
#include "schedulers/backend.hpp"

namespace jobfit {
namespace {

constexpr Seconds kListingInterval{3};
constexpr Seconds kMaxListingAge{20};
constexpr Seconds kActivityInterval{30};
constexpr Seconds kMaxActivityAge{120};

std::optional<uid_t> find_restricted_uid(const StoreLayout& store) {
  return store.get_visible_directory() == store.history() ? std::nullopt : std::optional(geteuid());
}

ClusterView select_view(const ClusterState& state, const ClusterFilter& filter) {
  const auto includes_job = [&](const RunningJob& job) {
    return filter.scope.allows_job(
        {job.user, job.account, job.group, job.queue, job.cluster, job.name});
  };
  ClusterView view =
      select_cluster_view(state, {includes_job, filter.host, !has_filter(filter.scope)});
  std::erase_if(view.jobs, [&](const RunningJob* job) {
    return filter.issue && !std::ranges::contains(job->issues, *filter.issue);
  });
  return view;
}

}  // namespace

ClusterMonitor::ClusterMonitor(const Path& store, const Config& config)
    : restricted_user_(find_restricted_uid({store}).transform(get_user_name)),
      scheduler_(detect_local_scheduler(config)),
      policy_(MemoryPolicy::from_config(config)),
      listing_(std::bind_front(read_node_statuses,
                               get_node_status_directory({store}, find_restricted_uid({store}))),
               kListingInterval, kMaxListingAge),
      activity_([this, config] { return query_activity(*scheduler_, config); }, kActivityInterval,
                kMaxActivityAge) {}

ClusterReport ClusterMonitor::make_report(ClusterFilter filter, Seconds timeout) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + duration_cast<Clock::duration>(timeout);
  listing_.get_value({});  // Starts the read, so that it overlaps the scheduler's query.
  const auto activity = scheduler_ ? activity_.get_value(deadline) : nullptr;
  const auto listing = listing_.get_value(deadline);

  ClusterReport report{.time = now(),
                       .state = get_state(listing, activity),
                       .scheduler = scheduler_,
                       .is_pending = !listing || (scheduler_ && !activity)};
  if (restricted_user_) filter.scope.access_scopes.push_back({*restricted_user_});
  report.view = select_view(*report.state, filter);

  auto& warnings = report.warnings;
  if (!listing) warnings.emplace_back("the agents' reports have not been read yet");
  if (listing && listing->first_error)
    warnings.push_back("cannot read an agent's report: " + listing->first_error->message);
  if (!scheduler_) return report;
  const std::string_view name = get_display_name(*scheduler_);
  if (!activity) {
    warnings.push_back(fmt("{} has not responded yet", name));
  } else if (!*activity) {
    warnings.push_back(fmt("cannot list {}'s jobs: {}", name, activity->error().message));
  } else {
    report.scheduler_time = (*activity)->time;
    if (!(*activity)->node_error.empty())
      warnings.push_back(fmt("cannot list {}'s nodes: {}", name, (*activity)->node_error));
  }
  return report;
}

std::shared_ptr<const ClusterState> ClusterMonitor::get_state(
    std::shared_ptr<const NodeStatusListing> listing,
    std::shared_ptr<const ActivityResult> activity) {
  const std::scoped_lock lock(mutex_);
  if (state_ && listing == merged_listing_ && activity == merged_activity_) return state_;
  state_ = std::make_shared<const ClusterState>(merge_cluster_state(
      listing ? listing->statuses : std::span<const NodeStatus>(), listing ? listing->time : now(),
      activity && *activity ? &**activity : nullptr, policy_));
  merged_listing_ = std::move(listing);
  merged_activity_ = std::move(activity);
  return state_;
}

}  // namespace jobfit
