#pragma once

#include <memory>

#include "analysis/guard/victim_selection.hpp"
#include "measure/sampler.hpp"
#include "schedulers/sizing_mark.hpp"
#include "services/agent/allocation_query.hpp"
#include "services/gpu/gpu_monitor.hpp"

namespace jobfit {

// Identifies a process by `pid` and `start_time`, which stays unique when a PID is reused.
struct ProcessId {
  pid_t pid = 0;
  std::uint64_t start_time = 0;

  auto operator<=>(const ProcessId&) const = default;
};

// Computes the cores in use from CPU time readings. The first gives the average since the start.
class CpuUsageMeter {
 public:
  double update_rate(Seconds cpu_time, Seconds age);

 private:
  std::optional<Seconds> age_;
  Seconds cpu_time_{};
  double rate_ = 0;
};

// An immutable snapshot of a job, for use by other threads.
struct JobView {
  struct Member {
    ProcessId id;
    std::optional<Bytes> footprint;  // As counted in `usage`; absent if possibly inherited.
    std::optional<std::chrono::nanoseconds> cpu_clock;
  };

  std::int64_t serial = 0;
  uid_t uid = 0;
  JobHostUsage usage;              // Without hugetlb pages.
  std::vector<Member> members;     // Oldest first.
  std::shared_ptr<Cgroup> cgroup;  // Only the memory guard reads it.
  bool can_swap = true;
  bool is_stale = false;  // The reservation may be that of an earlier attempt.
  Instant allocation_fetched_at;
  Instant start;
  std::optional<JobContext> context;  // Only if `usage` has a kept limit, like `comment`.
  std::string comment;
};

// A job on this host, or one user's processes outside jobs, with their sampler.
class ProcessSet {
 public:
  ProcessSet(ProcFs& proc, const ProcessClassifier& classifier,
             const ProcessClassifier::ClassifiedProcess& first, Seconds time);
  ProcessSet(const ProcessSet&) = delete;
  ProcessSet& operator=(const ProcessSet&) = delete;

  void add_process(const ProcessClassifier::ClassifiedProcess& classified);
  void collect_sample(Seconds time);
  void apply_query_result(const AllocationQuery& query);
  void record_action(GuardAction action);
  void record_oom_kill(pid_t pid, bool at_cgroup_limit);

  const ProcessSetId& id() const { return id_; }
  std::int64_t serial() const { return serial_; }
  const Sampler& sampler() const { return sampler_; }
  Seconds age(Seconds time) const { return time - started_; }
  Seconds sampled_at() const { return sampled_at_; }
  Instant allocation_fetched_at() const { return allocation_fetched_at_; }
  bool has_ended() const { return ended_; }
  bool has_first_process_exited() const;
  bool is_confirmed() const { return confirmed_; }
  bool has_owner_mismatch() const { return owner_mismatch_; }
  bool is_login_account() const { return is_login_account_; }
  // A requeued job may have a larger request, so the scheduler must be queried again.
  bool exceeds_stale_request() const;
  // Whether the job's comment shows a lowered reservation that has been raised again.
  bool has_restored_request() const;
  // With `is_permissive`, the guard holds even a job that jobfit has not lowered to its request.
  void set_scheduler_permissive(bool is_permissive);
  // False for root's helpers in a user's job, and for processes that claim another user's job.
  bool is_job() const { return id_.is_job() && !owner_mismatch_ && (confirmed_ || id_.uid != 0); }

  bool is_running_job() const { return is_job() && !ended_; }

  JobHostUsage get_usage() const;
  const std::shared_ptr<const JobView>& get_view();
  // The record's identifying fields, without the measured values.
  const Measurement& metadata() const { return record_; }
  Measurement make_record();

  // Null unless NodeMonitor measures this set's GPUs.
  JobGpuState* gpu_state() { return gpu_state_.get(); }
  void enable_gpu_state() { gpu_state_ = std::make_unique<JobGpuState>(); }

 private:
  Sampler::Options make_sampler_options(pid_t first_pid);
  bool owns_process(const Process& process) const;
  void read_environment_mark();
  void update_job_context();

  ProcFs& proc_;
  const ProcessClassifier& classifier_;
  ProcessSetId id_;
  std::int64_t serial_;
  std::vector<ProcessClassifier::ClassifiedProcess> new_processes_;
  Sampler sampler_;
  std::unique_ptr<JobGpuState> gpu_state_;
  std::shared_ptr<Cgroup> guard_cgroup_;
  bool can_swap_ = true;
  std::shared_ptr<const JobView> view_;
  Measurement record_;
  CgroupStats kmsg_oom_stats_;

  // The inputs of update_job_context.
  std::optional<JobContext> reported_job_;
  std::string comment_;
  std::optional<SizingMark> comment_mark_;
  std::optional<std::string> mark_variable_;  // The value of kSizingVariable in the job.
  std::optional<Bytes> max_request_;
  std::optional<Bytes> kept_limit_;
  Seconds mark_read_at_{-1e9};
  bool may_keep_limit_ = false;
  bool is_scheduler_permissive_ = false;
  bool is_limit_held_ = false;

  Seconds started_;
  Instant allocation_fetched_at_;
  Seconds sampled_at_{-1e9};
  CpuUsageMeter cpu_meter_;
  double cores_used_ = 0;
  bool seen_from_start_;
  bool confirmed_ = false;
  bool owner_mismatch_ = false;
  bool is_stale_ = false;
  bool is_login_account_ = false;
  bool ended_ = false;
};

}  // namespace jobfit
