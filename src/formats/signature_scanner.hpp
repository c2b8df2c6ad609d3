#pragma once

#include <string_view>
#include <vector>

#include "base/literal_scanner.hpp"
#include "formats/input_buffer.hpp"
#include "formats/parser.hpp"

namespace jobfit {

// Finds the parsers' signatures in program output, at several gigabytes per second.
class SignatureScanner {
 public:
  static constexpr size_t kMinSignatureLength = 10;

  struct Match {
    const Parser* parser;
    size_t distance;  // From the start of the text or input to a byte of the signature.
    std::string_view signature;
  };

  explicit SignatureScanner(std::span<const Parser* const> parsers);

  std::optional<Match> find_signature(std::string_view text) const;

  // Advances `input` to the first line that may start the record with the next signature.
  std::optional<Match> seek_signature(InputBuffer& input) const;

  // Like seek_signature, for a signature `distance` bytes ahead. Returns the bytes skipped.
  static size_t skip_to_signature(size_t distance, InputBuffer& input);

 private:
  std::vector<Match> signatures_;  // In the order of the literals of `scanner_`.
  LiteralScanner scanner_;
};

}  // namespace jobfit
