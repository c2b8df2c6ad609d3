#pragma once

// JSON conversions of the base types: sizes are bytes, durations and times are seconds, and unknown
// values are null. This header is slow to compile: include it only from a few source files.

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/bytes.hpp"
#include "base/enum_names.hpp"
#include "base/time.hpp"

namespace jobfit {

template <class T, class = void>
struct JsonSerializer : nlohmann::adl_serializer<T> {};

// The library casts a floating-point number to an integer, which is undefined if it does not fit.
template <std::integral Integer>
struct JsonSerializer<Integer> : nlohmann::adl_serializer<Integer> {
  static void from_json(const auto& json, Integer& value) {
    using Limits = std::numeric_limits<Integer>;
    const double number = json.is_number_float() ? json.template get<double>() : 0;
    if (number < static_cast<double>(Limits::min()) || number >= std::ldexp(1, Limits::digits))
      throw nlohmann::json::out_of_range::create(406, json.dump() + " is out of range", &json);
    nlohmann::from_json(json, value);
  }
};

using Json =
    nlohmann::basic_json<nlohmann::ordered_map, std::vector, std::string, bool, std::int64_t,
                         std::uint64_t, double, std::allocator, JsonSerializer>;

// Replaces invalid UTF-8, which a job name may contain, with U+FFFD.
inline std::string serialize_json(const Json& value, int indent = 2) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace) + '\n';
}

inline void to_json(Json& json, Bytes size) { json = size.count(); }
inline void from_json(const Json& json, Bytes& size) {
  size = Bytes::from_double(json.get<double>());
}

inline Json make_nullable_json(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

}  // namespace jobfit

template <jobfit::NamedEnum Enum>
struct nlohmann::adl_serializer<Enum> {
  static void to_json(jobfit::Json& json, Enum value) { json = jobfit::get_enum_name(value); }
  static void from_json(const jobfit::Json& json, Enum& value) {
    const auto parsed = jobfit::parse_enum_name<Enum>(json.get_ref<const std::string&>());
    if (!parsed)
      throw jobfit::Json::other_error::create(501, "unknown value " + json.dump(), &json);
    value = *parsed;
  }
};

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(jobfit::Json& json, const std::optional<T>& value) {
    json = value ? jobfit::Json(*value) : jobfit::Json();
  }
  static void from_json(const jobfit::Json& json, std::optional<T>& value) {
    value = json.is_null() ? std::nullopt : std::optional<T>(json.get<T>());
  }
};

template <>
struct nlohmann::adl_serializer<jobfit::Seconds> {
  static void to_json(jobfit::Json& json, jobfit::Seconds duration) {
    json = std::round(duration.count() * 1000) / 1000;
  }
  static void from_json(const jobfit::Json& json, jobfit::Seconds& duration) {
    duration = jobfit::Seconds(std::clamp(json.get<double>(), 0.0, 1e12));
  }
};

template <class Duration>
struct nlohmann::adl_serializer<std::chrono::sys_time<Duration>> {
  using Time = std::chrono::sys_time<Duration>;
  static void to_json(jobfit::Json& json, Time time) {
    json = jobfit::Seconds(time.time_since_epoch());
  }
  static void from_json(const jobfit::Json& json, Time& time) {
    time = Time(std::chrono::round<Duration>(json.get<jobfit::Seconds>()));
  }
};
