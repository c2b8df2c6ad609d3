#pragma once

// A note is a job's data from `submit` or a hook, spooled beside the records of `run`. It contains
// the scheduler's values, never a measurement by jobfit.

#include <string>
#include <string_view>

#include "base/file.hpp"
#include "base/result.hpp"
#include "model/job_record.hpp"

namespace jobfit {

inline constexpr std::string_view kNoteSuffix = ".note";
// Follows the job ID in the name of a submission note.
inline constexpr std::string_view kSubmissionNoteSuffix = "@submitted.note";

// A note with an end time describes the job's termination; one without describes its submission.
std::string encode_note(const JobRecord& record);
Result<JobRecord> decode_note(std::string_view text);
Result<JobRecord> read_note(const Path& file);

// Whether `note` describes the submission of `job`, which may be one element of an array.
bool is_submission_of(const JobAttempt& note, const JobAttempt& job);

}  // namespace jobfit
