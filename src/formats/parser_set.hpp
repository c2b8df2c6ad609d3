#pragma once

#include <vector>

#include "formats/parser.hpp"
#include "formats/signature_scanner.hpp"

namespace jobfit {

// The formats that an input may contain, in order of precedence.
class ParserSet {
 public:
  explicit ParserSet(std::vector<const Parser*> parsers);

  std::span<const Parser* const> parsers() const { return parsers_; }
  const SignatureScanner& scanner() const { return scanner_; }

  // The first parser whose format starts at `lookahead`, or null.
  const Parser* find_parser(const Lookahead& lookahead) const;

  // Like find_parser, but considers only the parsers that have no signatures.
  const Parser* find_parser_without_signatures(const Lookahead& lookahead) const;

 private:
  std::vector<const Parser*> parsers_;
  std::vector<const Parser*> parsers_without_signatures_;
  SignatureScanner scanner_;
};

}  // namespace jobfit
