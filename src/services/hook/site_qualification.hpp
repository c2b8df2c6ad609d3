#pragma once

// Decides whether a site that sets hook.keep_limit can really keep limits.

#include "analysis/sizing/hook_policy.hpp"

namespace jobfit {

// What must change before take-over keeps limits, apart from the `hook` settings. Empty if the site
// qualifies. It reads a few small files, and runs no command. The scheduler's settings count only
// where this host can read them: each agent checks those of its own node. `cgroup_root` is as in
// KeptLimitSupport.
std::vector<Finding> find_kept_limit_blockers(Scheduler scheduler, const Result<Path>& store,
                                              const Path& cgroup_root = {});

// The `hook` settings. `is_limit_kept` is set only if the site declares it and qualifies now.
HookPolicy load_hook_policy(Scheduler scheduler, const Config& config,
                            const std::optional<std::string>& store_override = std::nullopt);

}  // namespace jobfit
