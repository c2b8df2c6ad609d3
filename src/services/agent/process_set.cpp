#include "services/agent/process_set.hpp"

#include "base/host.hpp"
#include "base/string_scanning.hpp"
#include "measure/host_state.hpp"
#include "measure/process_info.hpp"
#include "schedulers/kept_limit.hpp"

namespace jobfit {
namespace {

constexpr size_t kMaxActions = 32;

std::int64_t allocate_serial() {
  static std::int64_t last = 0;
  return ++last;
}

std::string make_record_id(std::int64_t serial) {
  const std::string identity =
      fmt("{} {} {}", get_host_name(), now().time_since_epoch().count(), serial);
  return fmt("agent-{:012x}", std::hash<std::string>()(identity) >> 16);
}

}  // namespace

double CpuUsageMeter::update_rate(Seconds cpu_time, Seconds age) {
  constexpr Seconds kMinInterval{0.9};  // CPU time has a resolution of 10 ms.
  const Seconds interval = age - age_.value_or(Seconds());
  if (age_ && interval < kMinInterval) return rate_;
  age_ = age;
  return rate_ = (cpu_time - std::exchange(cpu_time_, cpu_time)) / std::max(interval, kMinInterval);
}

ProcessSet::ProcessSet(ProcFs& proc, const ProcessClassifier& classifier,
                       const ProcessClassifier::ClassifiedProcess& first, Seconds time)
    : proc_(proc),
      classifier_(classifier),
      id_(first.set_id),
      serial_(allocate_serial()),
      sampler_(proc, make_sampler_options(first.pid)),
      started_(time - get_process_age(proc, first.start_time)),
      seen_from_start_(age(time) < Seconds(5) || started_ > Seconds()) {
  record_ = {.id = make_record_id(serial_),
             .user = std::to_string(id_.uid),
             .host = get_host_name(),
             .start = now() - duration_cast<Instant::duration>(age(time))};
  record_.by_agent = true;
  record_.host_memory = read_host_memory(proc).transform([](auto host) { return host.total; });
  if (!id_.is_job()) return;
  record_.job = {.scheduler = *id_.scheduler, .id = id_.job_id};
  if (auto cgroup = Cgroup::find_for_process(proc, first.pid); cgroup && cgroup->belongs_to_job()) {
    guard_cgroup_ = std::make_shared<Cgroup>(std::move(*cgroup));
    can_swap_ = guard_cgroup_->can_swap();
  }
}

Sampler::Options ProcessSet::make_sampler_options(pid_t first_pid) {
  const auto get_new_pids = [this] {
    std::vector<pid_t> pids;
    for (const ProcessClassifier::ClassifiedProcess& classified : std::exchange(new_processes_, {}))
      pids.push_back(classified.pid);
    return pids;
  };
  return Sampler::make_observer_options(
      {.pid = first_pid, .get_new_pids = get_new_pids, .follows_children = false});
}

void ProcessSet::add_process(const ProcessClassifier::ClassifiedProcess& classified) {
  new_processes_.push_back(classified);
  view_.reset();
}

// A PID may have been reused between classification and sampling.
bool ProcessSet::owns_process(const Process& process) const {
  const ProcessClassifier::ClassifiedProcess* classified = classifier_.find_process(process.pid);
  return !process.is_dead && classified != nullptr &&
         classified->start_time == process.stat.start_time && classified->set_id == id_ &&
         (process.stat.state != 'Z' || process.stat.thread_count > 1);
}

bool ProcessSet::has_first_process_exited() const {
  const auto& processes = sampler_.tree().processes();
  const auto first = std::ranges::find(processes, false, &Process::is_dead);
  return first != processes.end() && first->cpu_clock && !proc_.read_cpu_clock(first->pid);
}

void ProcessSet::collect_sample(Seconds time) {
  sampled_at_ = time;
  record_.elapsed = std::max(age(time), Seconds(1e-3));
  sampler_.collect_sample(record_.elapsed);
  cores_used_ = cpu_meter_.update_rate(sampler_.tree().cpu_time(), record_.elapsed);
  ended_ = std::ranges::none_of(sampler_.tree().processes(),
                                [&](auto& process) { return owns_process(process); });
  read_environment_mark();
  view_.reset();
}

// A job's first process may not have its environment yet, so this is repeated while it matters.
void ProcessSet::read_environment_mark() {
  constexpr int kMaxProcessCount = 4;
  if (!may_keep_limit_ || comment_mark_ || mark_variable_) return;
  const bool is_due = mark_read_at_ < started_ + Seconds(5) ||
                      sampler_.latest().usage.required() > record_.job->host_request.value_or(kTiB);
  if (!is_due) return;
  mark_read_at_ = sampled_at_;
  const auto is_member = [&](const Process& process) { return owns_process(process); };
  for (const Process& process : sampler_.tree().processes() | std::views::filter(is_member) |
                                    std::views::take(kMaxProcessCount)) {
    std::string value = read_process_variable(proc_, process.pid, kSizingVariable);
    if (value.empty()) continue;
    mark_variable_ = std::move(value);
    return update_job_context();
  }
}

void ProcessSet::apply_query_result(const AllocationQuery& query) {
  record_.user = query.user_name;
  is_login_account_ = query.is_login_account;
  view_.reset();
  // The scheduler may already describe the next attempt of a job that is being requeued.
  const bool is_requeued = std::ranges::any_of(record_.actions, [](const GuardAction& action) {
    return action.enforced && action.cause == GuardCause::lowered_reservation;
  });
  if (!id_.is_job() || !query.allocation || is_requeued) return;
  is_stale_ = query.is_stale;
  allocation_fetched_at_ = query.fetched_at;
  owner_mismatch_ = query.owner ? query.owner != id_.uid : id_.uid == 0;
  confirmed_ = !owner_mismatch_;
  if (owner_mismatch_) return;
  reported_job_ = query.allocation->job;
  record_.name = reported_job_->name;
  may_keep_limit_ = query.may_keep_limit;
  max_request_ = query.max_request;
  if (may_keep_limit_) comment_ = query.allocation->comment;
  // The owner may replace the comment while the job runs.
  if (const auto mark = find_sizing_mark(query.allocation->comment); mark && may_keep_limit_)
    comment_mark_ = mark;
  // A cgroup that is not meant to limit the job often has the host's total memory as its limit.
  if (const auto limit = guard_cgroup_ ? guard_cgroup_->limit() : std::nullopt;
      limit && limit <= record_.host_memory.value_or(*limit) * 0.8) {
    reported_job_->host_limit = limit;
    reported_job_->enforced = EnforcedMetric::cgroup_charge;
  }
  update_job_context();
  read_environment_mark();
}

void ProcessSet::update_job_context() {
  view_.reset();
  JobContext& job = record_.job.emplace(*reported_job_);
  const auto mark = coalesce_values(
      comment_mark_, read_sizing_mark([&](const char*) { return mark_variable_; }, job.request));
  const Bytes host_memory = record_.host_memory.value_or(kTiB * 1024);
  if (mark)
    apply_sizing_mark(job, *mark, std::min(max_request_.value_or(host_memory), host_memory));
  const bool has_separate_limit = get_traits(job.scheduler).has_separate_limit;
  kept_limit_.reset();
  if (mark && mark->kept_limit && job.host_request) {
    // LSF's own limit may be above the owner's request.
    const auto limit =
        std::min(job.host_limit, has_separate_limit ? job.original_request : mark->kept_limit);
    if (limit > job.host_request) kept_limit_ = limit;
  }
  is_limit_held_ = may_keep_limit_ && !has_separate_limit && !reported_job_->host_limit &&
                   (is_scheduler_permissive_ || kept_limit_);
  if (!is_limit_held_) return;
  if (!job.host_limit && job.nodes <= 1) job.host_limit = job.host_request;
  job.enforced = EnforcedMetric::none;  // No metric but the true peak counts.
}

void ProcessSet::set_scheduler_permissive(bool is_permissive) {
  if (std::exchange(is_scheduler_permissive_, is_permissive) != is_permissive && reported_job_)
    update_job_context();
}

bool ProcessSet::has_restored_request() const {
  return comment_mark_ && comment_mark_->kept_limit && !kept_limit_;
}

bool ProcessSet::exceeds_stale_request() const {
  const auto request = record_.job.and_then(&JobContext::host_request);
  return is_stale_ && !ended_ && request && sampler_.latest().usage.required() > *request;
}

void ProcessSet::record_action(GuardAction action) {
  if (record_.actions.size() == kMaxActions) record_.actions.erase(record_.actions.begin());
  record_.actions.push_back(std::move(action));
}

void ProcessSet::record_oom_kill(pid_t pid, bool at_cgroup_limit) {
  ++kmsg_oom_stats_.oom_kills;
  kmsg_oom_stats_.limit_caused_oom |= at_cgroup_limit;
  if (at_cgroup_limit) return;
  record_action(
      {now(), GuardCause::kernel, GuardStep::terminate, true,
       fmt("The kernel killed its process {}, because the whole host had run out.", pid)});
}

JobHostUsage ProcessSet::get_usage() const {
  JobHostUsage usage{.user = record_.user,
                     .required = sampler_.latest().usage.required(),
                     .cores_used = cores_used_};
  if (const auto& job = record_.job) {
    usage.id = job->id;
    usage.reserved = job->host_request;
    usage.cores = job->host_cores;
    usage.kept_limit = kept_limit_;
    usage.is_limit_held = is_limit_held_;
  }
  if (gpu_state_) {
    usage.gpu = sum_gpu_status(gpu_state_->tracker.get_status(record_.elapsed),
                               record_.job.and_then(&JobContext::host_gpus));
  }
  return usage;
}

const std::shared_ptr<const JobView>& ProcessSet::get_view() {
  if (view_) return view_;
  JobView view{serial_,       id_.uid,   get_usage(), {},
               guard_cgroup_, can_swap_, is_stale_,   allocation_fetched_at_};
  view.start = record_.start;
  if (kept_limit_) std::tie(view.context, view.comment) = std::tie(record_.job, comment_);
  Bytes hugetlb;
  for (const Process& process : sampler_.tree().processes()) {
    if (!owns_process(process)) continue;
    if (process.current) hugetlb += process.current->hugetlb;
    view.members.push_back({{process.pid, process.stat.start_time},
                            process.current.transform(&MemoryCounters::footprint),
                            process.cpu_clock});
  }
  // The hugetlb pool serves no other allocation, so freeing its pages relieves no shortage. The
  // sampler counts them as shared memory, and the sum may count a shared page several times.
  view.usage.required -= std::min(hugetlb, sampler_.latest().usage.shared);
  for (const ProcessClassifier::ClassifiedProcess& classified : new_processes_) {
    view.members.push_back({{classified.pid, classified.start_time},
                            classified.fork_no_exec ? std::nullopt : std::optional(Bytes())});
  }
  return view_ = std::make_shared<const JobView>(std::move(view));
}

Measurement ProcessSet::make_record() {
  Measurement record = record_;
  sampler_.fill_measurement(record);
  if (gpu_state_) record.gpu = gpu_state_->tracker.make_measurement(record.elapsed);
  if (!guard_cgroup_) record.cgroup.reset();
  // Prefer the kernel log: the cgroup and its counters are removed when the job ends.
  if (record.cgroup && kmsg_oom_stats_.oom_kills > 0) {
    record.cgroup->oom_kills = kmsg_oom_stats_.oom_kills;
    record.cgroup->limit_caused_oom = kmsg_oom_stats_.limit_caused_oom;
  }
  if (ended_) record.coverage = seen_from_start_ ? Coverage::complete : Coverage::partial;
  return record;
}

}  // namespace jobfit
