#include "model/name_pattern.hpp"

#include "base/format.hpp"
#include "base/text.hpp"

namespace jobfit {
namespace {

// The intermediate value is below 2^53, so Lua computes it exactly even with doubles.
FeatureHash extend_hash(FeatureHash hash, char next) {
  return static_cast<FeatureHash>((std::uint64_t{hash} * 65599 + static_cast<unsigned char>(next)) %
                                  4294967291U);
}

// A workflow adds `path`, as in "RNASEQ:", and `sample`, as in " (liver)". Each includes its
// spaces.
struct NameParts {
  std::string_view path;
  std::string_view step;
  std::string_view sample;
};

NameParts split_name(std::string_view name) {
  std::string_view step = name.substr(0, name.find('('));
  const auto is_path_separator = [](char c) { return c == ':' || c == '/'; };
  step = {std::find_if(step.rbegin(), step.rend(), is_path_separator).base(), step.end()};
  const std::string_view trimmed = trim(step);
  step = trimmed.empty() ? step.substr(0, 0) : trimmed;
  const size_t offset = step.data() - name.data();
  return {name.substr(0, offset), step, name.substr(offset + step.size())};
}

// The common prefix and suffix of two texts around "*", without splitting a number.
std::string format_common_affixes(std::string_view first, std::string_view last) {
  if (first == last) return std::string(first);
  std::string_view prefix(first.begin(), std::ranges::mismatch(first, last).in1);
  first.remove_prefix(prefix.size());
  last.remove_prefix(prefix.size());
  std::string_view suffix(
      std::mismatch(first.rbegin(), first.rend(), last.rbegin(), last.rend()).first.base(),
      first.end());
  while (!prefix.empty() && is_digit(prefix.back())) prefix.remove_suffix(1);
  while (!suffix.empty() && is_digit(suffix.front())) suffix.remove_prefix(1);
  return fmt("{}*{}", prefix, suffix);
}

// Consumes the leading digits of `text`, or a "*" that already stands for some.
std::string_view consume_number(std::string_view& text) {
  const std::string_view number = text.substr(0, text.find_first_not_of("0123456789*"));
  text.remove_prefix(number.size());
  return number;
}

// `first` with "*" for each number that differs in `last`. Absent if they differ in more than their
// numbers and their letter case.
std::optional<std::string> replace_differing_numbers(std::string_view first,
                                                     std::string_view last) {
  std::string label;
  for (;; first.remove_prefix(1), last.remove_prefix(1)) {
    const std::string_view number = consume_number(first);
    label += number == consume_number(last) ? number : "*";
    if (first.empty() && last.empty()) return label;
    if (first.empty() || last.empty() || to_lower_char(first[0]) != to_lower_char(last[0]))
      return std::nullopt;
    label += first[0];
  }
}

}  // namespace

FeatureHash hash_feature(std::string_view text) {
  return std::ranges::fold_left(text, FeatureHash{0}, extend_hash);
}

FeatureHash hash_name_pattern(std::string_view name) {
  FeatureHash hash = 0;
  bool in_number = false;
  for (const char c : split_name(name).step) {
    if (!in_number || !is_digit(c)) hash = extend_hash(hash, is_digit(c) ? '#' : to_lower_char(c));
    in_number = is_digit(c);
  }
  return hash;
}

// The delimiters stay beside a "*" for a path or a sample, so that it is not read as a number.
std::string format_name_pattern(std::string_view first, std::string_view last) {
  const NameParts a = split_name(first);
  const NameParts b = split_name(last);
  const auto step = replace_differing_numbers(a.step, b.step);
  if (!step) return format_common_affixes(first, last);
  std::string path = format_common_affixes(a.path, b.path);
  if (a.path != b.path && path.ends_with('*')) path += std::max(a.path, b.path).back();
  std::string sample = format_common_affixes(a.sample, b.sample);
  if (sample.starts_with('*')) sample = " (*)";
  return path + *step + sample;
}

}  // namespace jobfit
