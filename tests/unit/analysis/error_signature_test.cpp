#include "analysis/output/error_signature.hpp"

#include <gtest/gtest.h>

#include "analysis/output/output_scanner.hpp"
#include "base/text.hpp"

namespace jobfit {
namespace {

TEST(ErrorSignature, EveryPatternHasALiteralThatTheScannerAccepts) {
  for (const ErrorSignature& signature : get_builtin_signatures()) {
    EXPECT_EQ(find_builtin_signature(signature.name), &signature);
    for (const std::string_view patterns : {signature.patterns, signature.precursors}) {
      for (const std::string_view pattern : split(patterns, '\n'))
        EXPECT_GE(get_longest_literal(pattern).size(), LiteralScanner::kMinLiteralLength)
            << pattern;
    }
  }
}

TEST(LinePattern, CapturesSizes) {
  EXPECT_EQ(match_pattern("need {size}", "Need 1,024 bytes")->size, kKiB);
  EXPECT_EQ(match_pattern("%mem={size}", "Use %mem=16MW to")->size, kMiB * 128);
  EXPECT_EQ(match_pattern("max={limit:M} now", "max=  3 now")->limit, kMiB * 3);
  EXPECT_FALSE(match_pattern("allocate {size}", "allocate 4 nodes"));
}

TEST(OutputScanner, ResultDoesNotDependOnPieceSize) {
  const auto signatures = SignatureSet::load({}).value();
  const std::string text = "a\n" + std::string(9000, 'x') + " \rb\r\nError: std::bad_alloc";
  for (size_t piece_size = 1; piece_size < text.size(); piece_size += 1 + piece_size / 8) {
    OutputScanner scanner(signatures);
    for (size_t offset = 0; offset < text.size(); offset += piece_size)
      scanner.add_text(std::string_view(text).substr(offset, piece_size));
    scanner.finish("f");
    const auto error = scanner.get_last_scan().memory_error;
    ASSERT_TRUE(error) << piece_size;
    EXPECT_EQ(quote_error(*error), R"(f:3: "Error: std::bad_alloc")") << piece_size;
  }
}

}  // namespace
}  // namespace jobfit
