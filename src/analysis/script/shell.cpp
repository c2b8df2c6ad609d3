#include "analysis/script/shell.hpp"

#include <cstdint>
#include <utility>

#include "base/text.hpp"

namespace jobfit {
namespace {

constexpr size_t kMaxValueLength = 256;  // Prevents exponential growth in variable expansion.
constexpr int kMaxSubstitutionDepth = 3;

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> list) {
  return std::ranges::contains(list, word);
}

bool is_assignment(std::string_view word) {
  const std::string_view name = get_leading_identifier(word);
  return !name.empty() && word.substr(name.size()).starts_with('=');
}

class ShellScanner {
 public:
  ShellScanner(std::string_view script, int line, int depth)
      : text_(script), line_(line), depth_(depth) {}

  ShellScript scan_script() && {
    while (offset_ < text_.size()) scan_token();
    end_command();
    script_.code += text_.substr(copied_offset_);
    return std::move(script_);
  }

 private:
  bool is_next(std::string_view prefix) const { return text_.substr(offset_).starts_with(prefix); }

  std::string_view consume_chars(size_t count) {
    const std::string_view consumed = text_.substr(offset_, count);
    offset_ += consumed.size();
    line_ += static_cast<int>(std::ranges::count(consumed, '\n'));
    return consumed;
  }

  std::string_view consume_line() { return consume_chars(text_.find('\n', offset_) - offset_); }

  void scan_token() {
    const char c = text_[offset_];
    if (is_next("\\\n") || is_next("\\\r\n")) {
      consume_line();
      consume_chars(1);
    } else if (c == '#') {
      script_.code += text_.substr(copied_offset_, offset_ - copied_offset_);
      script_.comments[line_] = consume_line();
      copied_offset_ = offset_;
    } else if (c == '<' || c == '>' || is_next("&>")) {
      scan_redirection();
    } else if (is_next("&&") || is_next("|&")) {
      consume_chars(2);
      end_command();
    } else if (std::string_view("\n;|&()").contains(c)) {
      consume_chars(1);
      end_command();
      if (c == '&' && !script_.commands.empty()) script_.commands.back().is_background = true;
      if (c == '\n') skip_heredocs();
    } else if (is_space(c)) {
      consume_chars(1);
    } else {
      ShellWord next = scan_word();
      const bool is_descriptor = next.text.size() == 1 && is_digit(next.text[0]) && is_next(">");
      if (!is_descriptor) words_.push_back(std::move(next));
    }
  }

  void scan_redirection() {
    const std::string_view operator_text =
        consume_chars(text_.find_first_not_of("<>&|-", offset_) - offset_);
    while (is_next(" ") || is_next("\t")) consume_chars(1);
    std::string target = scan_word().text;
    if (operator_text == "<<" || operator_text == "<<-")
      heredoc_delimiters_.push_back(std::move(target));
  }

  void skip_heredocs() {
    for (const std::string& delimiter : std::exchange(heredoc_delimiters_, {})) {
      for (bool is_done = false; !is_done && offset_ < text_.size(); consume_chars(1))
        is_done = trim(consume_line()) == delimiter;
    }
  }

  // Consumes $(...) or =(...) through the matching parenthesis.
  std::string_view consume_parenthesized() {
    size_t end = text_.find('(', offset_);
    for (int depth = 0; end < text_.size(); ++end) {
      depth += static_cast<int>(text_[end] == '(') - static_cast<int>(text_[end] == ')');
      if (depth == 0) break;
    }
    return consume_chars(end + 1 - offset_);
  }

  std::string_view consume_through(char delimiter) {
    return consume_chars(std::min(text_.find(delimiter, offset_ + 1), text_.size()) + 1 - offset_);
  }

  // Consumes $(...) or `...`, and adds the commands inside it to the script.
  std::string_view scan_substitution() {
    const int line = line_;
    const size_t prefix_length = is_next("`") ? 1 : 2;
    const std::string_view source =
        prefix_length == 1 ? consume_through('`') : consume_parenthesized();
    if (depth_ < kMaxSubstitutionDepth && source.size() > prefix_length) {
      ShellScanner inner(source.substr(prefix_length, source.size() - prefix_length - 1), line,
                         depth_ + 1);
      std::ranges::move(std::move(inner).scan_script().commands,
                        std::back_inserter(script_.commands));
    }
    return source;
  }

  ShellWord scan_word() {
    ShellWord result{.line = line_};
    for (bool is_quoted = false; offset_ < text_.size();) {
      const char c = text_[offset_];
      if (is_next("$((") || (!is_quoted && is_next("=("))) {
        result.text += consume_parenthesized();
      } else if (is_next("$(") || c == '`') {
        result.text += scan_substitution();
      } else if (is_next("${")) {
        result.text += consume_through('}');
      } else if (c == '\\') {
        if (const std::string_view escape = consume_chars(2); escape != "\\\n")
          result.text += escape.substr(1);
      } else if (c == '"') {
        is_quoted = !is_quoted;
        consume_chars(1);
      } else if (c == '\'' && !is_quoted) {
        const std::string_view literal = consume_through('\'');
        result.text += literal.substr(1, literal.size() - 2);
      } else if (!is_quoted && (is_space(c) || std::string_view(";|&()<>").contains(c))) {
        break;
      } else {
        result.text += consume_chars(1);
      }
    }
    return result;
  }

  void add_assignment(ShellWord word) {
    std::string name(get_leading_identifier(word.text));
    word.text.erase(0, name.size() + 1);
    script_.assignments.push_back({std::move(name), std::move(word)});
  }

  void end_command() {
    std::vector<ShellWord> words = std::exchange(words_, {});
    auto first = words.begin();
    for (; first != words.end(); ++first) {
      if (is_assignment(first->text)) {
        add_assignment(*first);
      } else if (!is_one_of(first->text,
                            {"if", "then", "else", "elif", "fi", "while", "until", "do", "done",
                             "esac", "{", "}", "!", "export", "local", "readonly", "env"})) {
        break;
      }
    }
    words.erase(words.begin(), first);
    if (words.empty()) return;
    if (words.size() == 3 && words[0].text == "setenv") {
      script_.assignments.push_back({words[1].text, words[2]});
    } else if (words.size() > 1 && words[0].text == "for") {
      script_.assignments.push_back({words[1].text, {"$", words[1].line}});
    } else {
      script_.commands.push_back({std::move(words)});
    }
  }

  std::string_view text_;
  size_t offset_ = 0;
  size_t copied_offset_ = 0;
  int line_;
  int depth_;
  std::vector<ShellWord> words_;
  std::vector<std::string> heredoc_delimiters_;
  ShellScript script_;
};

using VariableValues = std::map<std::string, std::string, std::less<>>;

void expand_variables(std::string& text, const VariableValues& values) {
  if (!text.contains('$')) return;
  std::string result;
  for (std::string_view rest = text; !rest.empty();) {
    const bool has_variable = rest.contains('$');
    result += consume_until(rest, '$');
    const bool is_braced = rest.starts_with('{');
    const std::string_view name = get_leading_identifier(rest.substr(is_braced ? 1 : 0));
    const auto value = values.find(name);
    if (value != values.end() && (!is_braced || rest.substr(name.size() + 1).starts_with('}'))) {
      result += value->second;
      rest.remove_prefix(name.size() + (is_braced ? 2 : 0));
    } else if (has_variable) {
      result += '$';
    }
  }
  text = std::move(result);
}

// A variable is constant if it is assigned only once.
void expand_constant_variables(ShellScript& script) {
  std::map<std::string_view, int> counts;
  for (const ShellAssignment& assignment : script.assignments) ++counts[assignment.name];
  VariableValues values;
  for (auto& [name, value] : script.assignments) {
    expand_variables(value.text, values);
    if (counts[name] == 1 && value.text.size() <= kMaxValueLength) values[name] = value.text;
  }
  for (ShellCommand& command : script.commands) {
    for (ShellWord& word : command.words) expand_variables(word.text, values);
  }
}

bool is_shell_script(std::string_view first_line) {
  const auto is_shell = [](std::string_view word) { return word.ends_with("sh"); };
  return !first_line.starts_with("#!") || std::ranges::any_of(split_words(first_line), is_shell);
}

}  // namespace

std::string_view ShellCommand::get_program() const { return get_base_name(words.front().text); }

ShellScript parse_shell(std::string_view script) {
  ShellScript parsed = ShellScanner(script, 1, 0).scan_script();
  if (!is_shell_script(script.substr(0, script.find('\n')))) {
    return {.is_shell = false, .comments = std::move(parsed.comments)};
  }
  expand_constant_variables(parsed);
  return parsed;
}

}  // namespace jobfit
