#include "model/gpu_type.hpp"

#include <array>

#include "base/string_scanning.hpp"

namespace jobfit {
namespace {

struct GpuModel {
  std::string_view name;
  int gib;
};

constexpr auto kModels = std::to_array<GpuModel>({
    // clang-format off
    {"p100", 12}, {"v100", 16}, {"t4", 15}, {"a10", 22}, {"a30", 24}, {"a40", 45}, {"a100", 40},
    {"a5000", 24}, {"a6000", 48}, {"l4", 22}, {"l40", 45}, {"l40s", 45}, {"h100", 80},
    {"h200", 140}, {"b200", 179},
    // clang-format on
});

// The lower-case runs of letters and digits in `name`.
std::vector<std::string> split_name(std::string_view name) {
  std::string text = to_lower(name);
  std::ranges::replace_if(text, [](char c) { return !is_digit(c) && (c < 'a' || c > 'z'); }, ' ');
  return split_words(text) | std::ranges::to<std::vector<std::string>>();
}

// The 40 of "40gb", if `suffix` is "gb".
std::optional<int> parse_with_suffix(std::string_view word, std::string_view suffix) {
  const auto number = consume_suffix(word, suffix) ? parse_number<std::uint16_t>(word) : 0;
  return number > 0 ? std::optional<int>(number) : std::nullopt;
}

}  // namespace

std::optional<int> parse_mig_slice_count(std::string_view name) {
  const auto words = split_name(name);
  for (const auto& [first, second] : std::views::pairwise(words)) {
    const auto count = parse_with_suffix(first, "g");
    if (count && *count <= kMigSlicesPerGpu && parse_with_suffix(second, "gb")) return count;
  }
  // A site may name its slices freely. The smallest slice is the cautious reading.
  const bool mentions_mig =
      std::ranges::any_of(words, [](const std::string& word) { return word.contains("mig"); });
  return mentions_mig ? std::optional(1) : std::nullopt;
}

std::optional<Bytes> infer_gpu_memory(std::string_view name) {
  const auto words = split_name(name);
  for (const std::string& word : words | std::views::reverse) {
    if (const auto gib = parse_with_suffix(word, "gb")) return kGiB * *gib;
  }
  if (parse_mig_slice_count(name)) return std::nullopt;
  for (const auto& [model, gib] : kModels) {
    const auto word = std::ranges::find(words, model);
    if (word == words.end()) continue;
    // As in "a100_80" and "v100-32g".
    const std::string_view next = word + 1 != words.end() ? std::string_view(word[1]) : "";
    const auto size = coalesce_values(parse_with_suffix(next, ""), parse_with_suffix(next, "g"));
    if (size && *size < gib) return std::nullopt;  // Possibly a slice.
    return kGiB * size.value_or(gib);
  }
  return std::nullopt;
}

}  // namespace jobfit
