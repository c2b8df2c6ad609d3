// accounting.jsonl, which Open Cluster Scheduler writes from version 9 on.

#include "formats/json_records.hpp"
#include "schedulers/gridengine/parsers/parsers.hpp"
#include "schedulers/gridengine/parsers/usage.hpp"

namespace jobfit::gridengine {
namespace {

// Values are nested up to two objects deep, under names that differ between versions.
void collect_fields(JsonValue object, int depth, UsageFields& usage, JsonStringifier& to_text) {
  simdjson::dom::object members;
  if (object.get(members) != simdjson::SUCCESS) return;
  for (const auto [name, value] : members) {
    if (value.is_object() && depth < 2) collect_fields(value, depth + 1, usage, to_text);
    if (const auto field = find_field(name)) usage[*field] = to_text(value);
  }
}

bool matches_format(const Lookahead& lookahead) {
  return lookahead.line.starts_with("{\"") &&
         lookahead.line.substr(0, 256).contains("\"job_number\"");
}

void parse_log(ParseContext& context) {
  UsageAggregator log(context);
  for_each_json_line(context, [&](JsonValue object) {
    JsonStringifier to_text;
    UsageFields usage;
    collect_fields(object, 0, usage, to_text);
    log.add(usage, context.origin());
  });
}

}  // namespace

const Parser kAccountingJson{"Grid Engine accounting", matches_format, parse_log};

}  // namespace jobfit::gridengine
