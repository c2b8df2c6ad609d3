#pragma once

#include "render/table.hpp"
#include "services/jobs/recent_failures.hpp"

namespace jobfit {

// The JSON of `report --failures --json`.
std::string serialize_failures(std::span<const ExplainedFailure> failures);

void print_failures(std::span<const ExplainedFailure> failures, Format format);

}  // namespace jobfit
