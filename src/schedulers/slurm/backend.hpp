#pragma once

#include "schedulers/backend.hpp"

namespace jobfit::slurm {

extern const SchedulerBackend kBackend;
extern const SubmitSyntax kSyntax;
extern const LintTraits kLintTraits;
extern const HookProtocol kHooks;
extern const KeptLimitSupport kKeptLimitSupport;

Result<Diagnosis> diagnose_site(const Path& cgroup_root);
Result<Allocation> query_allocation(const std::string& raw_id, Seconds timeout);

}  // namespace jobfit::slurm
