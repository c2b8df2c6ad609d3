#include "formats/signature_scanner.hpp"

#include <ranges>

namespace jobfit {
namespace {

std::vector<SignatureScanner::Match> list_signatures(std::span<const Parser* const> parsers) {
  std::vector<SignatureScanner::Match> signatures;
  for (const Parser* parser : parsers) {
    for (const std::string_view signature : parser->signatures)
      signatures.push_back({parser, 0, signature});
  }
  return signatures;
}

}  // namespace

SignatureScanner::SignatureScanner(std::span<const Parser* const> parsers)
    : signatures_(list_signatures(parsers)),
      scanner_({std::from_range, signatures_ | std::views::transform(&Match::signature)},
               LiteralScanner::Case::sensitive) {}

std::optional<SignatureScanner::Match> SignatureScanner::find_signature(
    std::string_view text) const {
  return scanner_.find_first(text).transform([&](LiteralScanner::Match match) {
    return Match{signatures_[match.index].parser, match.offset, signatures_[match.index].signature};
  });
}

// Progress bars produce very long lines, so this may stop in the middle of a line.
size_t SignatureScanner::skip_to_signature(size_t distance, InputBuffer& input) {
  size_t start = distance - std::min(distance, kSignatureWindow);
  if (start > 0) start += input.peek().substr(start, distance - start).find('\n') + 1;
  input.skip(start);
  return start;
}

std::optional<SignatureScanner::Match> SignatureScanner::seek_signature(InputBuffer& input) const {
  for (std::string_view text = input.peek();;) {
    const auto match = find_signature(text);
    const size_t end = match ? match->distance : text.size();
    const size_t start = skip_to_signature(end, input);
    if (match) return Match{match->parser, end - start, match->signature};
    const size_t buffered = text.size() - start;
    text = input.peek(buffered + 1);
    if (text.size() == buffered) return std::nullopt;
  }
}

}  // namespace jobfit
