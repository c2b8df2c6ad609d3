// qacct -j: a line for each field, and a row of "=" before each job.

#include "base/string_scanning.hpp"
#include "schedulers/gridengine/parsers/parsers.hpp"
#include "schedulers/gridengine/parsers/usage.hpp"

namespace jobfit::gridengine {
namespace {

constexpr auto kSignatures = std::to_array<std::string_view>({"jobnumber "});
constexpr int kMaxRecordLines = 200;

bool starts_record(std::string_view line) { return get_first_word(line) == "qname"; }

bool matches_format(const Lookahead& lookahead) {
  return starts_record(lookahead.line) && lookahead.contains_nearby("jobnumber");
}

void parse_record(ParseContext& context, UsageAggregator& log) {
  InputBuffer& input = context.input();
  Origin origin = context.origin();
  ++origin.line;
  std::array<std::string, kFieldNames.size()> values;
  std::string command;
  UsageFields usage;
  for (int line_count = 0; line_count < kMaxRecordLines; ++line_count, input.read_line()) {
    auto line = input.peek_line();
    if (!line || (line_count > 0 && starts_record(*line)) || trim(*line).starts_with("====")) break;
    const std::string_view name = consume_word(*line);
    if (name == "submit_cmd") command = trim(*line);
    const auto field = find_field(name);
    if (field && usage[*field].empty())
      usage[*field] = values[std::to_underlying(*field)] = trim(*line);
  }
  // Univa may give only the command that submitted the job.
  if (usage[Field::category].empty()) usage[Field::category] = get_text_after(command, " ");
  if (usage[Field::max_vmem].empty())
    context.report_error("the record is truncated: it has no maxvmem", origin.line);
  log.add(usage, std::move(origin));
}

void parse_records(ParseContext& context) {
  InputBuffer& input = context.input();
  UsageAggregator log(context);
  while (starts_record(input.peek_line().value_or(""))) {
    parse_record(context, log);
    if (trim(input.peek_line().value_or("")).starts_with("====")) input.read_line();
  }
}

}  // namespace

const Parser kQacct{"qacct -j", matches_format, parse_records, kSignatures};

}  // namespace jobfit::gridengine
