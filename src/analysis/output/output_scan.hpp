#pragma once

// What a job's output says about how the job ended.

#include <memory>
#include <vector>

#include "analysis/output/error_signature.hpp"

namespace jobfit {

class SignatureSet;

struct OutputError {
  const ErrorSignature* signature = nullptr;
  std::string file;
  std::int64_t line_number = 0;  // 0 if only the end of the file was read.
  std::string text;              // A part of the line, without control characters.
  std::optional<Bytes> size;
  std::optional<Bytes> limit;
  bool is_fatal = false;  // It ended its process, and the script did almost nothing more.
};

struct OutputScan {
  std::vector<std::string> files;
  std::optional<OutputError> memory_error;    // The job may have ended because of it.
  std::optional<OutputError> survived_error;  // A memory error after which the job continued.
  std::optional<OutputError> other_error;
  std::string error_path;  // The file that the output names as its standard error.
  bool includes_stderr = false;
  bool is_modified_later = false;  // A file was written after the job had ended.
  std::vector<std::shared_ptr<const SignatureSet>>
      signatures;  // They own the signatures of the errors.

  bool has_error() const { return memory_error || survived_error || other_error; }
};

// Between two memory errors of one failure, the one with the higher value is the cause.
int get_precedence(const ErrorSignature& signature);

// `other` is of another file of the same job.
void merge_scans(OutputScan& scan, OutputScan other);

// Merges `scan` with any that `evidence` has, and sets the program error fields from the result.
void add_output_scan(Evidence& evidence, OutputScan scan);

// The signature of the error that `evidence` records. Null if there is none, or if it is a site's
// and the output was not read in this process.
const ErrorSignature* get_error_signature(const Evidence& evidence);

// FILE:LINE: "text"
std::string quote_error(const OutputError& error);

}  // namespace jobfit
