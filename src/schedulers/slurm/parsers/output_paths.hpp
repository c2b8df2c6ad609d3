#pragma once

#include <span>

#include "model/job_record.hpp"

namespace jobfit::slurm {

// Sets the paths in the evidence of `record`, and replaces the symbols of sbatch's filename
// pattern.
void set_output_paths(JobRecord& record, std::string_view working_directory,
                      std::string_view output_pattern, std::string_view error_pattern);

// Queries sacct, which has the paths from Slurm 24.05, and then the controller.
void query_output_paths(std::span<JobRecord* const> records);

}  // namespace jobfit::slurm
