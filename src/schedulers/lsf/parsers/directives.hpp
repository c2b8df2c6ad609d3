#pragma once

#include <string>

#include "formats/parse_context.hpp"

namespace jobfit::lsf {

// For a record that omits the job's limits but quotes its script: sets those of `script`, and
// infers a kill. Call after the other fields are set.
void apply_script_limits(JobRecord& record, const std::string& script, ParseContext& context);

}  // namespace jobfit::lsf
