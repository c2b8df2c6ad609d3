#include "schedulers/gridengine/size.hpp"

#include "base/decimal.hpp"

namespace jobfit::gridengine {

std::optional<Bytes> parse_size(std::string_view text, Bytes default_unit) {
  double amount = consume_decimal(text);
  if (amount < 0 || text.size() > 1) return std::nullopt;
  if (text.empty()) return default_unit * amount;
  for (const char prefix : {'k', 'm', 'g', 't'}) {
    amount *= to_lower_char(text[0]) == text[0] ? 1000 : 1024;
    if (to_lower_char(text[0]) == prefix) return Bytes::from_double(amount);
  }
  return std::nullopt;
}

}  // namespace jobfit::gridengine
