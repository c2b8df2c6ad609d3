#include "analysis/output/output_scan.hpp"

#include <algorithm>

#include "base/format.hpp"

namespace jobfit {
namespace {

bool is_unrelated(const std::optional<OutputError>& error) {
  return error && error->signature->role >= SignatureRole::unrelated;
}

// The order of lines in different files is unknown, so only a specific error outranks the other's.
void demote_weak_error(OutputScan& scan, const OutputScan& other) {
  if (!scan.memory_error || scan.memory_error->signature->role >= SignatureRole::specific ||
      other.memory_error || !is_unrelated(other.other_error)) {
    return;
  }
  if (scan.memory_error->signature->kind != ProgramError::killed_process)
    scan.survived_error = scan.memory_error;
  scan.memory_error.reset();
}

}  // namespace

int get_precedence(const ErrorSignature& signature) {
  if (signature.role == SignatureRole::ambiguous) return 0;
  if (signature.kind == ProgramError::killed_process) return 1;
  if (signature.role == SignatureRole::generic) return 2;
  // A wrapper may report a limit of the program or of the GPU as a refused allocation too.
  return signature.kind == ProgramError::refused_allocation ? 3 : 4;
}

void merge_scans(OutputScan& scan, OutputScan other) {
  demote_weak_error(scan, other);
  demote_weak_error(other, scan);
  if (other.memory_error &&
      (!scan.memory_error || get_precedence(*other.memory_error->signature) >
                                 get_precedence(*scan.memory_error->signature))) {
    scan.memory_error = std::move(other.memory_error);
  }
  if (!scan.survived_error) scan.survived_error = std::move(other.survived_error);
  if (other.other_error && !is_unrelated(scan.other_error))
    scan.other_error = std::move(other.other_error);
  for (std::string& file : other.files) {
    if (!std::ranges::contains(scan.files, file)) scan.files.push_back(std::move(file));
  }
  if (scan.error_path.empty()) scan.error_path = std::move(other.error_path);
  scan.includes_stderr |= other.includes_stderr;
  scan.is_modified_later |= other.is_modified_later;
  scan.signatures.insert(scan.signatures.end(), other.signatures.begin(), other.signatures.end());
}

void add_output_scan(Evidence& evidence, OutputScan scan) {
  if (evidence.output_scan) {
    OutputScan merged = *evidence.output_scan;
    merge_scans(merged, std::move(scan));
    scan = std::move(merged);
  }
  const auto& error = scan.memory_error;
  if (error || is_unrelated(scan.other_error)) {
    const ErrorSignature& signature = *(error ? error : scan.other_error)->signature;
    evidence.program_error = signature.kind;
    evidence.error_signature = signature.name;
    evidence.failed_allocation = error ? error->size : std::nullopt;
    evidence.program_limit = error ? error->limit : std::nullopt;
    evidence.is_error_fatal = error && error->is_fatal;
  } else if (scan.includes_stderr && !evidence.program_error) {
    evidence.program_error = ProgramError::none;
  }
  evidence.output_scan = std::make_shared<OutputScan>(std::move(scan));
}

const ErrorSignature* get_error_signature(const Evidence& evidence) {
  if (evidence.error_signature.empty()) return nullptr;
  if (const OutputScan* scan = evidence.output_scan.get()) {
    const auto& error = scan->memory_error ? scan->memory_error : scan->other_error;
    if (error && error->signature->name == evidence.error_signature) return error->signature;
  }
  return find_builtin_signature(evidence.error_signature);
}

std::string quote_error(const OutputError& error) {
  return fmt(R"({}{}: "{}")", error.file,
             error.line_number > 0 ? fmt(":{}", error.line_number) : "", error.text);
}

}  // namespace jobfit
