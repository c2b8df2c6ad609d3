#pragma once

// The verdicts that follow from an error in a job's own output.

#include "analysis/verdict/classification.hpp"

namespace jobfit {

// Absent if the output has no memory error, or if the job's record shows that it ended otherwise.
std::optional<Classification> match_program_error(const TerminationContext& context);

// Whether the output shows that the job failed for a cause other than memory.
inline bool has_unrelated_error(const Evidence& evidence) {
  return evidence.program_error == ProgramError::none && !evidence.error_signature.empty();
}

// Sentences on what the output shows, for a job that did not fail for memory.
std::vector<std::string> describe_other_output(const Evidence& evidence);

// The limit on the address space of the job or of its measured command.
std::optional<Bytes> get_address_space_limit(const TerminationContext& context);

}  // namespace jobfit
