#include "services/live/watcher.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "analysis/usage/growth_trend.hpp"
#include "base/host.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "measure/host_state.hpp"
#include "model/gpu_summary.hpp"
#include "model/job_id.hpp"
#include "model/stage_list.hpp"
#include "model/usage.hpp"
#include "schedulers/backend.hpp"
#include "services/agent/node_monitor.hpp"
#include "services/agent/process_control.hpp"
#include "services/jobs/job_loader.hpp"
#include "services/response_cache.hpp"
#include "store/spool/spool.hpp"

namespace jobfit {
namespace {

constexpr Seconds kRemoteQueryInterval{30};

std::string format_job_title(std::string_view id, std::string_view name, std::string_view hosts) {
  return fmt("Job {}{}{}", id, name.empty() ? "" : fmt(" ({})", name),
             hosts.empty() ? "" : fmt(" on {}", hosts));
}

std::optional<JobSnapshot::Disk> read_scratch_disk() {
  const std::string directory = get_environment_variable("TMPDIR").value_or("/tmp");
  std::error_code error;
  const auto space = std::filesystem::space(directory, error);
  if (error) return std::nullopt;
  return JobSnapshot::Disk{directory, kByte * space.available, kByte * space.capacity};
}

JobSnapshot add_forecast(JobSnapshot snapshot) {
  const auto threshold = snapshot.limit ? snapshot.limit : snapshot.request;
  if (threshold && !snapshot.ended)
    snapshot.time_to_limit = estimate_time_to_reach(snapshot.timeline, *threshold);
  return snapshot;
}

JobSnapshot make_snapshot(const Sampler& sampler, const Measurement& record) {
  JobSnapshot snapshot{.usage = sampler.latest().usage,
                       .peak = record.peak.value,
                       .elapsed = sampler.latest().time,
                       .scratch = read_scratch_disk(),
                       .timeline = record.timeline,
                       .stages = record.stages};
  for (const Process& process : sampler.tree().processes()) {
    if (!process.current) continue;
    snapshot.processes.push_back({process.pid, process.stat.comm,
                                  process.current->footprint() + process.current->shmem,
                                  process.stat.cpu_time});
  }
  std::ranges::stable_sort(snapshot.processes, std::greater(), &JobSnapshot::Process::memory);
  return snapshot;
}

class ProcessWatcher {
 public:
  ProcessWatcher(pid_t pid, const ProcessStat& stat, const Config& config)
      : id_{pid, stat.start_time},
        name_(stat.comm),
        sampler_(proc_, Sampler::make_observer_options(
                            {.pid = pid,
                             .get_new_pids = [this] { return std::exchange(new_pids_, {}); }})),
        gpu_monitor_(TreeGpuMonitor::make_for_process(proc_, config)) {}

  JobSnapshot collect_snapshot() {
    const Seconds time = get_process_age(proc_, id_.start_time) + Seconds(0.01);
    sampler_.collect_sample(time);
    Measurement record;
    sampler_.fill_measurement(record);
    JobSnapshot snapshot = make_snapshot(sampler_, record);
    snapshot.title = fmt("Process {} ({}) on {}", id_.pid, name_, get_host_name());
    snapshot.ended = !is_alive(proc_, id_);
    if (gpu_monitor_) {
      gpu_monitor_->poll_tree(sampler_.tree(), time, std::exchange(gpu_timeout_, Seconds()));
      snapshot.gpu_statuses = gpu_monitor_->tracker().get_status(time);
    }
    if (sampler_.cgroup()) snapshot.limit = sampler_.cgroup()->limit();
    if (snapshot.limit >= read_host_memory(proc_).value_or(HostMemory{}).total)
      snapshot.limit.reset();
    snapshot.cores_used = cpu_meter_.update_rate(record.cpu_time, time);
    return add_forecast(std::move(snapshot));
  }

 private:
  ProcessId id_;
  std::string name_;
  std::vector<pid_t> new_pids_{id_.pid};
  ProcFs proc_;
  Sampler sampler_;
  std::unique_ptr<TreeGpuMonitor> gpu_monitor_;
  Seconds gpu_timeout_{2};  // Only the first snapshot waits for a sample.
  CpuUsageMeter cpu_meter_;
};

class LocalJobWatcher {
 public:
  LocalJobWatcher(const std::string& id, const Config& config, bool has_persistent_cache)
      : monitor_({.filter =
                      [id](const ProcessSetId& set_id) {
                        // On a node, a Slurm array task is identified by its raw job id.
                        return set_id.is_job() &&
                               (id.contains('_') || matches_job_id(id, set_id.job_id));
                      },
                  .has_persistent_cache = has_persistent_cache},
                 config) {
    monitor_.wait_for_allocations(Seconds(3));
    for (ProcessSet& set : monitor_.process_sets()) {
      const bool is_match = matches_job_id(id, set.get_usage().id) || set.id().job_id == id;
      if (is_match && set.is_job() && job_ == nullptr) job_ = &set;
    }
  }

  bool has_job() const { return job_ != nullptr; }

  // Loads what the agent or `run` recorded before this watcher started.
  void load_history(const Spool& spool) {
    const Measurement& job = job_->metadata();
    auto records = spool.read_group(job.job->id);
    std::erase_if(records, [&](auto& candidate) {
      return candidate.host != job.host || candidate.end() < job.start;
    });
    if (!records.empty()) history_ = aggregate_measurements(records).total;
  }

  JobSnapshot collect_snapshot() {
    monitor_.poll_host(true);
    const Measurement record = job_->make_record();
    const JobContext& job = *record.job;
    JobSnapshot snapshot = make_snapshot(job_->sampler(), record);
    snapshot.title = format_job_title(job.id, job.name, record.host);
    snapshot.ended = job_->has_ended();
    snapshot.request = job_->get_usage().get_entitlement();
    snapshot.limit = job.host_limit;
    snapshot.cores_used = job_->get_usage().cores_used;
    snapshot.cores = job.host_cores;
    snapshot.gpus = job.host_gpus;
    if (const JobGpuState* state = job_->gpu_state())
      snapshot.gpu_statuses = state->tracker.get_status(record.elapsed);
    if (job.deadline) snapshot.time_remaining = std::max<Seconds>(*job.deadline - now(), Seconds());
    if (history_) merge_history(snapshot, Seconds(history_->start - record.start));
    return add_forecast(std::move(snapshot));
  }

 private:
  void merge_history(JobSnapshot& snapshot, Seconds offset) const {
    std::vector<TimelinePoint> points(std::from_range, history_->timeline.points());
    for (TimelinePoint& point : points) point.time = std::max(point.time + offset, Seconds());
    points.append_range(snapshot.timeline.points());
    snapshot.timeline = Timeline::from_points(std::move(points));
    std::vector<Stage> stages;
    continue_stages(stages, history_->stages, offset);
    continue_stages(stages, snapshot.stages, Seconds());
    snapshot.stages = std::move(stages);
    snapshot.peak = std::max(*snapshot.peak, history_->peak.value);
  }

  NodeMonitor monitor_;
  ProcessSet* job_ = nullptr;
  std::optional<Measurement> history_;
};

JobSnapshot make_snapshot(const LoadedAttempt& loaded) {
  const JobAttempt& job = loaded.job;
  JobSnapshot snapshot{.title = format_job_title(job.id, job.name, job.hosts),
                       .source = job.state == State::pending ? "It has not started yet."
                                                             : "These are the scheduler's figures.",
                       .ended = job.state != State::running && job.state != State::pending,
                       .peak = select_peak_bytes(job),
                       .request = job.memory.get_entitlement(),
                       .limit = job.memory.limit,
                       .cores = job.cores.get_reserved(),
                       .elapsed = job.elapsed.value_or(Seconds())};
  if (job.wall_time.limit)
    snapshot.time_remaining = std::max(*job.wall_time.limit - snapshot.elapsed, Seconds());
  snapshot.gpus = job.gpus.get_reserved();
  snapshot.gpu_usage = select_gpu_usage(job);
  for (const HostUsage& host : loaded.evidence.hosts) {
    if (host.memory) snapshot.hosts.push_back({host.host, *host.memory});
  }
  if (!loaded.measured || loaded.measured->total.timeline.points().empty()) return snapshot;
  const Measurement& total = loaded.measured->total;
  snapshot.source =
      fmt("From its records, the latest {} old.", format_approx_duration(now() - total.end()));
  snapshot.timeline = total.timeline;
  snapshot.stages = total.stages;
  snapshot.hosts = loaded.measured->hosts;
  // Hosts checkpoint at different times, so the last points of the sum may lack some hosts.
  const auto points = total.timeline.points();
  const Seconds complete_until = total.elapsed - Seconds(snapshot.hosts.size() > 1 ? 90 : 0);
  const auto recent = std::ranges::lower_bound(points, complete_until, {}, &TimelinePoint::time);
  const auto max_point =
      std::ranges::max_element(std::min(recent, points.end() - 1), points.end(), {},
                               [](auto& point) { return point.usage.required(); });
  snapshot.usage = max_point->usage;
  if (total.elapsed > Seconds()) snapshot.cores_used = total.cpu_time / total.elapsed;
  return add_forecast(std::move(snapshot));
}

Result<JobSnapshot> query_remote_job(const JobSelector& selector, const Config& config) {
  const auto loaded = load_attempts(selector, config);
  if (!loaded) return propagate_error(loaded);
  const auto& jobs = loaded->attempts;
  if (jobs.empty() && !loaded->errors.empty()) return make_error("{}", loaded->errors.front());
  if (jobs.empty()) return make_error("cannot find job {}", selector.arguments.front());
  const auto running =
      std::ranges::find(jobs, State::running, [](auto& candidate) { return candidate.job.state; });
  return make_snapshot(running != jobs.end() ? *running : jobs.back());
}

// Each poll queries the scheduler, which the whole site shares, so polls are rate-limited.
Result<Watcher> watch_remote_job(const JobSelector& selector, const Config& config) {
  return query_remote_job(selector, config).transform([&](JobSnapshot first) -> Watcher {
    return [selector, config, latest = std::move(first), queried_at = now()]() mutable {
      if (now() - queried_at < kRemoteQueryInterval) return latest;
      queried_at = now();
      auto updated = query_remote_job(selector, config);
      if (updated) latest = std::move(*updated);
      if (!updated) latest.source = "Not up to date: " + updated.error().message;
      return latest;
    };
  });
}

void visit_summary_fields(auto& snapshot, const auto& visit) {
  visit("ended", snapshot.ended);
  visit("peak", snapshot.peak);
  visit("request", snapshot.request);
  visit("limit", snapshot.limit);
  visit("cores_used", snapshot.cores_used);
  visit("cores", snapshot.cores);
  visit("time_remaining", snapshot.time_remaining);
  visit("time_to_limit", snapshot.time_to_limit);
}

std::string encode_summary(const JobSnapshot& snapshot) {
  Json json{{"required", snapshot.usage.transform(&MemoryUsage::required)}};
  visit_summary_fields(snapshot, [&](const char* key, const auto& value) { json[key] = value; });
  return serialize_json(json);
}

Result<JobSnapshot> decode_summary(const std::string& text) {
  try {
    const Json json = Json::parse(text);
    JobSnapshot snapshot;
    visit_summary_fields(snapshot,
                         [&](const char* key, auto& value) { json.at(key).get_to(value); });
    if (const auto required = json.at("required").get<std::optional<Bytes>>())
      snapshot.usage = MemoryUsage{.anonymous = *required};
    return snapshot;
  } catch (const Json::exception& error) {
    return make_error("invalid cached job summary: {}", error.what());
  }
}

Result<Watcher> summarize_remote_job(const JobSelector& selector, const Config& config) {
  const std::string key = fmt("summary {} {}", selector.arguments.front(),
                              locate_store(selector.store, config).value_or(Path()).native());
  return get_cached_response(
             key, kRemoteQueryInterval,
             [&] { return query_remote_job(selector, config).transform(encode_summary); })
      .and_then(decode_summary)
      .transform([](const JobSnapshot& snapshot) -> Watcher { return [=] { return snapshot; }; });
}

Result<Watcher> watch_process(pid_t pid, const Config& config) {
  const auto stat = ProcFs().read_stat(pid);
  if (!stat) return make_error("there is no process {}", pid);
  return [watcher = std::make_shared<ProcessWatcher>(pid, *stat, config)] {
    return watcher->collect_snapshot();
  };
}

bool is_current_user_process(pid_t pid) {
  struct stat status{};
  return stat(fmt("/proc/{}", pid).c_str(), &status) == 0 && status.st_uid == getuid();
}

}  // namespace

Result<Watcher> open_watcher(const WatchRequest& request, const Config& config) {
  if (request.pid) return watch_process(*request.pid, config);
  const auto enclosing_job = detect_current_job(get_environment_variable, config);
  if (!request.target && !enclosing_job)
    return make_error("not running inside a job: specify a job id or a process id");
  const std::string id = request.target ? *request.target : enclosing_job->id;
  if (!is_job_id(id)) return make_error("'{}' is not a job or process id", id);

  if (auto local = std::make_shared<LocalJobWatcher>(id, config, request.is_summary);
      local->has_job()) {
    if (const auto store = locate_store(request.store, config))
      local->load_history(Spool(*store, getuid()));
    return [local] { return local->collect_snapshot(); };
  }
  const JobSelector selector{.arguments = {id}, .store = request.store};
  auto remote = request.is_summary ? summarize_remote_job(selector, config)
                                   : watch_remote_job(selector, config);
  const auto pid = request.target ? parse_number<pid_t>(id) : std::nullopt;
  if (!pid || !ProcFs().read_stat(*pid)) return remote;
  // `id` is both a job id and a PID. Prefer the user's own process to a job that has ended.
  return remote && !(is_current_user_process(*pid) && (*remote)().ended)
             ? remote
             : watch_process(*pid, config);
}

}  // namespace jobfit
