#include "formats/parser_set.hpp"

namespace jobfit {
namespace {

const Parser* find_first_match(std::span<const Parser* const> parsers, const Lookahead& lookahead) {
  if (lookahead.line.empty()) return nullptr;
  const auto match = std::ranges::find_if(
      parsers, [&](const Parser* parser) { return parser->matches(lookahead); });
  return match == parsers.end() ? nullptr : *match;
}

}  // namespace

ParserSet::ParserSet(std::vector<const Parser*> parsers)
    : parsers_(std::move(parsers)), scanner_(parsers_) {
  for (const Parser* parser : parsers_) {
    if (parser->signatures.empty()) parsers_without_signatures_.push_back(parser);
  }
}

const Parser* ParserSet::find_parser(const Lookahead& lookahead) const {
  return find_first_match(parsers_, lookahead);
}

const Parser* ParserSet::find_parser_without_signatures(const Lookahead& lookahead) const {
  return find_first_match(parsers_without_signatures_, lookahead);
}

}  // namespace jobfit
