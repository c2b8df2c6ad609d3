#include "schedulers/option_parser.hpp"

#include <numeric>

#include "base/text.hpp"
#include "schedulers/option_spelling.hpp"

namespace jobfit {
namespace {

struct OptionSpec {
  std::string_view spelling;
  std::string_view key;
  size_t value_count = 0;
  bool has_optional_value = false;
};

std::vector<OptionSpec> parse_option_specs(const SubmitSyntax& syntax) {
  std::vector<OptionSpec> specs;
  for (const std::string_view entry : split_words(syntax.options)) {
    const std::string_view names = entry.substr(0, entry.find_first_of("=?"));
    const auto spellings = split(names, ',');
    const bool has_optional_value = entry.ends_with('?');
    for (const std::string_view spelling : spellings) {
      specs.push_back({spelling, spellings.front(),
                       has_optional_value ? 0 : entry.size() - names.size(), has_optional_value});
    }
  }
  return specs;
}

// The entry of SubmitSyntax::corrections for `name`, or "".
std::string_view find_listed_correction(std::string_view name, const SubmitSyntax& syntax) {
  for (std::string_view correction : split_words(syntax.corrections)) {
    if (consume_until(correction, '=') == name) return correction;
  }
  return {};
}

// One spelling of each option that satisfies `predicate`.
std::vector<std::string_view> find_spellings(std::span<const OptionSpec> specs,
                                             std::function_ref<bool(std::string_view)> predicate) {
  std::vector<std::string_view> spellings;
  std::string_view last_key;
  for (const OptionSpec& spec : specs) {
    if (predicate(spec.spelling) && std::exchange(last_key, spec.key) != spec.key)
      spellings.push_back(spec.spelling);
  }
  return spellings;
}

std::vector<std::string_view> find_completions(std::span<const OptionSpec> specs,
                                               std::string_view name) {
  return find_spellings(specs, [&](std::string_view spelling) {
    return name.size() > 3 && name.starts_with("--") && spelling.starts_with(name);
  });
}

// The options that the unknown option `name` may mean, as text for the user, or "".
std::string suggest_options(std::string_view name, const SubmitSyntax& syntax) {
  for (const std::string_view correction :
       {find_listed_correction(name, syntax), find_certain_correction(name, syntax)}) {
    if (!correction.empty()) return std::string(correction);
  }
  const std::vector<OptionSpec> specs = parse_option_specs(syntax);
  if (const auto completions = find_completions(specs, name); !completions.empty())
    return join(std::vector<std::string>(completions.begin(), completions.end()), " or ");
  std::vector<std::string_view> candidates;
  for (const OptionSpec& spec : specs) {
    // A name with "cpu" never means a GPU option, although only one letter differs.
    if (name.contains("gpu") || !spec.spelling.contains("gpu")) candidates.push_back(spec.spelling);
  }
  return std::string(find_closest_match(name, candidates));
}

OptionToken slice_token(const OptionToken& token, size_t begin, size_t end = std::string::npos) {
  end = std::min(end, token.text.size());
  begin = std::min(begin, end);
  const auto offsets = std::span(token.offsets).subspan(begin, end - begin);
  return {token.text.substr(begin, end - begin), token.line, token.index,
          std::vector(offsets.begin(), offsets.end())};
}

class OptionParser {
 public:
  OptionParser(std::span<const OptionToken> tokens, OptionSource source, const SubmitSyntax& syntax)
      : tokens_(tokens), source_(source), syntax_(syntax), specs_(parse_option_specs(syntax)) {}

  ParsedOptions parse() && {
    while (next_index_ < tokens_.size()) {
      const OptionToken& token = tokens_[next_index_];
      const bool is_option = token.text.size() > 1 && token.text[0] == '-' && token.text != "--";
      if (!is_option && source_ == OptionSource::command_line) break;
      ++next_index_;
      if (!is_option) {
        report_and_skip(ParseError::Kind::unexpected_argument, token, token.text);
      } else if (syntax_.style == SubmitSyntax::Style::single_dash) {
        parse_single_dash_option(token);
      } else if (token.text.starts_with("--")) {
        parse_long_option(token);
      } else {
        parse_short_options(token);
      }
    }
    result_.consumed_token_count = next_index_;
    return std::move(result_);
  }

 private:
  const OptionSpec* find_exact(std::string_view spelling) const {
    const auto match = std::ranges::find(specs_, spelling, &OptionSpec::spelling);
    return match == specs_.end() ? nullptr : &*match;
  }

  const OptionSpec* find_by_prefix(std::string_view prefix) const {
    const OptionSpec* match = nullptr;
    for (const OptionSpec& spec : specs_) {
      if (!spec.spelling.starts_with(prefix)) continue;
      if (match != nullptr && match->key != spec.key) return nullptr;
      match = &spec;
    }
    return match;
  }

  // Records an error and skips to the line's next option, to avoid cascading errors.
  void report_and_skip(ParseError::Kind kind, const OptionToken& token, std::string_view text,
                       std::string_view suggestion = {}) {
    result_.errors.push_back({kind, token.line, std::string(text), std::string(suggestion)});
    while (source_ == OptionSource::script && next_index_ < tokens_.size() &&
           tokens_[next_index_].line == token.line && !tokens_[next_index_].text.starts_with('-')) {
      ++next_index_;
    }
  }

  void report_unknown_option(const OptionToken& token) {
    const std::string_view name = std::string_view(token.text).substr(0, token.text.find('='));
    report_and_skip(ParseError::Kind::unknown_option, token, name, suggest_options(name, syntax_));
  }

  void parse_long_option(const OptionToken& token) {
    const size_t equals_offset = token.text.find('=');
    const std::string_view name = std::string_view(token.text).substr(0, equals_offset);
    const OptionSpec* spec = find_exact(name) != nullptr ? find_exact(name) : find_by_prefix(name);
    if (spec == nullptr) {
      report_unknown_option(token);
    } else if (equals_offset == std::string::npos) {
      consume_values(*spec, token);
    } else {
      add_option(spec->key, slice_token(token, equals_offset + 1));
    }
  }

  void parse_short_options(const OptionToken& token) {
    // "-mem=4G" would be read as -m with a value that no scheduler accepts.
    const std::string long_spelling = "-" + token.text.substr(0, token.text.find('='));
    if (long_spelling.size() > 4 && find_exact(long_spelling) != nullptr) {
      report_and_skip(ParseError::Kind::unknown_option, token, long_spelling.substr(1),
                      long_spelling);
      return;
    }
    for (size_t offset = 1; offset < token.text.size(); ++offset) {
      const OptionSpec* spec = find_exact(std::string{'-', token.text[offset]});
      if (spec == nullptr) {
        report_unknown_option(token);
        return;
      }
      if (offset + 1 < token.text.size() && (spec->value_count > 0 || spec->has_optional_value)) {
        add_option(spec->key, slice_token(token, offset + 1));
        return;
      }
      consume_values(*spec, token);
    }
  }

  void parse_single_dash_option(const OptionToken& token) {
    const OptionSpec* short_spec = find_exact(std::string_view(token.text).substr(0, 2));
    if (const OptionSpec* spec = find_exact(token.text)) {
      consume_values(*spec, token);
    } else if (short_spec != nullptr && short_spec->value_count == 1 &&
               !syntax_.has_resource_lists) {
      add_option(short_spec->key, slice_token(token, 2));
    } else {
      report_unknown_option(token);
    }
  }

  void consume_values(const OptionSpec& spec, const OptionToken& name) {
    const auto is_on_line = [&](size_t index) {
      return index < tokens_.size() && tokens_[index].line == name.line;
    };
    size_t count = spec.value_count;
    if (spec.has_optional_value && syntax_.style == SubmitSyntax::Style::single_dash &&
        is_on_line(next_index_) &&
        std::ranges::contains(std::array{"y", "n", "yes", "no"}, tokens_[next_index_].text)) {
      count = 1;
    }
    if (count > 0 && !is_on_line(next_index_ + count - 1)) {
      report_and_skip(ParseError::Kind::missing_value, name, name.text);
      return;
    }
    // -binding has a second value only if its first says how the binding is applied.
    if (spec.key == "-binding" && is_on_line(next_index_ + 1) &&
        std::ranges::contains(std::array{"env", "pe", "set"}, tokens_[next_index_].text)) {
      count = 2;
    }
    // With several values, as in `-pe smp 4`, all but the last are stored under "KEY name".
    for (; count > 1; --count) add_option(fmt("{} name", spec.key), tokens_[next_index_++]);
    add_option(spec.key, count == 0 ? slice_token(name, 0, 0) : tokens_[next_index_++]);
  }

  void add_option(std::string_view key, OptionToken value) {
    if (key == "-soft" || key == "-hard") is_soft_ = key == "-soft";
    if (key == "-clear") result_.options.clear();
    if (is_soft_ && (key == "-l" || key == "-q")) return;  // Soft requests are not guaranteed.
    if (key == "-l" && syntax_.has_resource_lists) {
      add_resources(value);
      return;
    }
    result_.options.push_back({std::string(key), std::move(value.text), source_, value.line,
                               value.index, std::move(value.offsets)});
  }

  void add_resources(const OptionToken& list) {
    for (std::string_view term : split(list.text, ',')) {
      const size_t end = term.data() + term.size() - list.text.data();
      const std::string_view key = trim(consume_until(term, '='));
      if (!key.empty() && key.front() != '-')
        add_option(key, slice_token(list, end - term.size(), end));
    }
  }

  std::span<const OptionToken> tokens_;
  OptionSource source_;
  const SubmitSyntax& syntax_;
  std::vector<OptionSpec> specs_;
  size_t next_index_ = 0;
  bool is_soft_ = false;
  ParsedOptions result_;
};

}  // namespace

std::vector<OptionToken> tokenize_arguments(std::span<const std::string> arguments) {
  std::vector<OptionToken> result;
  for (const std::string& argument : arguments) {
    result.push_back({argument, 0, result.size(), std::vector<size_t>(argument.size())});
    std::ranges::iota(result.back().offsets, size_t{0});
  }
  return result;
}

ParsedOptions parse_options(std::span<const OptionToken> tokens, OptionSource source,
                            const SubmitSyntax& syntax) {
  return OptionParser(tokens, source, syntax).parse();
}

std::vector<std::string> make_option_arguments(std::string_view key, std::string_view value) {
  if (key.starts_with("--")) return {fmt("{}={}", key, value)};
  if (key.starts_with('-')) return {std::string(key), std::string(value)};
  return {"-l", fmt("{}={}", key, value)};
}

std::string_view find_certain_correction(std::string_view name, const SubmitSyntax& syntax) {
  // A core count may be for each task, for each node or for the job.
  if (const std::string_view correction = find_listed_correction(name, syntax); !correction.empty())
    return name.ends_with("cpus") ? std::string_view() : correction;
  const std::vector<OptionSpec> specs = parse_option_specs(syntax);
  if (name.size() > 40 || !find_completions(specs, name).empty()) return {};
  const auto matches = find_spellings(
      specs, [&](std::string_view spelling) { return is_option_misspelling(name, spelling); });
  return matches.size() == 1 ? matches.front() : std::string_view();
}

std::string_view find_closest_match(std::string_view word,
                                    std::span<const std::string_view> candidates) {
  if (word.size() < 3 || word.size() > 40) return {};
  std::string_view closest;
  size_t min_distance = word.size() < 8 ? 2 : 3;
  for (const std::string_view candidate : candidates) {
    if (candidate.size() < 3) continue;
    if (const size_t distance = compute_edit_distance(word, candidate); distance < min_distance) {
      min_distance = distance;
      closest = candidate;
    }
  }
  return closest;
}

}  // namespace jobfit
