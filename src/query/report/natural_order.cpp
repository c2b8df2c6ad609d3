#include "query/report/natural_order.hpp"

#include <tuple>

#include "base/string_scanning.hpp"
#include "base/text.hpp"

namespace jobfit {
namespace {

// Consumes a number or one other character of `text`, and returns its sort key.
std::tuple<unsigned char, size_t, std::string_view> consume_token(std::string_view& text) {
  std::string_view digits = get_leading_digits(text);
  const char first = text.front();
  text.remove_prefix(std::max<size_t>(digits.size(), 1));
  if (digits.empty()) return {static_cast<unsigned char>(to_lower_char(first)), 0, ""};
  while (digits.starts_with('0')) digits.remove_prefix(1);
  return {'0', digits.size(), digits};
}

}  // namespace

std::strong_ordering NaturalOrder::operator<=>(const NaturalOrder& other) const {
  std::string_view left = text;
  std::string_view right = other.text;
  while (!left.empty() && !right.empty()) {
    const auto order = consume_token(left) <=> consume_token(right);
    if (std::is_neq(order)) return order;
  }
  return std::pair(left.size(), text) <=> std::pair(right.size(), other.text);
}

}  // namespace jobfit
