#pragma once

#include "schedulers/backend.hpp"

namespace jobfit::gridengine {

extern const SchedulerBackend kBackend;
extern const SubmitSyntax kSyntax;
extern const LintTraits kLintTraits;

Result<Diagnosis> diagnose_site(const Path& cgroup_root);

}  // namespace jobfit::gridengine
