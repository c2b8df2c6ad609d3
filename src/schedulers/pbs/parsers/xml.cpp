// Torque's qstat -x and pbsnodes -x. Each record is extracted and parsed separately.

#include <pugixml.hpp>

#include "base/string_scanning.hpp"
#include "schedulers/pbs/parsers/attributes.hpp"
#include "schedulers/pbs/parsers/nodes.hpp"
#include "schedulers/pbs/parsers/parsers.hpp"

namespace jobfit::pbs {
namespace {

constexpr size_t kNotFound = std::string_view::npos;

bool starts_with_tag(const Lookahead& lookahead, std::string_view tag) {
  const std::string_view line = trim(lookahead.line.substr(0, 64));
  return (line.starts_with("<Data>") || line.starts_with("<?xml") || line.starts_with(tag)) &&
         lookahead.contains_nearby(tag, 128);
}

template <class Callback>
void for_each_element(ParseContext& context, std::string_view tag, Callback on_element) {
  InputBuffer& input = context.input();
  const std::string open_tag = fmt("<{}>", tag);
  const std::string close_tag = fmt("</{}>", tag);
  for (size_t start = 0; (start = input.peek(256).substr(0, 256).find(open_tag)) != kNotFound;) {
    input.skip(start);
    std::string_view text = input.peek();
    for (size_t buffered_size = 0; !text.contains(close_tag) && buffered_size != text.size();
         text = input.peek(buffered_size * 2)) {
      buffered_size = text.size();
    }
    const size_t end = text.find(close_tag);
    const std::string_view element_text =
        end == kNotFound ? text : text.substr(0, end + close_tag.size());
    pugi::xml_document document;
    if (const auto parsed = document.load_buffer(element_text.data(), element_text.size(),
                                                 pugi::parse_default, pugi::encoding_utf8)) {
      on_element(document.first_child());
    } else {
      context.report_error(end == kNotFound ? "the record is truncated" : parsed.description(),
                           input.line_number() + 1);
    }
    input.skip(element_text.size());
  }
}

void parse_jobs(ParseContext& context) {
  for_each_element(context, "Job", [&](pugi::xml_node job) {
    Attributes attributes;
    for (const pugi::xml_node child : job) attributes.set(child.name(), child.child_value());
    for (const pugi::xml_node child : job.child("Resource_List"))
      attributes.set_requested(child.name(), child.child_value());
    for (const pugi::xml_node child : job.child("resources_used"))
      attributes.set_used(child.name(), child.child_value());
    Origin origin = context.origin();
    ++origin.line;
    // Old versions print the ID as the text of the Job element.
    const std::string_view id = trim(coalesce_values(job.child_value("Job_Id"), job.child_value()));
    emit_job(attributes.make_record(id, std::move(origin), context), context);
  });
}

void parse_nodes(ParseContext& context) {
  for_each_element(context, "Node", [&](pugi::xml_node element) {
    Node node{.name = element.child_value("name")};
    for (const pugi::xml_node child : element)
      set_node_attribute(node, child.name(), child.child_value(), context);
    context.emit(std::move(node));
  });
}

}  // namespace

const Parser kQstatXml{
    "qstat -f", [](const Lookahead& lookahead) { return starts_with_tag(lookahead, "<Job>"); },
    parse_jobs};
const Parser kNodesXml{
    "pbsnodes", [](const Lookahead& lookahead) { return starts_with_tag(lookahead, "<Node>"); },
    parse_nodes};

}  // namespace jobfit::pbs
