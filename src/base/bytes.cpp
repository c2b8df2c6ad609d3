#include "base/bytes.hpp"

#include <array>
#include <cmath>

#include "base/decimal.hpp"
#include "base/text.hpp"

namespace jobfit {

namespace {

// Returns zero if `text` is not a unit.
Bytes parse_unit_or_zero(std::string_view text) {
  constexpr std::string_view kPrefixes = "kmgtp";
  if (text.empty()) return {};
  const auto prefix_index =
      std::ranges::find(kPrefixes, to_lower_char(text.front())) - kPrefixes.begin();
  const bool has_prefix = prefix_index < std::ssize(kPrefixes);
  if (has_prefix) text.remove_prefix(1);
  if (text.empty() || equal_ignoring_case(text, "b") || equal_ignoring_case(text, "bytes") ||
      (has_prefix && (equal_ignoring_case(text, "ib") || equal_ignoring_case(text, "i")))) {
    return Bytes(std::int64_t{1} << (has_prefix ? 10 * (prefix_index + 1) : 0));
  }
  return {};
}

}  // namespace

std::optional<Bytes> parse_unit(std::string_view text) {
  const Bytes unit = parse_unit_or_zero(text);
  return unit > Bytes() ? std::optional(unit) : std::nullopt;
}

Result<Bytes> parse_bytes(std::string_view text, std::optional<Bytes> default_unit) {
  text = trim(text);
  std::string_view suffix = text;
  const double amount = consume_decimal(suffix);
  if (amount < 0) return make_error("'{}' is not a size such as 500M or 4G", text);
  suffix = trim(suffix);
  const Bytes unit = suffix.empty() ? default_unit.value_or(Bytes()) : parse_unit_or_zero(suffix);
  if (unit > Bytes()) return unit * amount;
  if (suffix.empty()) return make_error("'{0}' needs a unit, such as {0}M or {0}G", text);
  return make_error("'{}' has an unknown unit: use K, M, G or T", text);
}

std::string to_string(Bytes size) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
  double amount = size / kByte;
  size_t unit_index = 0;
  for (; std::abs(amount) >= 1023.5 && unit_index + 1 < kUnits.size(); ++unit_index) amount /= 1024;
  const bool omit_fraction =
      amount == std::round(amount) || (std::abs(amount) >= 99.95 && unit_index < 3);
  // Integers print several times faster than std::format prints a double.
  const auto tenths = std::llrint(std::abs(amount) * 10);
  std::string text = std::to_string(omit_fraction ? std::llrint(std::abs(amount)) : tenths / 10);
  if (amount < 0) text.insert(0, 1, '-');
  if (!omit_fraction) text += {'.', static_cast<char>('0' + tenths % 10)};
  text += ' ';
  text += kUnits[unit_index];
  return text;
}

}  // namespace jobfit
