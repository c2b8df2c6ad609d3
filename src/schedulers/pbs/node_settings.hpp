#pragma once

#include "base/file.hpp"
#include "model/job_attempt.hpp"

namespace jobfit::pbs {

// What decides how pbs_mom on this host enforces memory.
struct NodeSettings {
  bool has_job_cgroups = false;    // In the hierarchy with the memory controller.
  Result<std::string> mom_config;  // Usually only root can read it.

  bool ignores_memory() const;   // Torque's $ignmem.
  bool enforces_memory() const;  // PBS Pro's $enforce mem.
};

// `cgroup_root` is the mount point of the memory controller, or empty.
NodeSettings read_node_settings(Scheduler scheduler, const Path& cgroup_root);

}  // namespace jobfit::pbs
