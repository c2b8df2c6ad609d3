#include "services/wrapper/recorder.hpp"

#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "base/string_scanning.hpp"
#include "base/subprocess.hpp"
#include "measure/command_name.hpp"
#include "services/execution_context.hpp"
#include "services/suggestion.hpp"
#include "services/wrapper/ranks.hpp"
#include "services/wrapper/run_explanation.hpp"

namespace jobfit {
namespace {

pid_t g_command_pid = 0;

// A crash of the wrapper would kill the command, so suspend only the faulting thread.
void park_thread(int signal_number, siginfo_t* info, void* /*context*/) {
  if (info->si_code <= 0 && info->si_pid != getpid()) {
    kill(g_command_pid, signal_number);  // Sent by another process, so not a crash.
    return;
  }
  for (;;) pause();
}

void install_crash_handlers(pid_t command_pid) {
  g_command_pid = command_pid;
  struct sigaction action{};
  action.sa_sigaction = park_thread;
  action.sa_flags = SA_SIGINFO;
  sigset_t crash_signals;
  sigemptyset(&crash_signals);
  for (const int signal_number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) {
    sigaction(signal_number, &action, nullptr);
    sigaddset(&crash_signals, signal_number);
  }
  pthread_sigmask(SIG_UNBLOCK, &crash_signals, nullptr);
}

// Most startup code never runs again, but a polling scheduler charges the job for its pages while
// they are mapped.
void unmap_startup_code() {
  const auto unmap_object = [](dl_phdr_info* object, size_t /*size*/, void* /*data*/) {
    for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      if (segment.p_type != PT_LOAD || segment.p_flags != (PF_R | PF_X)) continue;
      const std::uintptr_t page_size = get_page_size().count();
      const std::uintptr_t start = (object->dlpi_addr + segment.p_vaddr) / page_size * page_size;
      syscall(SYS_madvise, start, segment.p_filesz / page_size * page_size, MADV_DONTNEED);
    }
    return 0;
  };
  dl_iterate_phdr(unmap_object, nullptr);
}

std::vector<Path> get_scratch_directories() {
  std::error_code ignored;
  return {"/dev/shm", "/tmp", get_environment_variable("TMPDIR").value_or("/var/tmp"),
          std::filesystem::current_path(ignored)};
}

}  // namespace

Recorder::Recorder(const RunRequest& request, Supervisor& supervisor)
    : request_(request),
      supervisor_(supervisor),
      sampler_(proc_, {.root = {getpid(),
                                [this](pid_t child) {
                                  return supervisor_.is_excluded(child) ||
                                         (checkpointer_ && checkpointer_->is_helper(child)) ||
                                         (gpu_monitor_ && gpu_monitor_->probe().is_process(child));
                                },
                                [this] { return supervisor_.get_reaped_usage(); }},
                       .get_reaped_io = [this] { return read_reaped_io(); },
                       .scratch_directories = get_scratch_directories(),
                       .enforces_limit = request.limit.has_value()}) {
  inherited_io_ = read_reaped_io().value_or(IoCounters{});
}

Result<> Recorder::start_recording() {
  // Some sites limit address space, and by default a thread takes 8 MiB of stack and a 64 MiB heap.
  mallopt(M_ARENA_MAX, 1);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, size_t{512} * 1024);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t thread{};
  const auto thread_main = [](void* self) -> void* {
    static_cast<Recorder*>(self)->run_thread();
    return nullptr;
  };
  const int error = pthread_create(&thread, &attributes, thread_main, this);
  pthread_attr_destroy(&attributes);
  errno = error;
  return error == 0 ? Result<>() : make_errno_error("cannot start the sampler thread");
}

void Recorder::record_signal(int signal_number) {
  const std::scoped_lock lock(mutex_);
  if (!std::ranges::contains(new_signals_, signal_number)) new_signals_.push_back(signal_number);
  changed_.notify_all();
}

Result<RunReport> Recorder::finish_recording(int wait_status) {
  std::unique_lock lock(mutex_);
  wait_status_ = wait_status;
  elapsed_ = age();
  changed_.notify_all();
  if (!changed_.wait_for(lock, Seconds(10), [&] { return result_.has_value(); })) {
    return make_error("timed out after 10 s while waiting for the sampler thread");
  }
  return result_->transform([&] { return std::move(report_); });
}

void Recorder::run_thread() {
  install_crash_handlers(supervisor_.command());
  Result<> result;
  try {
    initialize_report();
    for (Seconds delay(0.002); wait_for_event(delay);) delay = run_iteration(age());
    finalize_report();
  } catch (const std::exception& error) {
    result = make_error("{}", error.what());
  }
  const std::scoped_lock lock(mutex_);
  result_ = result;
  changed_.notify_all();
}

// Reads the user's and the site's files here, so that they do not delay the command's start.
void Recorder::initialize_report() {
  auto config = Config::load();
  if (!config) report_.warnings.push_back(config.error().message);
  report_.config = std::move(config).value_or(Config());

  Measurement& measurement = report_.measurement;
  measurement = read_execution_context(proc_, report_.config, sampler_.cgroup());
  const bool job_has_name = measurement.job && !measurement.job->name.empty();
  const std::vector<std::string_view> arguments(std::from_range, request_.command);
  measurement.name =
      request_.name.value_or(job_has_name ? measurement.job->name : get_command_name(arguments));
  measurement.has_explicit_name = request_.name.has_value();
  measurement.is_whole_script = request_.is_whole_script;
  measurement.start = start_;
  measurement.wrapper_limit = request_.limit;
  measurement.problem_size = request_.problem_size;
  if (!measurement.job)
    measurement.site_enforced = detect_site(measurement, report_.config).enforced;
  const auto input_size = compute_input_size(request_.inputs);
  if (!input_size) report_.warnings.push_back(input_size.error().message);
  measurement.input_size = input_size.value_or(std::nullopt);
  coverage_.inspect_context(request_, measurement, supervisor_.command());
  gpu_monitor_ = TreeGpuMonitor::make_for_command(proc_, report_.config, measurement);

  const auto store = locate_store(request_.store, report_.config);
  if (!store) report_.warnings.push_back(store.error().message);
  // Nextflow runs a traced task's shell inside another. Outside a job, their two records would be
  // two jobs.
  const bool is_duplicate = request_.name && !measurement.job && !measurement.rank &&
                            !measurement.parent_id.empty() &&
                            has_enclosing_wrapper(proc_, {"--name", *request_.name});
  if (store && !is_duplicate) checkpointer_.emplace(Spool(*store, geteuid()));
  schedule_.emplace(getpid(), measurement.rank ? measurement.rank->count.value_or(1) : 1);
}

// Waits up to `delay` for a signal or the command's exit. Returns whether the command is running.
bool Recorder::wait_for_event(Seconds delay) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, delay, [&] { return wait_status_ || !new_signals_.empty(); });
  std::vector<int>& received = report_.measurement.signals_received;
  for (const int signal_number : std::exchange(new_signals_, {})) {
    if (!std::ranges::contains(received, signal_number)) received.push_back(signal_number);
  }
  return !wait_status_;
}

Seconds Recorder::run_iteration(Seconds time) {
  Measurement& measurement = report_.measurement;
  const Seconds delay = sampler_.collect_sample(time);
  if (gpu_monitor_) gpu_monitor_->poll_tree(sampler_.tree(), age());
  supervisor_.follow_process_group();
  coverage_.observe_processes(sampler_.tree(), time);
  if (time > Seconds(0.05) && !std::exchange(startup_unmapped_, true)) unmap_startup_code();
  // A script may set the limit after its start.
  if (rlimit limit{}; prlimit(supervisor_.command(), RLIMIT_AS, nullptr, &limit) == 0 &&
                      limit.rlim_cur != RLIM_INFINITY) {
    measurement.address_space_limit = Bytes::from_double(static_cast<double>(limit.rlim_cur));
  }
  if (request_.limit && sampler_.peak().lower_bound > *request_.limit) {
    measurement.exceeded_wrapper_limit = true;
    kill_tree();
  }

  const auto& job = measurement.job;
  const auto enforced = job ? job->enforced : EnforcedMetric::none;
  const CheckpointSchedule::Progress progress{
      sampler_.peak().value, compute_summed_peak(sampler_.maximums(), enforced).value_or(Bytes()),
      job ? job->host_limit : std::nullopt, measurement.signals_received.size()};
  if (!checkpointer_ || checkpointer_->is_busy() || !schedule_->is_due(progress, time))
    return delay;
  update_measurement(time);
  checkpointer_->save_checkpoint(measurement);
  schedule_->record_save(progress, time);
  return delay;
}

void Recorder::kill_tree() {
  for (const Process& process : sampler_.tree().processes()) {
    const auto stat = process.is_dead ? std::nullopt : proc_.read_stat(process.pid);
    if (stat && stat->start_time == process.stat.start_time) kill(process.pid, SIGKILL);
  }
}

// A helper process often exits just after the command, and then the measurement is complete.
void Recorder::wait_for_orphans() {
  const Seconds deadline = age() + Seconds(0.1);
  while (age() < deadline && coverage_.has_running_orphan(sampler_.tree())) {
    std::this_thread::sleep_for(Seconds(0.02));
    elapsed_ = age();
    sampler_.collect_final_sample(elapsed_);
  }
}

void Recorder::finalize_report() {
  Measurement& measurement = report_.measurement;
  if (gpu_monitor_) gpu_monitor_->poll_tree(sampler_.tree(), age());
  sampler_.collect_final_sample(std::max(elapsed_, sampler_.latest().time));
  if (measurement.exceeded_wrapper_limit) kill_tree();
  wait_for_orphans();
  update_measurement(elapsed_);
  gpu_monitor_.reset();
  query_kept_limit(measurement, report_.config);
  measurement.exit_code = decode_wait_status(*wait_status_);
  if (WIFSIGNALED(*wait_status_)) measurement.signal = WTERMSIG(*wait_status_);
  measurement.exceeded_wrapper_limit &= measurement.signal == SIGKILL;
  if (sampler_.has_missed_usage())
    measurement.coverage_gaps.push_back(CoverageGap::missed_processes);
  coverage_.set_coverage(measurement, sampler_.tree(),
                         checkpointer_ ? &checkpointer_->spool() : nullptr);
  report_.has_later_wrapper = coverage_.has_later_wrapper();
  // A container's or a login session's cgroup also counts other programs' OOM kills.
  if (measurement.cgroup && !sampler_.cgroup()->belongs_to_job() &&
      (measurement.exit_code != 128 + SIGKILL || measurement.cgroup->oom_kills == 0)) {
    measurement.cgroup.reset();
  }
  if (!checkpointer_) return;
  if (const Result<> saved = checkpointer_->save_final_record(measurement); !saved) {
    report_.warnings.push_back("the record is not in the store: " + saved.error().message);
  } else {
    read_related_records();
  }
}

void Recorder::read_related_records() {
  const Measurement& measurement = report_.measurement;
  if (!request_.needs_prediction) return;
  RelatedMeasurements related = aggregate_related_records(checkpointer_->spool(), measurement,
                                                          request_.aggregate_in_every_rank);
  report_.ranks = std::move(related.ranks);
  report_.job_total = std::move(related.job_total);
  if (measurement.rank && !report_.ranks) return;
  const Measurement& total = report_.ranks ? report_.ranks->total : measurement;
  // Unrelated programs share a name such as "python3" if they have no script file.
  const std::string_view program = get_base_name(request_.command.front());
  if (is_interpreter_program(program) && !request_.name && measurement.name == program) return;
  report_.prediction = predict_demand(make_job_attempt(total), request_.store, report_.config);
}

void Recorder::update_measurement(Seconds time) {
  report_.measurement.elapsed = time;
  sampler_.fill_measurement(report_.measurement);
  if (gpu_monitor_) report_.measurement.gpu = gpu_monitor_->tracker().make_measurement(time);
}

// A process's I/O counters are the sum of those of its threads and its reaped children.
std::optional<IoCounters> Recorder::read_reaped_io() {
  auto total = proc_.read_io(getpid());
  if (!total) return total;
  for (const int thread : proc_.list_numeric_entries("self/task")) {
    total->add_counters(
        parse_io(proc_.read_text(fmt("self/task/{}/io", thread))).value_or(IoCounters{}), -1);
  }
  total->add_counters(inherited_io_, -1);
  if (checkpointer_) total->written -= checkpointer_->written_by_helpers();
  return total;
}

}  // namespace jobfit
