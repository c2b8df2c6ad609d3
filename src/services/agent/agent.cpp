#include "services/agent/agent.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/host.hpp"
#include "measure/oom_kill_monitor.hpp"
#include "services/agent/async_record_writer.hpp"
#include "services/agent/cpu_and_login_guard.hpp"
#include "services/agent/gpu_guard.hpp"
#include "services/agent/guard_reporter.hpp"
#include "services/agent/memory_guard.hpp"
#include "services/agent/metrics.hpp"
#include "services/agent/oom_score_adjuster.hpp"
#include "services/agent/recording.hpp"
#include "services/agent/status_reporter.hpp"
#include "services/doctor.hpp"
#include "store/checksum.hpp"
#include "store/spool/spool.hpp"

namespace jobfit {
namespace {

std::atomic<bool> g_stopping = false;

// Returns whether mlockall succeeded. Without privileges the agent works while memory is plentiful.
bool prepare_for_low_memory() {
  constexpr int kMclOnFault = 4;  // Since Linux 4.4: stacks are locked only as they grow.
  mallopt(M_ARENA_MAX, 1);
  rlimit file_limit{};
  getrlimit(RLIMIT_NOFILE, &file_limit);
  file_limit.rlim_cur = file_limit.rlim_max;  // Under cgroup v1 each job needs two descriptors.
  setrlimit(RLIMIT_NOFILE, &file_limit);
  if (geteuid() != 0) return false;
  if (const auto score_file = open_file("/proc/self/oom_score_adj", O_WRONLY))
    std::ignore = write_all(score_file->get(), "-1000", "");
  if (mlockall(MCL_CURRENT) != 0) return false;
  return mlockall(MCL_FUTURE | kMclOnFault) == 0 || mlockall(MCL_FUTURE) == 0;
}

// A systemd service has no HOME. Hosts may share a home directory.
Path get_state_directory() {
  const auto home = get_environment_variable("HOME");
  return home ? Path(*home) / ".local/state/jobfit" / ("agent-" + get_host_name())
              : "/var/lib/jobfit-agent";
}

// Records that wait for one store must not be written to another.
Path get_buffer_directory(const Path& store) {
  return get_state_directory() / "records" /
         fmt("{:016x}", compute_checksum(absolute(store).native()));
}

class Agent {
 public:
  Agent(const AgentRequest& request, const Config& config, const Path& store, Fd recording)
      : policy_(MemoryPolicy::from_config(config)),
        keeps_limits_(config.get<bool>("hook.keep_limit").value_or(false)),
        enforce_(request.enforce || keeps_limits_ ||
                 config.get<bool>("guard.memory").value_or(false)),
        has_user_labels_(config.get<bool>("agent.metrics_users").value_or(false)),
        recording_(std::move(recording)),
        logger_(request.sanitize_text),
        record_writer_(store, store == config.get<std::string>("store"),
                       get_buffer_directory(store), logger_),
        monitor_({request.proc,
                  [this](const ProcessSetId& id) {
                    return id.is_job() || cpu_login_guard_.has_login_limits(id);
                  },
                  [this](const std::string& text) { logger_.log_message(text); }},
                 config),
        cores_(count_physical_cores(monitor_.proc())),
        cpu_login_guard_(config, logger_, cores_),
        gpu_guard_(config, logger_),
        requeuer_(store, get_state_directory() / "requeues", config, logger_),
        guard_reporter_(store, find_memory_cgroup_root(monitor_.proc()), config, logger_),
        status_reporter_(store, store == config.get<std::string>("store"), cores_, logger_),
        memory_guard_({request.proc, policy_, enforce_,
                       [this](auto& host) { record_snapshot(host, Seconds(0.1)); }},
                      logger_, requeuer_),
        oom_adjuster_(monitor_.proc(), get_state_directory() / "oom-scores") {}

  ActionLogger& logger() { return logger_; }
  bool is_enforcing() const { return enforce_; }

  [[noreturn]] void run_loop() {
    start_detached_thread([this] {
      setpriority(PRIO_PROCESS, static_cast<id_t>(syscall(SYS_gettid)), -20);  // Of this thread.
      for (;;) std::this_thread::sleep_for(memory_guard_.poll_host(monitor_.time()));
    });
    while (!g_stopping) {
      run_iteration();
      std::this_thread::sleep_for(Seconds(memory_guard_.is_urgent() ? 0.04 : 0.1));
    }
    if (keeps_limits_) guard_reporter_.withdraw_report(Seconds(1));
    requeuer_.drain_queues(Seconds(3));
    process_events();
    for (ProcessSet& set : monitor_.process_sets()) {
      if (enforce_) oom_adjuster_.adjust_job(set.get_view(), 0);
      if (set.is_job()) record_writer_.enqueue_record(set.make_record(), set.id().uid);
    }
    if (!record_writer_.wait_until_written(Seconds(3)))
      logger_.log_message("timed out writing queued records to the store");
    status_reporter_.withdraw_report(Seconds(1));
    oom_adjuster_.flush_state(Seconds(1));
    recording_queue_.wait_until_empty(Seconds(1));
    logger_.drain_queues(Seconds(1));
    _exit(0);
  }

  std::string render_metrics() {
    std::unique_lock lock(mutex_);
    AgentState state = state_;
    lock.unlock();
    state.min_available = policy_.get_min_available(state.host.memory.total);
    state.cores = cores_;
    state.job_list_age = monitor_.time() - published_at_.load();
    state.enforcing = enforce_;
    state.has_user_labels = has_user_labels_;
    state.actions = logger_.get_counts();
    state.requeued_count = requeuer_.get_requeued_count();
    state.failed_requeue_count = requeuer_.get_failed_count();
    state.records_dropped = record_writer_.get_dropped_count();
    state.queued_bytes = record_writer_.get_queued_bytes();
    return format_prometheus_text(state);
  }

 private:
  struct JobState {
    Seconds next_checkpoint{5};      // Compared with the job's age.
    bool is_limit_reported = false;  // In observing mode, which reports a job only once.
    bool is_ended = false;           // By the guard, or requeued after a kill by the kernel.
    bool is_notice_repeated = false;
  };

  void run_iteration() {
    process_events();  // Before the classifier drops an OOM-killed process.
    const bool is_urgent = memory_guard_.is_urgent();
    const bool changed = monitor_.poll_host(is_urgent);
    cpu_login_guard_.poll_host(monitor_);
    gpu_guard_.poll_host(monitor_);
    if (keeps_limits_) guard_reporter_.report_if_due(monitor_.time());
    if (!changed && !is_urgent && monitor_.time() - published_at_.load() < Seconds(0.5)) return;
    process_events();
    monitor_.remove_ended_sets([&](ProcessSet& set) {
      job_states_.erase(set.serial());
      oom_adjuster_.remove_job(set.serial());
      if (!set.is_job()) return;
      record_writer_.enqueue_record(set.make_record(), set.id().uid);
      const std::scoped_lock lock(mutex_);
      ++state_.jobs_recorded;
    });
    publish_jobs();
    status_reporter_.report_if_due(monitor_, gpu_guard_);
  }

  void process_events() {
    for (auto& [serial, action] : logger_.pop_actions()) {
      const auto set = std::ranges::find(monitor_.process_sets(), serial, &ProcessSet::serial);
      if (set == monitor_.process_sets().end()) continue;
      if (action.cause == GuardCause::limit && !enforce_)
        job_states_[serial].is_limit_reported = true;
      job_states_[serial].is_ended |= action.is_enforced_termination();
      set->record_action(std::move(action));
      job_states_[serial].next_checkpoint = {};
    }
    for (const OomKillEvent& event : oom_kill_monitor_.read_events()) {
      ProcessSet* set = monitor_.find_process_set(event.pid);
      logger_.log_message(
          fmt("the OOM killer killed process {}{}, {}", event.pid,
              set != nullptr && set->is_job() ? " of job " + set->get_usage().id : "",
              event.at_cgroup_limit ? "at a cgroup's limit" : "in a global OOM"));
      if (set != nullptr) {
        set->record_oom_kill(event.pid, event.at_cgroup_limit);
        job_states_[set->serial()].next_checkpoint = {};
        if (!event.at_cgroup_limit) requeue_after_kernel_kill(*set);
      }
      const std::scoped_lock lock(mutex_);
      ++state_.oom_kill_count;
    }
  }

  // The kernel was quicker than the guard.
  void requeue_after_kernel_kill(ProcessSet& set) {
    const JobView& job = *set.get_view();
    if (!policy_.is_within_kept_limit(job.usage) ||
        std::exchange(job_states_[set.serial()].is_ended, true))
      return;
    const std::string evidence = "The host ran out of memory, and the kernel killed a process. " +
                                 describe_lowered_reservation(job.usage);
    const ActionLogger::Subject subject = make_log_subject(monitor_.proc(), job);
    logger_.report_action(
        subject, {now(), GuardCause::lowered_reservation, GuardStep::terminate, true, evidence});
    requeuer_.requeue_job(job, subject, evidence);
  }

  // An agent that starts beside a job leaves the notice to its predecessor.
  void repeat_requeue_notice(ProcessSet& job, Seconds time) {
    bool& is_repeated = job_states_[job.serial()].is_notice_repeated;
    if (is_repeated || !job.has_restored_request() || job.age(time) > time + Seconds(5)) return;
    ActionLogger::Subject subject = make_log_subject(monitor_.proc(), *job.get_view());
    is_repeated = !subject.stream.empty() || job.age(time) > Seconds(60);
    if (!subject.stream.empty()) requeuer_.repeat_notice(*job.metadata().job, std::move(subject));
  }

  void publish_jobs() {
    const Seconds time = monitor_.time();
    std::vector<ProcessSet*> jobs;
    JobViews views;
    for (ProcessSet& set : monitor_.process_sets()) {
      if (!set.is_running_job()) continue;
      set.set_scheduler_permissive(guard_reporter_.is_scheduler_permissive());
      repeat_requeue_notice(set, time);
      jobs.push_back(&set);
      views.push_back(set.get_view());
    }
    published_at_ = time;
    HostSnapshot host = memory_guard_.publish_jobs(std::move(views), time);
    record_snapshot(host, Seconds(5));
    HostSnapshot verified = host;
    for (size_t i = 0; i < jobs.size(); ++i) {
      if (jobs[i]->get_view()->is_stale) verified.jobs[i].reserved.reset();
    }
    const std::vector<int> adjustments = compute_oom_score_adjustments(verified, policy_);
    for (size_t i = 0; i < jobs.size(); ++i) {
      if (enforce_) oom_adjuster_.adjust_job(jobs[i]->get_view(), adjustments[i]);
      refresh_overrun_allocation(*jobs[i], host.jobs[i]);
      checkpoint_job(*jobs[i], jobs[i]->age(time), jobs.size());
    }
    const std::scoped_lock lock(mutex_);
    state_.host = std::move(host);
  }

  // The job's request may have been raised. To limit the load on the scheduler, the query is
  // frequent only while the memory guard is about to act.
  void refresh_overrun_allocation(ProcessSet& job, const JobHostUsage& usage) {
    if (usage.get_excess() == Bytes()) return;
    const bool is_action_imminent =
        memory_guard_.is_urgent() ||
        (policy_.exceeds_limit(usage) && !job_states_[job.serial()].is_limit_reported);
    monitor_.refresh_allocation(job, is_action_imminent ? kMaxCurrentAllocationAge : Seconds(600));
  }

  // A node writes at most about one checkpoint per two seconds, regardless of `job_count`.
  void checkpoint_job(ProcessSet& job, Seconds age, size_t job_count) {
    JobState& job_state = job_states_[job.serial()];
    if (age < job_state.next_checkpoint || (!job.is_confirmed() && age < Seconds(30))) return;
    record_writer_.enqueue_record(job.make_record(), job.id().uid);
    const double jitter = 0.75 + static_cast<double>(job.serial() % 16) / 32;
    job_state.next_checkpoint =
        age + std::max(std::min(age, Seconds(60)), Seconds(2.0 * static_cast<double>(job_count))) *
                  jitter;
  }

  // Called from both the main thread and the memory guard's.
  void record_snapshot(const HostSnapshot& host, Seconds min_interval) {
    const Seconds time = monitor_.time();
    if (!recording_ || time - recorded_at_.load() < min_interval) return;
    recorded_at_ = time;
    const std::string line = encode_snapshot(now(), host);
    recording_queue_.enqueue_task({[this, line] {
                                     std::ignore = write_all(recording_.get(), line, "");
                                     return true;
                                   },
                                   Bytes(std::ssize(line))});
  }

  MemoryPolicy policy_;
  bool keeps_limits_;
  bool enforce_;
  bool has_user_labels_;
  Fd recording_;
  std::atomic<Seconds> recorded_at_{Seconds(-1e9)};
  BoundedTaskQueue recording_queue_{kMiB};
  ActionLogger logger_;
  AsyncRecordWriter record_writer_;
  NodeMonitor monitor_;
  int cores_;
  CpuAndLoginGuard cpu_login_guard_;
  GpuGuard gpu_guard_;
  JobRequeuer requeuer_;
  GuardReporter guard_reporter_;
  StatusReporter status_reporter_;
  MemoryGuard memory_guard_;
  OomScoreAdjuster oom_adjuster_;
  OomKillMonitor oom_kill_monitor_;
  std::map<std::int64_t, JobState> job_states_;
  std::atomic<Seconds> published_at_{Seconds(-1)};

  std::mutex mutex_;
  AgentState state_;
};

}  // namespace

Error run_agent(const AgentRequest& request, const Config& config) {
  if (ProcFs proc(request.proc); !read_host_memory(proc))
    return make_error("cannot read {}/meminfo", request.proc).error();
  auto recording = request.recording
                       ? open_file(*request.recording, O_WRONLY | O_CREAT | O_APPEND, 0600)
                       : Result<Fd>();
  if (!recording) return recording.error();
  // A systemd service has no HOME.
  const Path store = locate_store(request.store, config).value_or("/var/lib/jobfit");
  for (const int signal_number : {SIGTERM, SIGINT})
    std::signal(signal_number, [](int) { g_stopping = true; });
  std::signal(SIGPIPE, [](int) {});  // Unlike SIG_IGN, a handler is not inherited across exec.
  const bool is_memory_locked = prepare_for_low_memory();

  static auto* agent = new Agent(request, config, store, std::move(*recording));  // Never freed.
  ActionLogger& logger = agent->logger();
  const auto address = request.metrics ? request.metrics : config.get<std::string>("agent.metrics");
  if (address) {
    const auto port = serve_metrics(*address, [] { return agent->render_metrics(); });
    if (!port) return port.error();
    logger.log_message(fmt("metrics are on port {}", *port));
  }
  if (!is_memory_locked)
    logger.log_message("cannot lock the agent's memory; it may be slow in a shortage");
  logger.log_message(fmt("recording jobs to {}; the memory guard {}", store.native(),
                         agent->is_enforcing() ? "is enforcing" : "only observes"));
  if (geteuid() == 0 && !StoreLayout{store}.is_shared())
    logger.log_message("users cannot read this store until it is shared: see jobfit store share");
  agent->run_loop();
}

}  // namespace jobfit
