// The tables of hosts that lshosts, sinfo and qhost print.

#include "base/string_scanning.hpp"
#include "formats/system/parsers.hpp"
#include "formats/table_rows.hpp"
#include "model/host_names.hpp"

namespace jobfit::system_formats {
namespace {

enum class Field { name, memory, cores, queue };
constexpr auto kFieldNames =
    std::to_array<std::string_view>({"host_name hostname hostnames nodelist",
                                     "maxmem memtot memory", "ncpus ncpu cpus", "partition"});

bool matches_format(const Lookahead& lookahead) {
  if (!lookahead.may_be_header()) return false;
  if (!lookahead.line.contains("MEM") && !lookahead.line.contains("maxmem")) return false;
  constexpr auto kRequired = make_field_mask(Field::name, Field::memory);
  return (find_header_fields(lookahead.line, kFieldNames) & kRequired) == kRequired;
}

// The last column may contain spaces, and qhost prints indented detail lines for a host.
void repair_row(TableRows& rows, Cells& cells) {
  const size_t column_count = rows.column_names().size();
  const std::string_view memory = rows[Field::memory];
  if (rows.line().starts_with(' ') || (!starts_with_digit(memory) && memory != "-")) {
    cells.clear();
  } else if (cells.size() > column_count) {
    merge_cells(cells, column_count - 1, cells.size() - column_count);
  } else {
    cells.resize(column_count);
  }
}

// sinfo appends "+" to a value that is the minimum over the nodes of the row.
std::string_view strip_plus_suffix(std::string_view text) { return get_text_before(text, "+"); }

void parse_input(ParseContext& context) {
  TableRows rows(context, kFieldNames, repair_row);
  while (rows.read_row()) {
    if (rows[Field::name] == "global") continue;
    Node node{.memory = context.parse_size(strip_plus_suffix(rows[Field::memory]), kMiB),
              .cores = context.parse_count(strip_plus_suffix(rows[Field::cores]))};
    if (const auto queue = get_text_before(rows[Field::queue], "*"); !queue.empty())
      node.queues.emplace_back(queue);
    for (std::string& name : expand_hosts(rows[Field::name])) {
      context.emit(Node{std::move(name), node.memory, node.cores, node.queues});
    }
  }
}

}  // namespace

const Parser kNodeTable{"lshosts/sinfo/qhost", matches_format, parse_input};

}  // namespace jobfit::system_formats
