#pragma once

#include <compare>
#include <string_view>

namespace jobfit {

// A sort key that ignores letter case and compares digits as numbers: apple, job9, job10, Zebra.
struct NaturalOrder {
  std::string_view text;

  std::strong_ordering operator<=>(const NaturalOrder& other) const;
  bool operator==(const NaturalOrder&) const = default;
};

}  // namespace jobfit
