#pragma once

#include "analysis/predict/tuning.hpp"
#include "scoring.hpp"

namespace jobfit::tune {

// Lowers the mean loss of `scenarios` by coordinate descent in small steps. It is deterministic.
predict::Tuning refine_tuning(predict::Tuning tuning, std::span<const Scenario* const> scenarios);

// The same from untuned values, so that the result depends on no other trace.
predict::Tuning search_tuning(std::span<const Scenario* const> scenarios);

// Returns the members of Tuning, as they are declared.
std::string format_tuning(const predict::Tuning& tuning);

}  // namespace jobfit::tune
