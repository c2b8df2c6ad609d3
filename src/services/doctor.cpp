#include "services/doctor.hpp"

#include "base/subprocess.hpp"
#include "base/text.hpp"
#include "measure/proc_fs.hpp"
#include "schedulers/backend.hpp"

namespace jobfit {
namespace {

// Returns the mount point and version of the cgroup hierarchy with the memory controller.
std::optional<std::pair<Path, int>> find_memory_hierarchy(ProcFs& proc) {
  for (const Mount& mount : proc.get_mounts().entries()) {
    if (mount.type == "cgroup" && mount.options.contains("memory"))
      return std::pair(mount.point, 1);
    if (mount.type == "cgroup2" &&
        read_file(mount.point + "/cgroup.controllers").value_or("").contains("memory")) {
      return std::pair(mount.point, 2);
    }
  }
  return std::nullopt;
}

struct KernelInfo {
  std::string release;
  std::optional<int> cgroup_version;  // Of the memory controller.
  bool has_smaps_rollup = false;
  bool counts_oom_kills = false;
  Bytes swap;
  bool strict_overcommit = false;
};

Diagnosis diagnose_kernel(const KernelInfo& kernel) {
  Diagnosis result;
  result.facts = {
      {"Kernel", fmt("Linux {}, with {}, and {}", kernel.release,
                     kernel.cgroup_version ? fmt("cgroup v{} for memory", *kernel.cgroup_version)
                                           : "no memory cgroups",
                     kernel.swap > Bytes() ? fmt("{} of swap", kernel.swap) : "no swap")},
      {"jobfit run",
       fmt("{}{}",
           kernel.has_smaps_rollup ? "works at full speed"
                                   : "works, with slower walks of page tables",
           kernel.counts_oom_kills ? "" : "; this kernel does not count its memory kills")}};
  if (kernel.strict_overcommit) {
    result.findings.push_back(
        {"site_strict_overcommit",
         "The kernel refuses address space that could not all be backed, even if never touched.",
         "vm.overcommit_memory=2", "Set vm.overcommit_memory=0, and limit jobs with cgroups."});
  }
  return result;
}

KernelInfo read_kernel_info(ProcFs& proc) {
  return {.release = std::string(trim(proc.read_text("sys/kernel/osrelease"))),
          .cgroup_version = find_memory_hierarchy(proc).transform(
              [](const auto& hierarchy) { return hierarchy.second; }),
          .has_smaps_rollup = !proc.read_text("self/smaps_rollup").empty(),
          .counts_oom_kills = find_keyed_number(proc.read_text("vmstat"), "oom_kill").has_value(),
          .swap = kKiB * find_keyed_number(proc.read_text("meminfo"), "SwapTotal:").value_or(0),
          .strict_overcommit = trim(proc.read_text("sys/vm/overcommit_memory")) == "2"};
}

Result<Diagnosis> diagnose_scheduler(std::optional<Scheduler> scheduler, ProcFs& proc) {
  if (!scheduler)
    return make_error("no scheduler's commands are on PATH, and site.scheduler is not set");
  return get_backend(*scheduler).diagnose_site(find_memory_cgroup_root(proc));
}

}  // namespace

Path find_memory_cgroup_root(ProcFs& proc) {
  const auto hierarchy = find_memory_hierarchy(proc);
  return hierarchy ? hierarchy->first : Path();
}

SiteInspection inspect_site(const Config& config) {
  ProcFs proc;
  const auto job = detect_current_job(get_environment_variable, config);
  auto scheduler = job ? job->scheduler : detect_local_scheduler(config);
  for (const SchedulerBackend* backend : get_backends()) {
    if (backend->site_variable != nullptr && get_environment_variable(backend->site_variable) &&
        !job && !config.get<std::string>("site.scheduler")) {
      scheduler = backend->scheduler;
    }
  }
  return {scheduler, diagnose_scheduler(scheduler, proc), diagnose_kernel(read_kernel_info(proc))};
}

}  // namespace jobfit
