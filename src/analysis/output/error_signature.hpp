#pragma once

// The messages with which programs report a memory error, and those that only resemble one.

#include <span>
#include <string_view>

#include "model/job_record.hpp"

namespace jobfit {

// What a match shows, in ascending order of precedence between the errors of one failure.
enum class SignatureRole {
  // With ProgramError::none.
  ignored,       // It resembles a memory error, and says nothing about how the job ended.
  secondary,     // An error that a memory error may have caused.
  crash,         // The same, but it also explains why a launcher killed the other processes.
  unrelated,     // An error with a cause other than memory.
  thread_limit,  // The same, but a runtime may report it as a refused allocation too.
  // With any other ProgramError.
  ambiguous,  // It indicates memory only if the job's usage was near its limit.
  generic,    // Wording that many programs use, for warnings too.
  specific,   // One program's error, which it may catch.
  fatal,      // One program's error, which ends the process.
};

// How to write a value for a limit that is about as large as the program's resident memory.
struct LimitSyntax {
  std::string_view prefix;  // "-Xmx". Empty if the limit has no such relation to the request.
  std::string_view suffix;  // "m"
  Bytes unit = kMiB;
  bool is_per_worker = false;  // Each of up to one process per core has this limit.
  // The program enforces it with RLIMIT_AS, so the job's own limit may have refused the allocation.
  bool is_rlimit = false;
};

struct ErrorSignature {
  std::string_view name;  // Stored with a job, so it never changes.
  ProgramError kind{};
  SignatureRole role{};
  std::string_view patterns;    // Separated by newlines. See line_pattern.hpp.
  std::string_view meaning;     // A sentence.
  std::string_view fix;         // Sentences that name the setting; may be empty.
  std::string_view precursors;  // Patterns. If there are any, one must have matched first.
  LimitSyntax syntax;
};

// If several signatures match one line, the first applies.
std::span<const ErrorSignature> get_builtin_signatures();

// Null if no built-in signature has `name`.
const ErrorSignature* find_builtin_signature(std::string_view name);

}  // namespace jobfit
