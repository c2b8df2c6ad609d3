#pragma once

#include "model/job_record.hpp"

namespace jobfit::lsf {

// Sets the paths in the evidence of `record`, replacing %J, %I and a leading $HOME.
void set_output_paths(JobRecord& record, std::string_view working_directory,
                      std::string_view output_pattern, std::string_view error_pattern);

}  // namespace jobfit::lsf
