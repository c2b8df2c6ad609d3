#pragma once

#include <span>

#include "schedulers/syntax.hpp"

namespace jobfit {

// Returns the input of `submission` with `changes` applied to its arguments. A change to an
// additive option of the script is applied to the script instead.
SubmitInput apply_input_changes(const Submission& submission,
                                std::span<const OptionChange> changes);

// Makes `input`, whose script differs from its file, a piped script that keeps its job name.
void pipe_edited_script(const Submission& submission, SubmitInput& input);

}  // namespace jobfit
