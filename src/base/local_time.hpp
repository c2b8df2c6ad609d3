#pragma once

#include <array>
#include <chrono>
#include <optional>
#include <string_view>

#include "base/result.hpp"
#include "base/time.hpp"

namespace jobfit {

// A date and time from a log, before time zone conversion.
struct ParsedTime {
  std::chrono::local_seconds local_time;
  std::optional<std::chrono::seconds> utc_offset;  // Only if the text specifies it.
};

// Parses "2027-01-04T11:09:30" (also with a space, slashes, a fraction or an offset), Unix time in
// seconds or milliseconds, and "Mon Jan  4 11:09:30 2027" (the weekday, seconds, zone and year are
// optional). The default year is the latest that matches the weekday and is not after
// `reference_time`.
std::optional<ParsedTime> parse_time(std::string_view text, Timestamp reference_time);

// Parses "01/04/2027 11:09:30", for formats that are known to put the month first.
std::optional<ParsedTime> parse_month_first_time(std::string_view text);

// Converts local times to timestamps. Not thread-safe, because it caches the offsets of each day:
// each thread needs its own copy.
class TimeZone {
 public:
  TimeZone() = default;  // The system time zone, or $TZ.
  static Result<TimeZone> from_name(std::string_view name);

  // An ambiguous local time, at the end of daylight saving time, resolves to the timestamp that is
  // nearer to `hint`, or by default to the earlier one.
  Timestamp to_timestamp(const ParsedTime& time,
                         std::optional<Timestamp> hint = std::nullopt) const;

  std::chrono::seconds get_utc_offset(Timestamp time) const;

 private:
  struct DayOffsets {
    std::chrono::local_days date = std::chrono::local_days::min();
    std::chrono::seconds offset_before;  // These differ near a daylight saving transition.
    std::chrono::seconds offset_after;
  };

  const std::chrono::time_zone* zone_ = nullptr;
  mutable std::array<DayOffsets, 64> offset_cache_;
};

// Parses the argument of --since: an age ("90min", "12h", "7d", "4w"), or a local date or time.
Result<Timestamp> parse_time_argument(std::string_view text, Timestamp reference_time);

}  // namespace jobfit
