#include "analysis/output/failure_tracker.hpp"

#include "analysis/output/line_context.hpp"
#include "base/string_scanning.hpp"

namespace jobfit {
namespace {

using enum SignatureRole;

constexpr size_t kMaxQuoteLength = 240;
constexpr int kMaxTracebackLineCount = 1000;

// These count the lines after a memory error that are not details of an error.
constexpr int kMaxLinesToRecovery = 5;       // A message of recovery refers to the error.
constexpr int kMaxLinesAfterFatalError = 3;  // The script did no more work.
constexpr int kMinLinesToNewFailure = 10;    // Any error is independent of it.
constexpr int kMinLinesOfSurvival = 100;     // The program continued.

// These count all lines between two errors.
constexpr int kMaxLinesInMessage = 3;
constexpr int kMaxLinesInFailure = 200;

constexpr ErrorSignature kPythonException{"python_exception", ProgramError::none, secondary};

// The part of `line` that includes `offset`, cut between UTF-8 characters.
std::string make_quote(std::string_view line, size_t offset) {
  const auto align = [&](size_t index) {
    while (index < line.size() && (line[index] & 0xC0) == 0x80) ++index;
    return std::min(index, line.size());
  };
  const size_t begin = offset > kMaxQuoteLength / 2 ? align(offset - kMaxQuoteLength / 4) : 0;
  const size_t end = align(begin + kMaxQuoteLength);
  return fmt("{}{}{}", begin > 0 ? "…" : "", trim(line.substr(begin, end - begin)),
             end < line.size() ? "…" : "");
}

}  // namespace

void FailureTracker::add_line(std::string_view line, std::int64_t line_number) {
  const bool was_in_traceback = traceback_indent_.has_value();
  const bool is_exception = update_traceback(line);
  if (was_in_traceback && traceback_indent_) return;  // A frame, or its source code.
  const auto match = select_match(line);
  if (!match) {
    if (is_exception) add_other_error({&kPythonException, "", line_number, make_quote(line, 0)});
    if (is_following_error_) follow_error(line);
    return;
  }
  const ErrorSignature& signature = *match->signature;
  OutputError error{
      .signature = &signature,
      .line_number = line_number,
      .text = make_quote(line, match->begin),
      .size = match->size,
      .limit = match->limit,
      .is_fatal = signature.role == fatal || line.contains(R"(Exception in thread "main")")};
  if (const auto found = precursor_limits_.find(&signature); found != precursor_limits_.end())
    error.limit = coalesce_values(error.limit, found->second);
  const bool is_handled = !is_exception && !error.is_fatal && is_warning(line, *match);
  if (signature.kind == ProgramError::none) {
    if (is_following_error_ && reports_abort(line)) follow_error(line);
    if (!is_handled) add_other_error(std::move(error));
  } else if (!is_handled) {
    add_memory_error(std::move(error), is_exception);
  } else if (is_following_error_ && reports_recovery(line)) {
    follow_error(line);
  } else if (signature.role >= specific) {
    scan_.survived_error = std::move(error);
  }
}

std::optional<SignatureSet::Match> FailureTracker::select_match(std::string_view line) {
  for (SignatureSet::Match& match : signatures_->match_line(line)) {
    const ErrorSignature& signature = *match.signature;
    if (match.is_precursor) {
      auto& limit = precursor_limits_[&signature];
      limit = coalesce_values(match.limit, limit);
      continue;
    }
    if (!signature.precursors.empty() && !precursor_limits_.contains(&signature)) continue;
    if (signature.role == ignored) return std::nullopt;
    if (is_mention(line, match)) continue;
    if (signature.role != generic || signature.kind != ProgramError::refused_allocation)
      return match;
    // A quotation may start inside the text that "*" matched.
    if (is_mention(line, {.begin = match.end, .end = match.end})) continue;
    if (names_gpu(line)) match.signature = find_builtin_signature("gpu");
    return match;
  }
  return std::nullopt;
}

bool FailureTracker::update_traceback(std::string_view line) {
  if (line.ends_with(output_marker::kTraceback)) {
    traceback_indent_ = line.size() - output_marker::kTraceback.size();
    traceback_line_count_ = 0;
    return false;
  }
  if (!traceback_indent_) return false;
  const size_t indent = *traceback_indent_;
  const bool is_frame =
      trim(line).empty() || line.substr(std::min(indent, line.size())).starts_with("  ");
  if (is_frame && ++traceback_line_count_ < kMaxTracebackLineCount) return false;
  traceback_indent_.reset();
  return true;
}

void FailureTracker::add_memory_error(OutputError error, bool is_traceback) {
  const ErrorSignature& signature = *error.signature;
  const auto& other = scan_.other_error;
  // A launcher kills the other processes after one has failed.
  if (signature.kind == ProgramError::killed_process && other && other->signature->role >= crash &&
      error.line_number - other->line_number <= kMaxLinesInFailure) {
    return;
  }
  auto& current = scan_.memory_error;
  const std::int64_t line_number = error.line_number;
  if (current && progress_line_count_ < kMinLinesOfSurvival) {
    if (get_precedence(signature) < get_precedence(*current->signature)) return;
    const bool is_same_kind = signature.kind == current->signature->kind;
    if (is_same_kind && progress_line_count_ <= kMaxLinesInMessage) {
      const auto size = std::max(error.size, current->size);
      const auto limit = coalesce_values(error.limit, current->limit);
      const bool is_fatal = error.is_fatal || current->is_fatal;
      if (error.signature == current->signature && error.size <= current->size) error = *current;
      std::tie(error.size, error.limit, error.is_fatal) = std::tie(size, limit, is_fatal);
    }
  }
  current = std::move(error);
  is_following_error_ = true;
  is_traceback_ = is_traceback;
  last_line_number_ = line_number;
  progress_line_count_ = 0;
}

void FailureTracker::add_other_error(OutputError error) {
  const SignatureRole role = error.signature->role;
  if (auto& current = scan_.memory_error) {
    const ProgramError kind = current->signature->kind;
    const std::int64_t distance = error.line_number - last_line_number_;
    // Without progress in between, the second error is a consequence of the first.
    int min_progress = is_traceback_ ? kMaxLinesAfterFatalError : 1;
    if (role < unrelated) min_progress = kMinLinesToNewFailure;
    if (current->is_fatal) min_progress = kMinLinesOfSurvival;
    if ((role == thread_limit && kind == ProgramError::refused_allocation &&
         distance <= kMaxLinesInMessage && !current->size) ||
        (role == crash && kind == ProgramError::killed_process && distance <= kMaxLinesInFailure)) {
      current.reset();
      is_following_error_ = false;
    } else if (progress_line_count_ >= min_progress) {
      set_survived();
    }
  }
  auto& other = scan_.other_error;
  const bool is_consequence = other && role < other->signature->role &&
                              error.line_number - other->line_number <= kMaxLinesInFailure;
  if (!is_consequence) other = std::move(error);
}

void FailureTracker::follow_error(std::string_view line) {
  OutputError& error = *scan_.memory_error;
  if (progress_line_count_ <= kMaxLinesToRecovery && reports_recovery(line)) {
    set_survived();
  } else if (starts_job_report(line)) {
    is_following_error_ = false;
  } else if (progress_line_count_ == 0 && reports_abort(line)) {
    error.is_fatal = true;
  } else if (!is_error_detail(line) && ++progress_line_count_ >= kMinLinesOfSurvival) {
    is_following_error_ = false;
    if (!error.is_fatal) set_survived();
  }
}

void FailureTracker::set_survived() {
  if (scan_.memory_error->signature->role > ambiguous) scan_.survived_error = scan_.memory_error;
  scan_.memory_error.reset();
  is_following_error_ = false;
}

OutputScan FailureTracker::finish() && {
  if (scan_.memory_error && progress_line_count_ > kMaxLinesAfterFatalError)
    scan_.memory_error->is_fatal = false;
  return std::move(scan_);
}

}  // namespace jobfit
