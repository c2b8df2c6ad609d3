#include "base/time.hpp"

#include <array>
#include <ctime>

#include "base/decimal.hpp"
#include "base/format.hpp"
#include "base/text.hpp"

namespace jobfit {

Instant now() { return floor<std::chrono::milliseconds>(std::chrono::system_clock::now()); }

Seconds parse_duration_or_negative(std::string_view text) {
  double days = 0;
  double minutes = 0;
  for (int colon_count = 0;; text.remove_prefix(1)) {
    if (colon_count == 0 && text.size() == 8) {
      const auto [hour, minute, second] = parse_digit_pairs(text, ':');
      if (hour != kNoNumber) return Seconds(days * 86400 + (hour * 60 + minute) * 60 + second);
    }
    const double number = consume_decimal(text);
    if (number < 0 || number >= 1e12) return Seconds(kNoNumber);
    if (text.empty()) return Seconds(days * 86400 + minutes * 60 + number);
    if (text.front() == '-' && colon_count == 0 && days == 0) {
      days = number;
    } else if (text.front() == ':' && ++colon_count <= 2) {
      minutes = minutes * 60 + number;
    } else {
      return Seconds(kNoNumber);
    }
  }
}

std::string format_duration(Seconds duration) {
  const auto total = static_cast<std::int64_t>(duration.count());
  const auto time_text = fmt("{:02}:{:02}:{:02}", total / 3600 % 24, total / 60 % 60, total % 60);
  return total < 86400 ? time_text : fmt("{}-{}", total / 86400, time_text);
}

std::string format_approx_duration(Seconds duration) {
  const double seconds = duration.count();
  if (seconds < 9.95) return fmt("{:.1f} s", seconds);
  if (seconds < 120) return fmt("{:.0f} s", seconds);
  if (seconds < 2 * 3600) return fmt("{:.0f} min", seconds / 60);
  if (seconds < 2 * 86400) return fmt("{:.1f} h", seconds / 3600);
  return fmt("{:.1f} days", seconds / 86400);
}

std::string format_utc_time(Timestamp time) {
  const auto date = floor<std::chrono::days>(time);
  const std::chrono::year_month_day day(date);
  const auto second = (time - date).count();
  std::string text = "0000-00-00T00:00:00Z";
  const auto write_digits = [&](size_t end, std::int64_t value) {
    for (; value > 0 && end > 0; value /= 10) text[--end] = static_cast<char>('0' + value % 10);
  };
  write_digits(4, static_cast<int>(day.year()));
  write_digits(7, static_cast<unsigned>(day.month()));
  write_digits(10, static_cast<unsigned>(day.day()));
  write_digits(13, second / 3600);
  write_digits(16, second / 60 % 60);
  write_digits(19, second % 60);
  return text;
}

std::string format_local_time(Timestamp time) {
  const std::time_t seconds = time.time_since_epoch().count();
  std::tm fields{};
  std::array<char, 64> text{};
  if (localtime_r(&seconds, &fields) == nullptr) return {};
  return {text.data(), std::strftime(text.data(), text.size(), "%F %R", &fields)};
}

}  // namespace jobfit
