#pragma once

#include <map>

#include "analysis/output/output_scan.hpp"
#include "analysis/output/signature_set.hpp"

namespace jobfit {

// Follows the output of one run line by line, and decides which error ended the run.
class FailureTracker {
 public:
  explicit FailureTracker(const SignatureSet& signatures) : signatures_(&signatures) {}

  // If false, a line without a signature or a marker can be left out.
  bool needs_every_line() const { return is_following_error_ || traceback_indent_; }

  // `line` has no control characters.
  void add_line(std::string_view line, std::int64_t line_number);

  // The lines that follow are the scheduler's, so they do not show that the job continued.
  void end_program_output() { is_following_error_ = false; }

  // Only the errors of the result are set, without their file.
  OutputScan finish() &&;

 private:
  std::optional<SignatureSet::Match> select_match(std::string_view line);
  // Returns whether `line` names the exception that ends a Python traceback.
  bool update_traceback(std::string_view line);
  void add_memory_error(OutputError error, bool is_traceback);
  void add_other_error(OutputError error);
  void follow_error(std::string_view line);
  void set_survived();

  const SignatureSet* signatures_;
  OutputScan scan_;
  // The signatures whose precursor has matched, with any limit that it gave.
  std::map<const ErrorSignature*, std::optional<Bytes>> precursor_limits_;
  std::optional<size_t> traceback_indent_;  // The length of the prefix of the traceback's lines.
  int traceback_line_count_ = 0;

  // These describe scan_.memory_error.
  bool is_following_error_ = false;
  bool is_traceback_ = false;
  std::int64_t last_line_number_ = 0;  // Of its latest repetition.
  int progress_line_count_ = 0;        // The lines after it that are not details of an error.
};

}  // namespace jobfit
