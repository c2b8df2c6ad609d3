// qstat -f and pbsnodes as text: a heading, then indented lines of "name = value".

#include "base/string_scanning.hpp"
#include "schedulers/pbs/parsers/attributes.hpp"
#include "schedulers/pbs/parsers/nodes.hpp"
#include "schedulers/pbs/parsers/parsers.hpp"

namespace jobfit::pbs {
namespace {

constexpr auto kJobSignatures = std::to_array<std::string_view>({"Job_Name = ", "Job_Owner = "});
constexpr auto kNodeSignatures = std::to_array<std::string_view>({"     ntype = "});
constexpr size_t kMaxValueLength = size_t{4} << 20;

std::optional<std::pair<std::string_view, std::string_view>> parse_attribute(
    std::string_view line) {
  const std::string_view name = consume_word(line);
  if (consume_word(line) != "=") return std::nullopt;
  return std::pair(name, trim(line));
}

// Calls `on_attribute` for each attribute of one record. A long value continues after a tab, and
// Variable_List may contain raw newlines followed by arbitrary text.
template <class Callback>
void for_each_attribute(ParseContext& context, Callback on_attribute) {
  InputBuffer& input = context.input();
  const auto get_indent = [](std::string_view line) { return line.find_first_not_of(' '); };
  const size_t indent = get_indent(input.peek_line().value_or(""));
  std::string name;
  std::string value;
  for (int unrelated_count = 0; const auto line = input.peek_line(); input.read_line()) {
    const bool in_variables = name == "Variable_List";
    const auto attribute = get_indent(*line) == indent && !line->starts_with('\t')
                               ? parse_attribute(*line)
                               : std::nullopt;
    if (attribute && !(in_variables && line->ends_with(';'))) {
      on_attribute(name, value);
      name = attribute->first;
      value = attribute->second;
      unrelated_count = 0;
    } else if (line->starts_with('\t') || (get_indent(*line) > indent && !trim(*line).empty())) {
      if (value.size() < kMaxValueLength && !in_variables) value += trim(*line);
    } else if (context.is_at_format_start() || ++unrelated_count > (in_variables ? 10'000 : 20)) {
      break;
    }
  }
  on_attribute(name, value);
}

bool matches_job(const Lookahead& lookahead) {
  return starts_with_ignoring_case(trim(lookahead.line), "Job Id:") &&
         parse_attribute(lookahead.next_line());
}

void parse_job(ParseContext& context) {
  const std::string id(
      get_first_word(get_text_after(context.input().read_line().value_or(""), ":")));
  Origin origin = context.origin();
  Attributes attributes;
  for_each_attribute(context, [&](std::string_view name, std::string_view value) {
    if (name != "Variable_List") attributes.set(name, attributes.store_copy(value));
  });
  if (attributes[Attributes::Key::state].empty())
    context.report_error("the record is truncated: it has no job_state", origin.line);
  emit_job(attributes.make_record(id, std::move(origin), context), context);
}

bool matches_node(const Lookahead& lookahead) {
  if (trim(lookahead.line).contains(' ')) return false;
  const auto first = parse_attribute(lookahead.next_line());
  return first && (first->first == "state" || first->first == "Mom") &&
         lookahead.contains_nearby("ntype = ");
}

void parse_node(ParseContext& context) {
  Node node{.name = std::string(trim(context.input().read_line().value_or("")))};
  for_each_attribute(context, [&](std::string_view name, std::string_view value) {
    set_node_attribute(node, name, value, context);
  });
  context.emit(std::move(node));
}

}  // namespace

const Parser kQstat{"qstat -f", matches_job, parse_job, kJobSignatures};
const Parser kNodes{"pbsnodes", matches_node, parse_node, kNodeSignatures};

}  // namespace jobfit::pbs
