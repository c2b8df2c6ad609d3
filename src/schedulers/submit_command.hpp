#pragma once

#include <span>

#include "schedulers/option_parser.hpp"

namespace jobfit {

inline constexpr Bytes kMaxScriptSize = kMiB * 4;  // Also Slurm's own default.

// Reads and parses what `[sbatch|bsub|qsub] [OPTION]... [SCRIPT [ARGUMENT]...]` would submit.
// Without a script, or with "-", reads standard input. The scheduler is `scheduler_override`, else
// the one that the command or the directives identify, else the local one.
Result<Submission> read_submission(std::span<const std::string> arguments,
                                   std::optional<Scheduler> scheduler_override,
                                   const Config& config);

// Splits the arguments of a submit command into options and operands. Reads no file.
std::pair<SubmitInput, ParsedOptions> split_submit_arguments(
    Scheduler scheduler, std::span<const std::string> arguments);

// The input that a submission hook sees in `arguments`: options, and the name of the script.
SubmitInput make_hook_input(Scheduler scheduler, std::span<const std::string> arguments);

// "sbatch", "bsub" or "qsub".
std::string_view get_submit_program(Scheduler scheduler);
bool is_submit_program(std::string_view argument);

}  // namespace jobfit
