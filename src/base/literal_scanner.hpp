#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

namespace jobfit {

// Finds any of many literals in a text, at gigabytes per second. It probes four bytes at a stride
// that always hits the shortest literal, so longer literals make it faster.
class LiteralScanner {
 public:
  static constexpr size_t kMinLiteralLength = 8;

  enum class Case { sensitive, ignored };

  struct Match {
    size_t index;   // In `literals`.
    size_t offset;  // Of the literal's first byte in the text.
  };

  // The text of `literals` must outlive the scanner. None is shorter than kMinLiteralLength.
  LiteralScanner(std::vector<std::string_view> literals, Case letter_case);

  // Of matches that overlap, any may be returned.
  std::optional<Match> find_first(std::string_view text) const;
  void for_each_match(std::string_view text, std::function_ref<void(Match)> on_match) const;

 private:
  static constexpr size_t kHashCount = size_t{1} << 15;

  struct Probe {
    std::uint64_t prefix;  // The literal's first eight bytes, with `case_mask_` set.
    std::uint32_t index;
    std::uint16_t offset;  // Of the probed bytes in the literal.
    std::uint16_t hash;
  };

  std::uint16_t hash_probe(const char* address) const;
  // Stops when `on_match` returns true.
  void scan_text(std::string_view text, auto on_match) const;

  std::vector<std::string_view> literals_;
  std::uint64_t case_mask_;
  size_t stride_;
  std::vector<Probe> probes_;                 // Sorted by hash.
  std::vector<std::uint32_t> first_probes_;   // By hash: an index in `probes_`.
  std::array<bool, kHashCount> has_probe_{};  // Small enough for the L1 cache.
};

std::int64_t count_newlines(std::string_view text);

}  // namespace jobfit
