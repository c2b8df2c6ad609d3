#pragma once

// Helpers for tracking a submitted job and resubmitting one element of an array.

#include <optional>
#include <string>
#include <string_view>

#include "schedulers/syntax.hpp"

namespace jobfit {

// The job ID in the output of sbatch, bsub or qsub; empty if there is none.
std::string parse_submitted_id(std::string_view output);

// The cluster name in the output of a submit command; empty if there is none.
std::string parse_submitted_cluster(Scheduler scheduler, std::string_view output);

// `id` is an array element's: 846_2, 48213[7], 123[4].server or 55.3.
std::optional<std::int64_t> parse_array_index(std::string_view id);

// The change that reduces `array` to the element `index`, which keeps its index.
OptionChange make_element_change(const Submission& array, std::int64_t index);

}  // namespace jobfit
