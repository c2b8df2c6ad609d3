#pragma once

// Judges a line of program output by the words around a signature.

#include <string>
#include <string_view>

#include "analysis/output/line_pattern.hpp"

namespace jobfit {

// Removes terminal escape sequences, and replaces other control characters with spaces.
std::string strip_control_sequences(std::string_view line);

// Whether `line` only mentions the matched message: it is code, a comment, a quotation or advice.
bool is_mention(std::string_view line, const PatternMatch& match);

// Whether `line` logs the matched message at a level below error, or says that it was handled.
bool is_warning(std::string_view line, const PatternMatch& match);

// Whether `line` says that the program handles an error and continues.
bool reports_recovery(std::string_view line);

// Whether `line` says that a process ended abnormally.
bool reports_abort(std::string_view line);

// Whether `line` may belong to the report of an error, as a stack frame does.
bool is_error_detail(std::string_view line);

// Whether `line` starts the usage report that a scheduler or a site appends to a job's output.
bool starts_job_report(std::string_view line);

bool names_gpu(std::string_view line);

}  // namespace jobfit
