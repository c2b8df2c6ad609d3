#include "analysis/output/line_context.hpp"

#include "base/string_scanning.hpp"

namespace jobfit {
namespace {

using WordPredicate = bool (*)(std::string_view);

// A path or a qualified name is one word, so that /home/info does not contain "info".
bool is_word_character(char c) {
  const char lower = to_lower_char(c);
  return is_digit(c) || (lower >= 'a' && lower <= 'z') || c == '_' || c == '/' || c == '.' ||
         c == '-';
}

bool has_word(std::string_view text, auto predicate) {
  const std::string lower = to_lower(text);
  for (auto begin = lower.begin(); begin != lower.end();) {
    begin = std::find_if(begin, lower.end(), is_word_character);
    const auto end = std::find_if_not(begin, lower.end(), is_word_character);
    std::string_view word(begin, end);
    while (word.ends_with('.')) word.remove_suffix(1);
    if (!word.empty() && predicate(word)) return true;
    begin = end;
  }
  return false;
}

// `words` is in lower case, and separated by spaces.
bool has_listed_word(std::string_view text, std::string_view words) {
  return has_word(text, [&](std::string_view word) { return contains_word(word, words); });
}

// `phrases` is in lower case, and separated by "|".
bool has_phrase(std::string_view text, std::string_view phrases) {
  const std::string lower = to_lower(text);
  while (!phrases.empty()) {
    if (lower.contains(consume_until(phrases, '|'))) return true;
  }
  return false;
}

bool is_source_line(std::string_view prefix) {
  constexpr size_t kContinuationIndent = 20;  // A job's command in a scheduler's long listing.
  if (prefix.size() >= kContinuationIndent && trim(prefix.substr(0, kContinuationIndent)).empty())
    return true;
  prefix = trim(prefix);
  return prefix.starts_with("//") || prefix.starts_with("#") ||
         contains_word(get_first_word(prefix), "+ ++ +++ $ > >> >>> %");
}

// A structured log or a debug format may quote the text of a real error.
bool is_quoted(std::string_view prefix) {
  const size_t quote_offset = prefix.find_last_of("'`");
  if (quote_offset != std::string_view::npos &&
      std::ranges::count(prefix, prefix[quote_offset]) % 2 == 1 &&
      (quote_offset == 0 || !is_word_character(prefix[quote_offset - 1]))) {
    return true;
  }
  return std::ranges::count(prefix, '"') % 2 == 1 &&
         !has_listed_word(prefix.substr(0, prefix.rfind('"')), "error fatal panicked err os");
}

// The level in glog's prefix: "W0102 12:00:00" or "2027-01-02 12:00:00.1: W file.cc".
bool has_glog_warning_level(std::string_view prefix) {
  const std::string_view word = get_first_word(prefix);
  return prefix.contains(": W ") || prefix.contains(": I ") ||
         (word.size() == 5 && (word[0] == 'W' || word[0] == 'I') &&
          get_leading_digits(word.substr(1)).size() == 4);
}

}  // namespace

std::string strip_control_sequences(std::string_view line) {
  std::string text;
  text.reserve(line.size());
  while (!line.empty()) {
    if (consume_prefix(line, "\x1b[")) {
      line.remove_prefix(std::min(line.find_first_not_of("0123456789;?"), line.size()));
    } else {
      text += static_cast<unsigned char>(line[0]) < ' ' || line[0] == '\x7f' ? ' ' : line[0];
    }
    line.remove_prefix(line.empty() ? 0 : 1);
  }
  return text;
}

bool is_mention(std::string_view line, const PatternMatch& match) {
  const std::string_view prefix = line.substr(0, match.begin);
  const std::string_view suffix = trim(line.substr(match.end));
  // R puts the call that failed, which is arbitrary code, before the message.
  if (prefix.starts_with("Error in ")) return false;
  return is_source_line(prefix) || is_quoted(prefix) ||
         has_listed_word(prefix,
                         "echo grep egrep print printf except catch raise throw if unless avoid "
                         "avoids prevent prevents tip hint note usage example expected expecting "
                         "may might see fix fixed fixes previous previously no") ||
         contains_word(to_lower(get_first_word(suffix)), "errors handling handler events") ||
         suffix.ends_with("PASSED") || suffix.ends_with(" ok") || suffix == ": 0" ||
         suffix.ends_with('?');
}

bool is_warning(std::string_view line, const PatternMatch& match) {
  const std::string_view prefix = line.substr(0, match.begin);
  const WordPredicate is_low_level = [](std::string_view word) {
    return word.ends_with("warning") ||
           contains_word(word, "warn info debug notice caught ignored ignoring handled");
  };
  return has_word(prefix, is_low_level) || has_glog_warning_level(prefix) || reports_recovery(line);
}

bool reports_recovery(std::string_view line) {
  return has_phrase(line,
                    "retrying|will retry|trying again|recovering|recovered|to recover|falling back|"
                    "fell back|fallback to|switching to|skipping batch|skipping this|skipped|"
                    "continuing|halving|halved|reducing batch|reduced batch|batch size reduced|"
                    "not a failure|non-fatal") &&
         !has_listed_word(line, "try consider please");
}

bool reports_abort(std::string_view line) {
  return has_phrase(line, "execution halted|aborted|core dumped|error termination");
}

bool is_error_detail(std::string_view line) {
  return trim(line).empty() || is_space(line.front()) || line.contains("0x") ||
         line.ends_with(')') ||
         std::ranges::none_of(line, [](char c) { return is_word_character(c) && c != '-'; }) ||
         has_phrase(line,
                    "error|exception|traceback|backtrace|stack|abort|fail|exit|halt|signal|"
                    "terminat|caused by|goroutine|[rank|calls:|in expression");
}

bool starts_job_report(std::string_view line) {
  return has_phrase(line, "job id|jobid|resource usage|resources used|epilog|job statistics");
}

bool names_gpu(std::string_view line) {
  return has_word(line, [](std::string_view word) {
    return contains_word(word, "gpu vram hip rocm device") ||
           (!word.contains('/') && (word.starts_with("cuda") || word.starts_with("cublas") ||
                                    word.starts_with("cudnn") || word.starts_with("hipmalloc")));
  });
}

}  // namespace jobfit
