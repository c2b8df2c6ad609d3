#pragma once

// The scheduler-independent part of a submit hook.

#include <string>
#include <vector>

#include "analysis/sizing/hook_policy.hpp"
#include "schedulers/hook_protocol.hpp"

namespace jobfit {

Result<HookResponse> review_submission(const HookRequest& request, const Config& config);

// For the hooks that are written in the scheduler's own language. `arguments` has the job's
// options, followed by its script, if any. `user` is empty for the caller.
Result<HookResponse> review_options(Scheduler scheduler, std::span<const std::string> arguments,
                                    const std::string& user, const Config& config);

// Whether `rules` apply to `user`.
bool is_user_covered(const HookPolicy& rules, const std::string& user);

}  // namespace jobfit
