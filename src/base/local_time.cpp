#include "base/local_time.hpp"

#include <ctime>

#include "base/decimal.hpp"
#include "base/text.hpp"

// By default libstdc++ searches the installation prefix of the compiler that built it.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
namespace __gnu_cxx {
const char* zoneinfo_dir_override() { return "/usr/share/zoneinfo"; }
}  // namespace __gnu_cxx

namespace jobfit {
namespace {

using namespace std::chrono;

// Consumes up to `max_digits` digits. Returns -1 if there are none.
inline int consume_digits(std::string_view& text, size_t max_digits) {
  int value = 0;
  size_t count = 0;
  for (; count < max_digits && count < text.size() && is_digit(text[count]); ++count) {
    value = value * 10 + (text[count] - '0');
  }
  text.remove_prefix(count);
  return count == 0 ? -1 : value;
}

inline bool consume_one_of(std::string_view& text, std::string_view characters) {
  if (text.empty() || (text.front() != characters.front() && !characters.contains(text.front())))
    return false;
  text.remove_prefix(1);
  return true;
}

[[gnu::always_inline]] inline std::optional<seconds> consume_time_of_day(std::string_view& text) {
  const int hour = consume_digits(text, 2);
  const int minute = consume_one_of(text, ":") ? consume_digits(text, 2) : -1;
  const int second = consume_one_of(text, ":") ? consume_digits(text, 2) : 0;
  if (consume_one_of(text, ".,")) consume_digits(text, 9);
  if (hour < 0 || hour > 23 || minute < 0 || minute > 59 || second < 0 || second > 60) return {};
  return hours(hour) + minutes(minute) + seconds(second);
}

inline std::optional<local_days> make_date(int year_number, int month_number, int day_number) {
  if (year_number < 1970 || month_number < 1 || day_number < 1) return std::nullopt;
  const year_month_day date{year(year_number), month(month_number), day(day_number)};
  return date.ok() ? std::optional(local_days(date)) : std::nullopt;
}

bool is_meridiem(std::string_view word) {
  return std::ranges::any_of(std::array{"am", "pm", "a.m.", "p.m."},
                             [&](const char* name) { return equal_ignoring_case(word, name); });
}

// Converts `time` if `word` is "AM" or "PM", or else returns it unchanged. Returns nullopt if
// `time` is not on a 12-hour clock.
std::optional<seconds> apply_meridiem(seconds time, std::string_view word) {
  if (!is_meridiem(word)) return time;
  if (time < hours(1) || time >= hours(13)) return std::nullopt;
  return time % hours(12) + hours(to_lower_char(word.front()) == 'p' ? 12 : 0);
}

// `text` is the time of day, with an optional UTC offset.
std::optional<ParsedTime> parse_time_after_date(std::optional<local_days> date,
                                                std::string_view text) {
  if (!date || !consume_one_of(text, "Tt _-")) return std::nullopt;
  const auto time = consume_time_of_day(text);
  if (!time) return std::nullopt;
  if (text.empty()) return ParsedTime{*date + *time};
  text = trim(text);
  if (is_meridiem(text)) {
    return apply_meridiem(*time, text).transform([&](seconds converted) {
      return ParsedTime{*date + converted};
    });
  }
  if (text == "Z" || text == "z" || text == "UTC") return ParsedTime{*date + *time, seconds(0)};
  const int sign = text.starts_with('-') ? -1 : 1;
  const int hour = consume_one_of(text, "+-") ? consume_digits(text, 2) : -1;
  consume_one_of(text, ":");
  const int minute = std::max(consume_digits(text, 2), 0);
  if (hour < 0 || !text.empty()) return std::nullopt;
  return ParsedTime{*date + *time, sign * (hours(hour) + minutes(minute))};
}

// Fast path for "2027-01-04T11:09:30", which nearly all logs use. Returns zero for other formats.
[[gnu::noinline]] local_seconds parse_iso_time_fast(std::string_view text) {
  if (text.size() != 19 || !text.starts_with("20") || text[10] != 'T') return {};
  const auto [year_number, month_number, day_number] = parse_digit_pairs(text.substr(2), '-');
  const auto [hour, minute, second] = parse_digit_pairs(text.substr(11), ':');
  const year_month_day date{year(2000 + year_number), month(month_number), day(day_number)};
  if (!date.ok() || hour < 0 || hour > 23 || minute > 59 || second > 60) return {};
  return local_days(date) + hours(hour) + minutes(minute) + seconds(second);
}

[[gnu::noinline]] std::optional<ParsedTime> parse_year_first_time(std::string_view text) {
  const int year_number = consume_digits(text, 4);
  const int month_number = consume_one_of(text, "-/.") ? consume_digits(text, 2) : -1;
  const int day_number = consume_one_of(text, "-/.") ? consume_digits(text, 2) : -1;
  return parse_time_after_date(make_date(year_number, month_number, day_number), text);
}

// "20270104110930" or "20270104T110930", with optional seconds.
[[gnu::noinline]] std::optional<ParsedTime> parse_compact_time(std::string_view text) {
  const int year_number = consume_digits(text, 4);
  const int month_number = consume_digits(text, 2);
  const auto date = make_date(year_number, month_number, consume_digits(text, 2));
  consume_one_of(text, "Tt _-");
  if (year_number > 2099 || (text.size() != 4 && text.size() != 6)) return std::nullopt;
  return parse_time_after_date(date, std::string("T") + text.substr(0, 2) + ':' +
                                         text.substr(2, 2) + (text.size() == 6 ? ":" : "") +
                                         text.substr(4));
}

// Unix times from 2001 to 2286 have 10 digits in seconds, 13 in milliseconds and 16 in
// microseconds.
bool is_compact_time(std::string_view text) {
  const size_t digit_count = std::ranges::find_if_not(text, is_digit) - text.begin();
  return digit_count == 8 || digit_count == 12 || digit_count == 14;
}

// A value long after `reference_time` is a date in some other all-digit format, such as %y%m%d%H%M.
std::optional<ParsedTime> parse_epoch_time(std::string_view text, Timestamp reference_time) {
  const double number = consume_decimal(text);
  if (!text.empty() || number < 1e8 || number > 1e17) return std::nullopt;
  auto count = static_cast<std::int64_t>(number);
  while (count >= 100'000'000'000) count /= 1000;
  if (Timestamp(seconds(count)) > reference_time + years(5)) return std::nullopt;
  return std::optional<ParsedTime>(std::in_place, local_seconds(seconds(count)), seconds(0));
}

// The 1-based index of the three-letter `word` in `names`, or 0 if it is absent.
int find_name_index(std::string_view word, std::string_view names) {
  if (word.size() != 3) return 0;
  const std::array<char, 3> name{to_lower_char(word[0]), to_lower_char(word[1]),
                                 to_lower_char(word[2])};
  for (size_t offset = 0; offset < names.size(); offset += 3) {
    if (names.substr(offset, 3) == std::string_view(name)) return static_cast<int>(offset / 3) + 1;
  }
  return 0;
}

int parse_month_name(std::string_view word) {
  return find_name_index(word, "janfebmaraprmayjunjulaugsepoctnovdec");
}

[[gnu::noinline]] std::optional<ParsedTime> parse_month_name_time(std::string_view text,
                                                                  Timestamp reference_time) {
  const std::string_view first = consume_word(text);
  const int weekday_number = find_name_index(first, "montuewedthufrisatsun");
  int month_number = parse_month_name(first);
  if (month_number == 0) month_number = parse_month_name(consume_word(text));
  const int day_number = parse_number<std::uint8_t>(consume_word(text)).value_or(0);
  std::string_view time_text = consume_word(text);
  auto time = consume_time_of_day(time_text);
  if (!time || (!time_text.empty() && !is_meridiem(time_text))) return std::nullopt;
  std::optional<int> explicit_year;
  time = apply_meridiem(*time, time_text);
  for (auto word = consume_word(text); time && !word.empty(); word = consume_word(text)) {
    time = apply_meridiem(*time, word);
    if (!explicit_year && word.size() >= 4 && is_digit(word[0]))
      explicit_year = consume_digits(word, 4);
  }
  if (!time) return std::nullopt;
  if (explicit_year) {
    return make_date(*explicit_year, month_number, day_number).transform([&](local_days midnight) {
      return ParsedTime{midnight + *time};
    });
  }
  // No time zone is further ahead of UTC.
  const local_seconds latest_time(reference_time.time_since_epoch() + hours(14));
  const int this_year = static_cast<int>(year_month_day(floor<days>(latest_time)).year());
  for (int year_number = this_year; year_number > this_year - 29; --year_number) {
    const auto date = make_date(year_number, month_number, day_number);
    if (date && *date + *time <= latest_time &&
        (weekday_number == 0 || weekday(*date) == weekday(weekday_number))) {
      return ParsedTime{*date + *time};
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<ParsedTime> parse_time(std::string_view text, Timestamp reference_time) {
  if (text.size() < 9) return std::nullopt;
  if (!is_digit(text[0])) return parse_month_name_time(text, reference_time);
  if (is_digit(text[4])) {
    return text.size() > 10 && is_compact_time(text) ? parse_compact_time(text)
                                                     : parse_epoch_time(text, reference_time);
  }
  if (const auto time = parse_iso_time_fast(text); time != local_seconds())
    return std::optional<ParsedTime>(std::in_place, time);  // A copy would stall the processor.
  return parse_year_first_time(text);
}

std::optional<ParsedTime> parse_month_first_time(std::string_view text) {
  const int month_number = consume_digits(text, 2);
  const int day_number = consume_one_of(text, "/") ? consume_digits(text, 2) : -1;
  const int year_number = consume_one_of(text, "/") ? consume_digits(text, 4) : -1;
  return parse_time_after_date(make_date(year_number, month_number, day_number), text);
}

Result<TimeZone> TimeZone::from_name(std::string_view name) {
  TimeZone zone;
  try {
    zone.zone_ = locate_zone(name);
  } catch (const std::runtime_error&) {
    return make_error("unknown time zone '{}': use a name such as Europe/Zurich", name);
  }
  return zone;
}

seconds TimeZone::get_utc_offset(Timestamp time) const {
  if (zone_ != nullptr) return zone_->get_info(time).offset;
  const std::time_t count = time.time_since_epoch().count();
  std::tm fields{};
  localtime_r(&count, &fields);
  return seconds(fields.tm_gmtoff);
}

Timestamp TimeZone::to_timestamp(const ParsedTime& time, std::optional<Timestamp> hint) const {
  const Timestamp as_utc(time.local_time.time_since_epoch());
  if (time.utc_offset) return as_utc - *time.utc_offset;
  const local_days date = floor<days>(time.local_time);
  DayOffsets& cached =
      offset_cache_[static_cast<size_t>(date.time_since_epoch().count()) % offset_cache_.size()];
  if (cached.date != date) {
    const Timestamp midnight(date.time_since_epoch());
    cached = {date, get_utc_offset(midnight - days(1)), get_utc_offset(midnight + days(2))};
  }
  const Timestamp early = as_utc - cached.offset_before;
  const Timestamp late = as_utc - cached.offset_after;
  if (early == late || get_utc_offset(late) != cached.offset_after) return early;
  if (get_utc_offset(early) != cached.offset_before) return late;
  return hint && abs(late - *hint) < abs(early - *hint) ? late : early;
}

Result<Timestamp> parse_time_argument(std::string_view text, Timestamp reference_time) {
  // A bare "m" could mean minutes or months.
  constexpr auto kUnits = std::to_array<std::pair<std::string_view, seconds>>(
      {{"min", minutes(1)}, {"h", hours(1)}, {"d", days(1)}, {"w", weeks(1)}});
  std::string_view rest = text;
  const int count = consume_digits(rest, 5);
  for (const auto& [name, unit] : kUnits) {
    if (count >= 0 && equal_ignoring_case(rest, name)) return reference_time - count * unit;
  }
  auto time = parse_time(text, reference_time);
  if (!time) time = parse_time(std::string(text) + "T00:00", reference_time);
  if (!time)
    return make_error("'{}' is not a time such as 30min, 12h, 7d, 26w or 2027-01-31", text);
  return TimeZone().to_timestamp(*time);
}

}  // namespace jobfit
