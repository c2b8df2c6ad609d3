#include "services/agent/gpu_guard.hpp"

#include "services/agent/memory_guard.hpp"

namespace jobfit {
namespace {

std::string describe_idle_gpus(int idle_count, int gpu_count, Seconds duration) {
  const std::string subject = gpu_count == 1 ? "Its GPU has"
                                             : fmt("{} of its {} GPUs on this host {}", idle_count,
                                                   gpu_count, idle_count == 1 ? "has" : "have");
  return fmt("{} been idle for {}. Other jobs may be waiting for a GPU.", subject,
             format_approx_duration(duration));
}

}  // namespace

GpuGuard::GpuGuard(const Config& config, ActionLogger& logger)
    : logger_(logger),
      is_enforcing_(config.get<std::string>("guard.gpu") == "warn"),
      idle_duration_(std::max(config.get<double>("guard.gpu_idle_seconds").value_or(1800), 1.0)) {}

std::optional<int> GpuGuard::count_idle_gpus(ProcessSet& set, Seconds time) const {
  const JobGpuState* state = set.gpu_state();
  if (state == nullptr) return std::nullopt;
  return state->tracker.count_active_devices(set.age(time), idle_duration_)
      .transform([&](int active_count) {
        return std::max(set.get_usage().gpu.count.value_or(0) - active_count, 0);
      });
}

void GpuGuard::poll_host(NodeMonitor& monitor) {
  const Seconds time = monitor.time();
  if (time - polled_at_ < std::min(idle_duration_ / 4, Seconds(10))) return;
  polled_at_ = time;
  std::set<std::int64_t> warned_serials;
  for (ProcessSet& set : monitor.process_sets()) {
    if (!set.is_running_job()) continue;
    const auto idle_count = count_idle_gpus(set, time);
    if (idle_count == 0) continue;
    const bool was_warned = warned_serials_.contains(set.serial());
    if (was_warned || idle_count) warned_serials.insert(set.serial());
    if (was_warned || !idle_count) continue;
    logger_.report_action(
        make_log_subject(monitor.proc(), *set.get_view()),
        {now(), GuardCause::idle_gpu, GuardStep::warn, is_enforcing_,
         describe_idle_gpus(*idle_count, *set.get_usage().gpu.count, idle_duration_)});
  }
  warned_serials_ = std::move(warned_serials);
}

}  // namespace jobfit
