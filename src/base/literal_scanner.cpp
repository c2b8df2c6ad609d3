#include "base/literal_scanner.hpp"

#include <cstring>
#include <ranges>

#include "base/text.hpp"

namespace jobfit {
namespace {

constexpr size_t kProbeSize = sizeof(std::uint32_t);
constexpr std::uint64_t kLowerCaseBits = 0x2020202020202020;

template <class Word>
Word load_word(const char* address) {
  Word word = 0;
  std::memcpy(&word, address, sizeof(word));
  return word;
}

}  // namespace

LiteralScanner::LiteralScanner(std::vector<std::string_view> literals, Case letter_case)
    : literals_(std::move(literals)),
      case_mask_(letter_case == Case::ignored ? kLowerCaseBits : 0),
      stride_(kMinLiteralLength),
      first_probes_(kHashCount) {
  for (const std::string_view literal : literals_)
    stride_ = std::min(stride_, literal.size() - kProbeSize + 1);
  for (const auto& [index, literal] : std::views::enumerate(literals_)) {
    for (size_t offset = 0; offset < stride_; ++offset) {
      probes_.push_back({load_word<std::uint64_t>(&literal.front()) | case_mask_,
                         static_cast<std::uint32_t>(index), static_cast<std::uint16_t>(offset),
                         hash_probe(&literal[offset])});
    }
  }
  std::ranges::stable_sort(probes_, {}, &Probe::hash);
  for (const auto& [index, probe] : std::views::enumerate(probes_)) {
    if (!std::exchange(has_probe_[probe.hash], true))
      first_probes_[probe.hash] = static_cast<std::uint32_t>(index);
  }
}

std::uint16_t LiteralScanner::hash_probe(const char* address) const {
  const auto bytes = load_word<std::uint32_t>(address) | static_cast<std::uint32_t>(case_mask_);
  return static_cast<std::uint16_t>((bytes * 0x9E3779B1U) >> 17);
}

void LiteralScanner::scan_text(std::string_view text, auto on_match) const {
  for (size_t position = 0; position + kProbeSize <= text.size(); position += stride_) {
    const std::uint16_t hash = hash_probe(text.data() + position);
    if (!has_probe_[hash]) [[likely]]
      continue;
    for (auto probe = probes_.begin() + first_probes_[hash];
         probe != probes_.end() && probe->hash == hash; ++probe) {
      const size_t offset = position - probe->offset;
      if (probe->offset > position || text.size() - offset < kMinLiteralLength ||
          (load_word<std::uint64_t>(text.data() + offset) | case_mask_) != probe->prefix) {
        continue;
      }
      const std::string_view literal = literals_[probe->index];
      const std::string_view candidate = text.substr(offset, literal.size());
      const bool is_equal =
          case_mask_ == 0 ? candidate == literal : equal_ignoring_case(candidate, literal);
      if (is_equal && on_match(Match{probe->index, offset})) return;
    }
  }
}

std::optional<LiteralScanner::Match> LiteralScanner::find_first(std::string_view text) const {
  std::optional<Match> first;
  scan_text(text, [&](Match match) {
    first = match;
    return true;
  });
  return first;
}

void LiteralScanner::for_each_match(std::string_view text,
                                    std::function_ref<void(Match)> on_match) const {
  scan_text(text, [&](Match match) {
    on_match(match);
    return false;
  });
}

// Uses fixed-size blocks, which the compiler vectorises.
std::int64_t count_newlines(std::string_view text) {
  constexpr size_t kBlockSize = 128;
  std::int64_t total = 0;
  for (; text.size() >= kBlockSize; text.remove_prefix(kBlockSize)) {
    const char* block = text.data();
    unsigned char count = 0;
    for (size_t i = 0; i < kBlockSize; ++i)
      count = static_cast<unsigned char>(count + (block[i] == '\n'));
    total += count;
  }
  return total + std::ranges::count(text, '\n');
}

}  // namespace jobfit
