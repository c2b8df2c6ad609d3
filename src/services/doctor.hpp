#pragma once

#include "base/config.hpp"
#include "schedulers/diagnosis.hpp"

namespace jobfit {

class ProcFs;

struct SiteInspection {
  std::optional<Scheduler> scheduler;
  Result<Diagnosis> site;  // An error without a scheduler, or if its settings are unreadable.
  Diagnosis kernel;
};

// Reads the kernel's settings on this host, and the local scheduler's.
SiteInspection inspect_site(const Config& config);

// The mount point of the cgroup hierarchy with the memory controller, or empty.
Path find_memory_cgroup_root(ProcFs& proc);

}  // namespace jobfit
