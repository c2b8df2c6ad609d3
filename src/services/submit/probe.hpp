#pragma once

// `submit --probe`: runs the first elements of an array, then sizes and releases the others.
// Nothing is held, so the others also run if this process dies.

#include "services/resize/resizer.hpp"

namespace jobfit {

// The options with which to submit the array. Fails if `submission` cannot be probed.
Result<std::vector<std::string>> make_probe_options(const Submission& submission, int probe_count,
                                                    const Config& config);

// Blocks until `probe_count` elements of the array `id` have ended and the others are released.
// `resizer` selects that array.
void run_probe(const Submission& submission, int probe_count, const std::string& id,
               Resizer& resizer);

}  // namespace jobfit
