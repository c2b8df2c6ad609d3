#pragma once

// Parses tokens into options by the rules of each submit command.

#include <span>

#include "schedulers/syntax.hpp"

namespace jobfit {

struct OptionToken {
  std::string text;             // Without its quotes.
  int line = 0;                 // 0 on the command line.
  size_t index = 0;             // Of the argument, on the command line.
  std::vector<size_t> offsets;  // Of each character of `text`.
};

std::vector<OptionToken> tokenize_arguments(std::span<const std::string> arguments);

struct ParsedOptions {
  std::vector<SubmitOption> options;
  std::vector<ParseError> errors;
  size_t consumed_token_count = 0;
};

// On a command line, parsing stops at the first token that is neither an option nor a value.
ParsedOptions parse_options(std::span<const OptionToken> tokens, OptionSource source,
                            const SubmitSyntax& syntax);

// The arguments that set `key` to `value`: {"--mem=4G"}, {"-M", "4GB"} or {"-l", "mem=4gb"}.
std::vector<std::string> make_option_arguments(std::string_view key, std::string_view value);

// The candidate with the smallest edit distance from `word`, or empty if none is close.
std::string_view find_closest_match(std::string_view word,
                                    std::span<const std::string_view> candidates);

// The only option that the unknown option `name` can mean, or "" if there are none or several.
std::string_view find_certain_correction(std::string_view name, const SubmitSyntax& syntax);

}  // namespace jobfit
