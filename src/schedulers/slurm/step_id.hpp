#pragma once

#include <string>

#include "schedulers/variables.hpp"

namespace jobfit::slurm {

// The ID of the step that srun started, or empty outside such a step. Those steps are numbered from
// 0. The batch script and an interactive shell have no ID, a negative one, or one near 2^32.
inline std::string read_step_id(const VariableReader& variables) {
  const auto id = variables.get_number({"SLURM_STEP_ID", "SLURM_STEPID"});
  return id >= 0 ? std::to_string(*id) : "";
}

}  // namespace jobfit::slurm
