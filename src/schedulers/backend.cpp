#include "schedulers/backend.hpp"

#include "base/subprocess.hpp"
#include "base/text.hpp"
#include "schedulers/gridengine/backend.hpp"
#include "schedulers/kept_limit.hpp"
#include "schedulers/lsf/backend.hpp"
#include "schedulers/pbs/backend.hpp"
#include "schedulers/slurm/backend.hpp"

namespace jobfit {
namespace {

// Slurm comes first, since its compatibility wrappers also set the others' variables.
constexpr std::array kBackends{&slurm::kBackend, &lsf::kBackend, &pbs::kTorqueBackend,
                               &pbs::kProBackend, &gridengine::kBackend};

// Torque comes last, since others also install its detection program.
constexpr std::array kDetectionOrder{&slurm::kBackend, &lsf::kBackend, &gridengine::kBackend,
                                     &pbs::kProBackend, &pbs::kTorqueBackend};

}  // namespace

std::span<const SchedulerBackend* const> get_backends() { return kBackends; }

const SchedulerBackend& get_backend(Scheduler scheduler) {
  return **std::ranges::find(kBackends, scheduler, &SchedulerBackend::scheduler);
}

const SchedulerTraits& get_traits(std::optional<Scheduler> scheduler) {
  static constexpr SchedulerTraits kDefaultTraits;
  return scheduler ? get_backend(*scheduler).traits : kDefaultTraits;
}

const SubmitSyntax& get_syntax(Scheduler scheduler) { return get_backend(scheduler).syntax; }

std::optional<JobContext> detect_current_job(const Environment& environment, const Config& config) {
  for (const SchedulerBackend* backend : kBackends) {
    auto job = backend->read_job_context(environment, config);
    if (!job) continue;
    job->scheduler = backend->scheduler;
    if (const auto mark = read_sizing_mark(environment, job->request)) {
      // Where the scheduler sets no limit, no variable or resource limit may show the request.
      if (mark->kept_limit && !job->request) job->request = job->host_request = mark->request;
      apply_sizing_mark(*job, *mark);
      job->input_size = mark->input_size;
    }
    if (const auto enforced = config.get_enum<EnforcedMetric>("site.enforced"))
      job->enforced = enforced;
    return job;
  }
  return std::nullopt;
}

std::optional<Scheduler> detect_local_scheduler(const Config& config) {
  if (const auto configured_scheduler = config.get_enum<Scheduler>("site.scheduler"))
    return configured_scheduler;
  std::optional<Scheduler> unconfigured_scheduler;
  for (const SchedulerBackend* backend : kDetectionOrder) {
    if (!find_program(backend->detection_program)) continue;
    if (backend->is_configured == nullptr || backend->is_configured()) return backend->scheduler;
    unconfigured_scheduler = backend->scheduler;
  }
  return unconfigured_scheduler;
}

std::optional<JobCgroup> find_job_cgroup(std::string_view cgroup_path) {
  std::string_view parent;
  for (const std::string_view name : split(cgroup_path, '/')) {
    for (const SchedulerBackend* backend : kBackends) {
      if (const auto id =
              backend->parse_job_cgroup({parent, name, {name.end(), cgroup_path.end()}}))
        return JobCgroup{backend->scheduler, *id, {cgroup_path.begin(), name.end()}};
    }
    parent = name;
  }
  return std::nullopt;
}

}  // namespace jobfit
