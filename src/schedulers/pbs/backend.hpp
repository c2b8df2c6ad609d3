#pragma once

#include "schedulers/backend.hpp"

namespace jobfit::pbs {

extern const SchedulerBackend kTorqueBackend, kProBackend;
extern const SubmitSyntax kTorqueSyntax, kProSyntax;
extern const LintTraits kTorqueLintTraits, kProLintTraits;
extern const HookProtocol kTorqueHooks, kProHooks;
extern const KeptLimitSupport kTorqueKeptLimitSupport, kProKeptLimitSupport;

Result<Diagnosis> diagnose_torque_site(const Path& cgroup_root);
Result<Diagnosis> diagnose_pro_site(const Path& cgroup_root);

}  // namespace jobfit::pbs
