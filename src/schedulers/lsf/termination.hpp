#pragma once

// volclava records no TERM_ reason, so a kill at a limit shows only in the exit code.

#include "model/job_record.hpp"
#include "schedulers/lsf/site.hpp"

namespace jobfit::lsf {

// Whether the job failed, without a reason, with an exit code that a kill at a limit gives.
bool has_unexplained_kill(const JobRecord& record, const SiteRules& rules);

// If the job has such a kill and its usage had reached a limit, sets its state and reason.
// `memory_limit` is the job's total. Call after the other fields are set.
void infer_limit_kill(JobRecord& record, std::optional<Bytes> memory_limit, const SiteRules& rules);

// The same for a record that has no peak, but that lists every bkill and has none.
void infer_limit_kill_from_events(JobRecord& record, const SiteRules& rules);

}  // namespace jobfit::lsf
