#pragma once

// How each type of field is stored: as text, where empty is null, or as a number.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "model/job_record.hpp"

namespace jobfit::stored {

using Number = std::optional<std::int64_t>;

inline std::string_view to_value(const std::string& text) { return text; }
inline std::int64_t to_value(std::integral auto number) { return number; }
inline std::int64_t to_value(double number) { return Bytes::from_double(number * 1000).count(); }
inline std::int64_t to_value(Bytes size) { return size.count(); }
inline std::int64_t to_value(Seconds duration) { return to_value(duration.count()); }
inline std::int64_t to_value(Timestamp time) { return time.time_since_epoch().count(); }
std::string_view to_value(NamedEnum auto value) { return get_enum_name(value); }
std::string to_value(const std::vector<HostUsage>& hosts);

template <class T>
auto to_value(const std::optional<T>& field) {
  return to_value(*field);
}

template <class Field>
bool has_value(const Field& field) {
  if constexpr (std::same_as<Field, std::int64_t>) {
    return true;
  } else if constexpr (requires { field.empty(); }) {
    return !field.empty();
  } else {
    return static_cast<bool>(field);  // False and an enum's default value are stored as null.
  }
}

template <class Field>
concept Text = !std::same_as<decltype(to_value(std::declval<Field>())), std::int64_t>;

template <class T>
Number to_number(const std::optional<T>& field) {
  return field ? Number(to_value(*field)) : Number();
}

inline void set_field(std::string& field, std::string_view text) {
  if (text.empty()) {
    field.clear();
  } else {
    field = text;
  }
}
template <std::integral T>
void set_field(T& field, std::int64_t number) {
  field = static_cast<T>(number);
}
inline void set_field(double& field, std::int64_t number) {
  field = static_cast<double>(number) / 1000;
}
inline void set_field(Bytes& field, std::int64_t number) { field = Bytes(number); }
inline void set_field(Seconds& field, std::int64_t number) {
  field = std::chrono::milliseconds(number);
}
inline void set_field(Timestamp& field, std::int64_t number) {
  field = Timestamp(std::chrono::seconds(number));
}
template <NamedEnum Enum>
void set_field(Enum& field, std::string_view text) {
  field = text.empty() ? Enum{} : parse_enum_name<Enum>(text).value_or(Enum{});
}
void set_field(std::vector<HostUsage>& field, std::string_view text);

template <NamedEnum Enum>
void set_field(std::optional<Enum>& field, std::string_view text) {
  field.reset();
  if (!text.empty()) field = parse_enum_name<Enum>(text);
}
template <class T>
void set_field(std::optional<T>& field, std::int64_t number) {
  set_field(field.emplace(), number);
}

// Parquet text must be UTF-8, and engines reject a file with other bytes. This replaces invalid
// bytes, which a job name may contain, with U+FFFD.
void sanitize_utf8(std::string& text);

}  // namespace jobfit::stored
