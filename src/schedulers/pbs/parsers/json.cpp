// PBS Pro's qstat -f -F json and pbsnodes -F json.

#include "formats/json_records.hpp"
#include "schedulers/pbs/parsers/attributes.hpp"
#include "schedulers/pbs/parsers/nodes.hpp"
#include "schedulers/pbs/parsers/parsers.hpp"

namespace jobfit::pbs {
namespace {

// Flattens nested objects to the names of the text format: "Resource_List.mem".
template <class Callback>
void for_each_attribute(JsonValue object, JsonStringifier& to_text, Callback on_attribute) {
  const simdjson::dom::object members = object.get_object().value_unsafe();
  for (const auto [name, value] : members) {
    if (!value.is_object()) {
      on_attribute(name, to_text(value));
    } else if (name != "Variable_List") {
      const simdjson::dom::object inner_members = value.get_object().value_unsafe();
      for (const auto inner : inner_members) {
        on_attribute(fmt("{}.{}", name, inner.key), to_text(inner.value));
      }
    }
  }
}

void parse_jobs(ParseContext& context) {
  for_each_json_record(context, "Jobs", [&](std::string_view id, JsonValue object) {
    JsonStringifier to_text;
    Attributes attributes;
    for_each_attribute(object, to_text, [&](std::string_view name, std::string_view value) {
      attributes.set(name, value);
    });
    Origin origin = context.origin();
    ++origin.line;
    emit_job(attributes.make_record(id, std::move(origin), context), context);
  });
}

void parse_nodes(ParseContext& context) {
  for_each_json_record(context, "nodes", [&](std::string_view host, JsonValue object) {
    JsonStringifier to_text;
    Node node{.name = std::string(host)};
    for_each_attribute(object, to_text, [&](std::string_view name, std::string_view value) {
      set_node_attribute(node, name, value, context);
    });
    context.emit(std::move(node));
  });
}

}  // namespace

const Parser kQstatJson{
    "qstat -f",
    [](const Lookahead& lookahead) { return starts_json_object_with(lookahead, "Jobs"); },
    parse_jobs};
const Parser kNodesJson{"pbsnodes",
                        [](const Lookahead& lookahead) {
                          return starts_json_object_with(lookahead, "nodes") &&
                                 lookahead.contains_nearby("\"pbs_");
                        },
                        parse_nodes};

}  // namespace jobfit::pbs
