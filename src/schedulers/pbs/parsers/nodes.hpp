#pragma once

#include "base/string_scanning.hpp"
#include "formats/parse_context.hpp"

namespace jobfit::pbs {

// One attribute from pbsnodes, in any of its formats.
inline void set_node_attribute(Node& node, std::string_view name, std::string_view value,
                               ParseContext& context) {
  if (name == "np" || name == "resources_available.ncpus") node.cores = context.parse_count(value);
  if (name == "status") node.memory = context.parse_size(find_list_value(value, "physmem"), kByte);
  if (name == "resources_available.mem") node.memory = context.parse_size(value, kByte);
  if (name == "queue") node.queues.emplace_back(value);
}

}  // namespace jobfit::pbs
