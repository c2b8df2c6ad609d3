// Fuzzes the scanner of program output. The input's length chooses the size of its pieces.

#include <cstdlib>

#include "analysis/output/output_scanner.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace jobfit;
  static const auto signatures = SignatureSet::load({}).value();
  const std::string_view text(data, size);
  const size_t piece_size = size % 97 + 1;
  OutputScanner scanner(signatures);
  for (size_t offset = 0; offset < size; offset += piece_size)
    scanner.add_text(text.substr(offset, piece_size));
  scanner.finish("job.err");
  const auto error = scanner.get_last_scan().memory_error;
  if (error && (error->line_number > count_newlines(text) + 1 || error->text.contains('\x1b')))
    std::abort();
  return 0;
}
