#pragma once

#include <optional>
#include <string>

#include "schedulers/submission.hpp"

namespace jobfit {

// Makes the job of `submission` measure itself. A script file is replaced by a copy of the same
// name in the user's cache, so that the job keeps its default name and its arguments.
Result<> add_measurement(Submission& submission, const std::optional<std::string>& store);

}  // namespace jobfit
