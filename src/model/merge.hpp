#pragma once

#include "model/job_record.hpp"

namespace jobfit {

// Fills the unknown fields of `job` from `other`, which describes the same attempt.
void merge_missing_fields(JobAttempt& job, JobAttempt other);

// Also merges the evidence. An explicit memory kill or timeout overrides a generic failure.
void merge_missing_fields(JobRecord& record, JobRecord other);

}  // namespace jobfit
