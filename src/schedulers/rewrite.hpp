#pragma once

// Rewrites the memory request of a submission. Each value keeps its original form, since schedulers
// reject mixed forms: --mem with --mem-per-cpu, or mem with select.

#include <span>

#include "schedulers/script.hpp"
#include "schedulers/syntax.hpp"

namespace jobfit {

// The changes that apply the sizes of `memory_request`, divided among the cores and nodes of
// `submission`.
std::vector<OptionChange> compute_memory_changes(const Submission& submission,
                                                 const MemoryRequest& memory_request,
                                                 const Config& config);

// The change that replaces `term` with `text`.
OptionChange make_term_change(const Submission& submission, const MemoryTerm& term,
                              std::string_view text);

// Returns a replacement for `submission.arguments` that applies `changes` and overrides the script.
// The operands are not included.
std::vector<std::string> apply_argument_changes(const Submission& submission,
                                                std::span<const OptionChange> changes);

// Converts `changes` to edits of the script. Skips changes to options from other sources.
std::vector<Edit> make_script_edits(const Submission& submission,
                                    std::span<const OptionChange> changes);

// Inserts `line` after the script's last directive.
Edit make_line_insertion(const Submission& submission, std::string_view line);

// `#PBS -l mem=4gb`
std::string format_option_directive(Scheduler scheduler, std::string_view key,
                                    std::string_view value);

// The line to paste into a script: `#BSUB -R "rusage[mem=16GB]" -M 18GB`.
std::string format_memory_directive(Scheduler scheduler, const MemoryRequest& memory_request,
                                    const Config& config);

// A sentence to print with the result of format_memory_directive; may be empty.
std::string_view describe_directive_assumption(Scheduler scheduler,
                                               const MemoryRequest& memory_request,
                                               const Config& config);

// Passes the variable in `assignment` to the job. Empty if the submit command passes all variables.
std::optional<OptionChange> make_variable_change(const Submission& submission,
                                                 const std::string& assignment);

// Formats `size` in the syntax of `scheduler`, rounded up to a MiB.
std::string format_scheduler_size(Scheduler scheduler, Bytes size);

}  // namespace jobfit
