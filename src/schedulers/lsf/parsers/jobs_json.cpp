// bjobs -o FIELDS -json.

#include "base/string_scanning.hpp"
#include "formats/json_records.hpp"
#include "schedulers/lsf/parsers/jobs_fields.hpp"
#include "schedulers/lsf/parsers/parsers.hpp"

namespace jobfit::lsf {
namespace {

void parse_record(JsonValue object, ParseContext& context) {
  if (object["ERROR"].error() == simdjson::SUCCESS) return;  // An unknown job ID.
  JsonStringifier to_text;
  JobFields fields;
  for (size_t field = 0; field < fields.size(); ++field) {
    for (std::string_view names = kJobFieldNames[field]; !names.empty() && fields[field].empty();) {
      fields[field] = to_text(object.at_key_case_insensitive(consume_word(names)));
    }
  }
  Origin origin = context.origin();
  ++origin.line;
  emit_job(fields, std::move(origin), context);
}

}  // namespace

const Parser kJobsJson{
    "bjobs -json",
    [](const Lookahead& lookahead) {
      return starts_json_object_with(lookahead, "RECORDS") && lookahead.contains_nearby("\"JOB");
    },
    [](ParseContext& context) {
      for_each_json_record(context, "RECORDS", [&](std::string_view, JsonValue object) {
        parse_record(object, context);
      });
    }};

}  // namespace jobfit::lsf
