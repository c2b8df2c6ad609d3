#pragma once

// The end-of-job hooks, which record the job and print a summary for its owner.

#include <optional>
#include <span>
#include <string>

#include "analysis/explain/explanation.hpp"
#include "schedulers/hook_protocol.hpp"

namespace jobfit {

// The job that is ending, or nothing if there is nothing to report, as in a step that is not the
// batch script. On return this process has the privileges of the job's owner.
Result<std::optional<EndedJob>> read_ended_job(Scheduler scheduler,
                                               std::span<const std::string> arguments,
                                               const Config& config);

struct JobEndSummary {
  JobAttempt job;
  Explanation explanation;
};

// Writes `record` to its owner's spool, and explains it using any measurements from `run` there.
JobEndSummary finalize_job(JobRecord record, const Config& config);

// Appends `text` only if `output` is an existing regular file.
Result<> append_to_output(const Path& output, std::string_view text);

}  // namespace jobfit
