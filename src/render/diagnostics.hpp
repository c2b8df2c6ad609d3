#pragma once

// Formats lint diagnostics for terminals and editors.

#include <span>

#include "analysis/lint/lint.hpp"
#include "render/terminal.hpp"

namespace jobfit {

// The script's path, "<stdin>" or "<command line>".
std::string get_script_name(const Submission& submission);

// Prints each diagnostic with its source line, message and fix.
void print_diagnostics(const Stream& stream, const Submission& submission,
                       std::span<const Diagnostic> diagnostics);

// "FILE:LINE:1: warning: MESSAGE FIX [code]"
std::string format_gcc_diagnostic(const Submission& submission, const Diagnostic& diagnostic);

}  // namespace jobfit
