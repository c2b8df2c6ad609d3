#pragma once

// Streams JSON listings of any size. Each record is parsed separately, so a malformed record does
// not affect the others. This header is slow to compile: include it only from a few files.

#include <simdjson.h>

#include <deque>
#include <functional>

#include "formats/parse_context.hpp"

namespace jobfit {

using JsonValue = simdjson::dom::element;
using JsonResult = simdjson::simdjson_result<JsonValue>;

// Whether a JSON object starts at `lookahead`, with the member `key` in its first 8 KiB.
bool starts_json_object_with(const Lookahead& lookahead, std::string_view key);

// Calls `on_record` with the name (empty in an array) and value of each object in the member `key`.
void for_each_json_record(ParseContext& context, std::string_view key,
                          std::function_ref<void(std::string_view, JsonValue)> on_record);

// Calls `on_record` for the object on each line.
void for_each_json_line(ParseContext& context, std::function_ref<void(JsonValue)> on_record);

// Converts a JSON value to the text that the scheduler's other formats use. The view of a number is
// valid for the lifetime of this object.
class JsonStringifier {
 public:
  std::string_view operator()(JsonResult value);
  std::string_view operator()(JsonValue value) { return (*this)(JsonResult(JsonValue(value))); }

 private:
  std::deque<std::string> numbers_;
};

}  // namespace jobfit
