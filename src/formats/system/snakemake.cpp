// Snakemake's benchmark files, as a table or as JSON lines: a record for each repeat of a rule that
// succeeded.

#include "base/string_scanning.hpp"
#include "formats/json_records.hpp"
#include "formats/system/parsers.hpp"
#include "formats/table_rows.hpp"
#include "model/workflow_steps.hpp"

namespace jobfit::system_formats {
namespace {

enum class Field { seconds, rss, address_space, cpu_time, rule, threads, resources };
constexpr auto kFieldNames = std::to_array<std::string_view>(
    {"s", "max_rss", "max_vms", "cpu_time", "rule_name", "threads", "resources"});

bool matches_table(const Lookahead& lookahead) {
  if (!lookahead.may_be_header()) return false;
  constexpr auto kRequired = make_field_mask(Field::seconds, Field::rss);
  return contains_ignoring_case(lookahead.line, "max_rss") &&
         (find_header_fields(lookahead.line, kFieldNames) & kRequired) == kRequired;
}

bool matches_json(const Lookahead& lookahead) {
  return lookahead.line.starts_with("{\"") && lookahead.line.contains("\"h:m:s\"") &&
         lookahead.line.contains("\"max_rss\"");
}

// Only the extended format names the rule. Workflows write benchmarks/RULE/SAMPLE.tsv, or else
// benchmarks/RULE.tsv.
std::string infer_rule_name(const Path& file) {
  std::string directory = file.parent_path().filename();
  const std::string parent = to_lower(file.parent_path().parent_path().native());
  if (parent.contains("bench") && !directory.starts_with("bench")) return directory;
  if (!to_lower(file.native()).contains("bench")) return {};
  const std::string stem = file.stem();
  return std::string(get_text_before(stem, ".bench"));
}

void emit_record(ParseContext& context, std::function_ref<std::string_view(Field)> get_text,
                 std::string_view memory_mb) {
  using enum Field;
  JobRecord record{.evidence = {.workflow_manager = WorkflowManager::snakemake},
                   .origin = context.origin()};
  JobAttempt& job = record.job;
  job.name = get_text(rule).empty() ? infer_rule_name(context.name()) : get_text(rule);
  job.elapsed = context.parse_duration(get_text(seconds));
  job.cpu_time = context.parse_duration(get_text(cpu_time));
  job.cores.allocation = job.cores.request = context.parse_count(get_text(threads));
  job.memory.request = context.parse_size(memory_mb, kSnakemakeMegabyte);
  job.reported_peak = context.parse_size(get_text(rss), kMiB);
  job.reported_kind = PeakKind::rss_sum;
  job.state = State::completed;
  record.evidence.address_space = context.parse_size(get_text(address_space), kMiB);
  if (job.elapsed || job.reported_peak) context.emit(std::move(record));
}

void parse_table(ParseContext& context) {
  for (TableRows rows(context, kFieldNames); rows.read_row();) {
    emit_record(
        context, [&](Field field) { return rows[field]; },
        get_leading_digits(get_text_after(rows[Field::resources], "'mem_mb': ")));
  }
}

void parse_json(ParseContext& context) {
  for_each_json_line(context, [&](JsonValue object) {
    JsonStringifier to_text;
    emit_record(
        context,
        [&](Field field) { return to_text(object[kFieldNames[std::to_underlying(field)]]); },
        get_leading_digits(to_text(object["resources"]["mem_mb"])));
  });
}

}  // namespace

const Parser kSnakemake{"Snakemake benchmark", matches_table, parse_table};
const Parser kSnakemakeJson{"Snakemake benchmark", matches_json, parse_json};

}  // namespace jobfit::system_formats
