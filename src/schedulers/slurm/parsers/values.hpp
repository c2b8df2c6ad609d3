#pragma once

// Value parsers that all Slurm formats share.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/parse_context.hpp"

namespace jobfit::slurm {

// "COMPLETED", "CANCELLED by 4100", or a truncated form such as "OUT_OF_ME+".
std::optional<State> parse_state(std::string_view text);
void set_state(JobRecord& record, std::string_view text, ParseContext& context);
// For sacct, where RESIZING is the state of a record that has ended, not of a running job.
void set_accounting_state(JobRecord& record, std::string_view text, ParseContext& context);

// "2:0" is an exit status and "0:9" a signal. Call it after the state is set.
void set_exit_status(JobRecord& record, std::string_view text);
void set_exit_status(JobRecord& record, int status, int signal);

// If a step reaches slurmdbd before its job, the job has a placeholder record until the controller
// sends the real one. Call it before a missing request is filled in from the allocation.
void clear_placeholder_name(JobAttempt& job);

// Sets the request form to --mem-per-cpu if the record shows by how many CPUs Slurm multiplied
// `size_per_cpu`. Call it after the core counts and the memory allocation are set.
void set_memory_per_cpu(JobRecord& record, Bytes size_per_cpu);

}  // namespace jobfit::slurm
