#pragma once

#include <compare>
#include <cstdint>
#include <format>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace jobfit {

// An amount of memory. Signed, so that it can hold a difference. All units are binary.
class Bytes {
 public:
  constexpr Bytes() = default;
  constexpr explicit Bytes(std::int64_t count) : count_(count) {}

  // Rounds to the nearest byte, and saturates at 1 EiB so that corrupt input cannot overflow a sum.
  static constexpr Bytes from_double(double count) {
    constexpr double kMaxCount = 0x1p60;
    const double clamped =
        count < kMaxCount ? (count > -kMaxCount ? count : -kMaxCount) : kMaxCount;
    return Bytes(static_cast<std::int64_t>(clamped + (clamped < 0 ? -0.5 : 0.5)));
  }

  constexpr std::int64_t count() const { return count_; }
  constexpr auto operator<=>(const Bytes&) const = default;

  constexpr Bytes& operator+=(Bytes other) { return *this = *this + other; }
  constexpr Bytes& operator-=(Bytes other) { return *this = *this - other; }
  friend constexpr Bytes operator+(Bytes a, Bytes b) { return Bytes(a.count_ + b.count_); }
  friend constexpr Bytes operator-(Bytes a, Bytes b) { return Bytes(a.count_ - b.count_); }

  template <class Number>
    requires std::is_arithmetic_v<Number>
  friend constexpr Bytes operator*(Bytes size, Number factor) {
    return from_double(static_cast<double>(size.count_) * static_cast<double>(factor));
  }
  template <class Number>
    requires std::is_arithmetic_v<Number>
  friend constexpr Bytes operator/(Bytes size, Number divisor) {
    return from_double(static_cast<double>(size.count_) / static_cast<double>(divisor));
  }
  friend constexpr double operator/(Bytes a, Bytes b) {
    return static_cast<double>(a.count_) / static_cast<double>(b.count_);
  }

 private:
  std::int64_t count_ = 0;
};

inline constexpr Bytes kByte{1};
inline constexpr Bytes kKiB{std::int64_t{1} << 10};
inline constexpr Bytes kMiB{std::int64_t{1} << 20};
inline constexpr Bytes kGiB{std::int64_t{1} << 30};
inline constexpr Bytes kTiB{std::int64_t{1} << 40};

constexpr Bytes clamp_to_zero(Bytes size) { return size > Bytes() ? size : Bytes(); }

constexpr Bytes round_up(Bytes size, Bytes step) {
  return Bytes((size.count() + step.count() - 1) / step.count() * step.count());
}

constexpr Bytes round_down(Bytes size, Bytes step) {
  return Bytes(size.count() / step.count() * step.count());
}

// Parses "K", "kb", "MiB", "Gbytes" and similar units, ignoring case.
std::optional<Bytes> parse_unit(std::string_view text);

// Parses "4G", "1.5 GiB" or "200mb". A number without a unit requires `default_unit`.
Result<Bytes> parse_bytes(std::string_view text, std::optional<Bytes> default_unit = std::nullopt);

// Human-readable: "512 KiB", "13.1 GiB".
std::string to_string(Bytes size);

}  // namespace jobfit

template <>
struct std::formatter<jobfit::Bytes> : std::formatter<std::string_view> {
  auto format(jobfit::Bytes size, std::format_context& context) const {
    return std::formatter<std::string_view>::format(to_string(size), context);
  }
};
