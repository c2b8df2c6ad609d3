#include "analysis/output/output_scanner.hpp"

#include "analysis/output/line_context.hpp"
#include "base/string_scanning.hpp"

namespace jobfit {
namespace {

// Of a longer line, this much on each side of a signature is examined.
constexpr size_t kMaxContextLength = 2048;
constexpr size_t kMaxSectionCount = 1024;

// A progress bar ends its lines with a carriage return.
constexpr bool is_line_end(char c) { return c == '\n' || c == '\r'; }

// The offset of the first line end within `max_distance` bytes from `offset`, or of that bound.
size_t find_line_end(std::string_view text, size_t offset, size_t max_distance) {
  std::string_view window = text.substr(offset, max_distance);
  window = window.substr(0, window.find('\n'));
  return offset + std::min(window.find('\r'), window.size());
}

size_t find_line_start(std::string_view text, size_t offset, size_t max_distance) {
  const size_t min_offset = offset - std::min(offset, max_distance);
  while (offset > min_offset && !is_line_end(text[offset - 1])) --offset;
  return offset;
}

}  // namespace

OutputScanner::OutputScanner(std::shared_ptr<const SignatureSet> signatures)
    : signatures_(std::move(signatures)), tracker_(*signatures_) {}

void OutputScanner::add_text(std::string_view text) {
  if (!partial_line_.empty()) {
    const size_t end = find_line_end(text, 0, kMaxContextLength);
    const bool is_complete = end < text.size() && is_line_end(text[end]);
    partial_line_ += text.substr(0, end + (is_complete ? 1 : 0));
    if (end == text.size() && partial_line_.size() <= 2 * kMaxContextLength) return;
    scan_lines(partial_line_);
    // The start of a long line is scanned again, so that no signature is split.
    if (is_complete) text.remove_prefix(end + 1);
  }
  const size_t tail_offset = find_line_start(text, text.size(), kMaxContextLength);
  const bool is_long_line = tail_offset > 0 && !is_line_end(text[tail_offset - 1]);
  scan_lines(is_long_line ? text : text.substr(0, tail_offset));
  partial_line_ = text.substr(tail_offset);
}

void OutputScanner::scan_lines(std::string_view text) {
  while (!text.empty()) {
    size_t offset = 0;
    if (!tracker_.needs_every_line()) offset = signatures_->find_candidate(text);
    if (offset == std::string_view::npos) break;
    const size_t begin = find_line_start(text, offset, kMaxContextLength);
    size_t end = find_line_end(text, offset, kMaxContextLength);
    line_number_ += count_newlines(text.substr(0, begin));
    examine_line(text.substr(begin, end - begin));
    if (end < text.size() && is_line_end(text[end])) line_number_ += text[end++] == '\n' ? 1 : 0;
    text.remove_prefix(end);
  }
  line_number_ += count_newlines(text);
}

void OutputScanner::examine_line(std::string_view raw_line) {
  using namespace output_marker;
  const std::string line = strip_control_sequences(raw_line);
  if (line.starts_with(kReportStart)) {
    tracker_.end_program_output();
  } else if (line.starts_with(kScriptStart) || line.starts_with(kScriptEnd)) {
    is_in_script_ = line.starts_with(kScriptStart);
  } else if (line.starts_with(kReportEnd)) {
    end_section(line.contains("follows"));
  } else if (line.contains(kErrorFile)) {
    const bool is_after_report = !sections_.empty() && !sections_.back().ends_with_next_report;
    (is_after_report ? sections_.back().scan.error_path : error_path_) =
        get_text_between(line, "<", kErrorFile);
  } else if (!is_in_script_) {
    tracker_.add_line(line, line_number_);
  }
}

void OutputScanner::end_section(bool ends_with_next_report) {
  if (sections_.size() == kMaxSectionCount) sections_.pop_front();
  sections_.push_back({std::exchange(tracker_, FailureTracker(*signatures_)).finish(), line_number_,
                       ends_with_next_report});
  sections_.back().scan.error_path = std::exchange(error_path_, {});
  is_in_script_ = false;
}

void OutputScanner::finish(std::string_view file) {
  scan_lines(std::exchange(partial_line_, {}));
  end_section(false);
  for (Section& section : sections_) {
    OutputScan& scan = section.scan;
    scan.files = {std::string(file)};
    scan.signatures = {signatures_};
    for (auto* error : {&scan.memory_error, &scan.survived_error, &scan.other_error}) {
      if (*error) (*error)->file = file;
    }
  }
}

OutputScan OutputScanner::get_last_scan() const {
  return has_reports() ? get_report_scan(sections_[sections_.size() - 2].last_line_number)
                       : sections_.back().scan;
}

OutputScan OutputScanner::get_report_scan(std::int64_t line_number) const {
  auto section = std::ranges::lower_bound(sections_, line_number, {}, &Section::last_line_number);
  if (section == sections_.end()) return {};
  return (section->ends_with_next_report ? ++section : section)->scan;
}

}  // namespace jobfit
