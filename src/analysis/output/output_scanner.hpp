#pragma once

#include <deque>

#include "analysis/output/failure_tracker.hpp"

namespace jobfit {

// Scans one output file as a stream, in bounded memory. LSF appends each run to the same file, with
// a report before or after its output, so the file may have several sections.
class OutputScanner {
 public:
  explicit OutputScanner(std::shared_ptr<const SignatureSet> signatures);

  // `text` is the next piece of the file, of any size.
  void add_text(std::string_view text);

  // Ends the file, whose name is `file`. The functions below are valid only after this.
  void finish(std::string_view file);

  bool has_reports() const { return sections_.size() > 1; }
  // The output of the latest run.
  OutputScan get_last_scan() const;
  // The output of the run whose report includes `line_number`.
  OutputScan get_report_scan(std::int64_t line_number) const;

 private:
  struct Section {
    OutputScan scan;
    std::int64_t last_line_number = 0;
    bool ends_with_next_report = false;  // The report at its end describes the next section.
  };

  void scan_lines(std::string_view text);
  void examine_line(std::string_view raw_line);
  void end_section(bool ends_with_next_report);

  std::shared_ptr<const SignatureSet> signatures_;
  FailureTracker tracker_;
  std::deque<Section> sections_;
  std::string partial_line_;
  std::int64_t line_number_ = 1;
  std::string error_path_;
  bool is_in_script_ = false;  // A report quotes the job's script.
};

}  // namespace jobfit
