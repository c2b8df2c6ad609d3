#pragma once

#include "schedulers/backend.hpp"

namespace jobfit::lsf {

extern const SchedulerBackend kBackend;
extern const SubmitSyntax kSyntax;
extern const LintTraits kLintTraits;
extern const HookProtocol kHooks;
extern const KeptLimitSupport kKeptLimitSupport;

Result<Diagnosis> diagnose_site(const Path& cgroup_root);

}  // namespace jobfit::lsf
