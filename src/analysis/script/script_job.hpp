#pragma once

#include "analysis/script/script_coverage.hpp"
#include "schedulers/submission.hpp"

namespace jobfit {

// The job of `submission`, with the name under which the history will store it: `--name` in its
// script overrides the scheduler's name.
inline JobAttempt make_script_job(const Submission& submission) {
  JobAttempt job = make_job_attempt(submission);
  job.name = find_explicit_name(parse_shell(submission.script)).value_or(job.name);
  return job;
}

}  // namespace jobfit
