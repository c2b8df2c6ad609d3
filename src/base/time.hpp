#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace jobfit {

using Seconds = std::chrono::duration<double>;
using Timestamp = std::chrono::sys_seconds;                        // For scheduler records.
using Instant = std::chrono::sys_time<std::chrono::milliseconds>;  // For measurements.

Instant now();

// Parses "[DAYS-][[HH:]MM:]SS[.fraction]", the duration format of most schedulers.
Seconds parse_duration_or_negative(std::string_view text);
inline std::optional<Seconds> parse_duration(std::string_view text) {
  const Seconds duration = parse_duration_or_negative(text);
  if (duration < Seconds()) return std::nullopt;
  return duration;
}

// "02:14:09", or "3-02:14:09" for a day or more.
std::string format_duration(Seconds duration);

// For use in prose: "0.4 s", "12 min", "3.5 h".
std::string format_approx_duration(Seconds duration);

// "2027-01-04T11:09:30Z".
std::string format_utc_time(Timestamp time);

// "2027-01-04 12:09", in the user's time zone.
std::string format_local_time(Timestamp time);

}  // namespace jobfit
