#pragma once

#include <atomic>
#include <set>

#include "measure/host_state.hpp"
#include "services/agent/action_logger.hpp"
#include "services/agent/job_requeuer.hpp"
#include "services/agent/process_set.hpp"

namespace jobfit {

using JobViews = std::vector<std::shared_ptr<const JobView>>;

ActionLogger::Subject make_log_subject(ProcFs& proc, const JobView& job);

// Monitors the host's memory, and terminates the job that `select_memory_victim` returns. Runs on a
// dedicated thread and reads only counters, which neither a job nor a file server can block.
class MemoryGuard {
 public:
  struct Options {
    Path proc;
    MemoryPolicy policy;
    bool enforce = false;
    std::function<void(const HostSnapshot&)> on_shortage;
  };

  MemoryGuard(Options options, ActionLogger& logger, JobRequeuer& requeuer);

  // Returns the delay until the next call.
  Seconds poll_host(Seconds time);

  // Other threads may call the remaining methods.
  // Replaces the guard's job list, and returns a host snapshot based on it.
  HostSnapshot publish_jobs(JobViews jobs, Seconds time);
  bool is_urgent() const { return is_urgent_; }

 private:
  struct PublishedJobs {
    JobViews jobs;
    Bytes non_job_average;  // Memory used outside jobs, averaged over a minute.
    bool can_swap = true;
    Seconds time{};
    bool has_held_limit = false;
  };
  struct Termination {
    std::int64_t serial = 0;
    std::string job_id;
    Seconds started_at{};
    std::optional<Seconds> killed_at;
    std::set<ProcessId> processes;
    // The script of a job that is being requeued. It is stopped, so that the job does not end first
    // and fail its dependents.
    std::optional<ProcessId> stopped_script;
    bool is_script_large = false;  // It holds a significant part of the job's memory.
    JobRequeuer::Acknowledgement is_requeue_acknowledged;
  };

  Bytes read_usable_swap(const HostMemory& memory);
  Bytes get_available_memory(bool can_swap) const;
  MemoryAvailability update_availability(const HostMemory& memory, bool can_swap, Seconds time);
  Bytes estimate_required(const JobView& job);
  void check_for_victim(const PublishedJobs& published, const HostMemory& memory,
                        MemoryAvailability availability, Seconds time);
  void start_requeue(const JobView& job, const Victim& victim, Bytes required);
  void update_stopped_script(Seconds time);
  void continue_termination(const PublishedJobs& published, PressureLevel level, Seconds time);

  Options options_;
  ActionLogger& logger_;
  JobRequeuer& requeuer_;
  ProcFs proc_;
  MemoryAvailability availability_;
  Seconds measured_at_{};
  Seconds next_decision_{};
  Seconds warned_at_{-1e9};
  std::optional<Termination> termination_;
  std::map<std::int64_t, std::set<ProcessId>> handled_jobs_;  // Signalled processes, by job serial.
  std::atomic<bool> is_urgent_ = false;

  std::mutex mutex_;
  std::shared_ptr<const PublishedJobs> published_;
  // Only the guard's thread writes these, so it may read them without `mutex_`.
  HostMemory latest_memory_;
  Bytes usable_swap_;
};

}  // namespace jobfit
