#include "services/agent/status_reporter.hpp"

#include <unistd.h>

#include "analysis/usage/idle_time.hpp"
#include "base/host.hpp"
#include "measure/host_state.hpp"
#include "services/agent/account.hpp"
#include "services/effective_user.hpp"

namespace jobfit {
namespace {

constexpr Seconds kMinInterval{1};
// The cost of a report grows with its jobs, so this bounds the CPU time on a node with short jobs.
constexpr Seconds kMinIntervalPerJob{0.5};

JobStatus make_job_status(ProcessSet& set, std::optional<int> idle_gpu_count) {
  const Measurement measurement = set.make_record();
  return {set.get_usage(), *measurement.job, measurement.start,
          find_running_idle_time({JobRecord(), &measurement}), idle_gpu_count};
}

}  // namespace

StatusReporter::StatusReporter(Path store, bool must_exist, int cores, ActionLogger& logger)
    : store_{std::move(store)}, must_exist_(must_exist), cores_(cores), logger_(logger) {}

void StatusReporter::report_if_due(NodeMonitor& monitor, const GpuGuard& gpu_guard) {
  const Seconds time = monitor.time();
  const Seconds age = reported_at_ ? time - *reported_at_ : kNodeStatusInterval;
  if (age < std::clamp(kMinIntervalPerJob * std::ssize(reported_jobs_), kMinInterval,
                       kNodeStatusInterval)) {
    return;
  }
  std::vector<JobKey> jobs;
  for (ProcessSet& set : monitor.process_sets()) {
    if (set.is_running_job())
      jobs.emplace_back(set.serial(), set.is_confirmed(), gpu_guard.count_idle_gpus(set, time));
  }
  if (age < kNodeStatusInterval && jobs == reported_jobs_) return;
  const auto memory = read_host_memory(monitor.proc());
  if (!memory) return;
  reported_at_ = time;
  reported_jobs_ = std::move(jobs);

  JobsByUser jobs_by_user;
  for (ProcessSet& set : monitor.process_sets()) {
    if (set.is_running_job())
      jobs_by_user[set.id().uid].push_back(
          make_job_status(set, gpu_guard.count_idle_gpus(set, time)));
  }
  const NodeStatus status{
      get_host_name(), now(), memory->total, memory->available, read_load_average(monitor.proc()),
      cores_};
  const auto write_report = [this, status, jobs_by_user = std::move(jobs_by_user)] {
    const Result<> written = write_status(status, jobs_by_user);
    if (!std::exchange(has_failed_, !written) && !written)
      logger_.log_message("cannot report the node's status: " + written.error().message);
    return true;
  };
  queue_.enqueue_task({write_report, Bytes(), "report"});
}

void StatusReporter::withdraw_report(Seconds timeout) {
  const auto remove_report = [this] {
    remove_user_copies({});
    std::ignore = run_as_owner(store_.root, [&] {
      remove_node_status(store_, std::nullopt, get_host_name());
      return Result<>();
    });
    return true;
  };
  queue_.enqueue_task({remove_report, Bytes(), "report"});
  queue_.wait_until_empty(timeout);
}

// Writing as each file's reader also succeeds under NFS root squashing.
Result<> StatusReporter::write_status(NodeStatus status, const JobsByUser& jobs_by_user) {
  if (!must_exist_) std::ignore = make_directory(store_.root, 0700);
  for (const auto& [uid, jobs] : jobs_by_user) status.jobs.append_range(jobs);
  Result<> result =
      run_as_owner(store_.root, [&] { return write_node_status(store_, std::nullopt, status); });
  if (!acts_for_users(store_)) return result;
  remove_user_copies(jobs_by_user);
  for (const auto& [uid, jobs] : jobs_by_user) {
    status.jobs = jobs;
    users_with_copies_.insert(uid);
    const ScopedFileCredentials credentials(uid);
    if (auto written = write_node_status(store_, uid, status); result) result = std::move(written);
  }
  return result;
}

void StatusReporter::remove_user_copies(const JobsByUser& retained_users) {
  std::erase_if(users_with_copies_, [&](uid_t uid) {
    if (retained_users.contains(uid)) return false;
    const ScopedFileCredentials credentials(uid);
    remove_node_status(store_, uid, get_host_name());
    return true;
  });
}

}  // namespace jobfit
