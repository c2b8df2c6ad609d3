// The tables of bjobs: plain, -W, and -o with any fields and delimiter.

#include <bit>
#include <set>

#include "base/string_scanning.hpp"
#include "formats/table_rows.hpp"
#include "schedulers/lsf/parsers/jobs_fields.hpp"
#include "schedulers/lsf/parsers/parsers.hpp"

namespace jobfit::lsf {
namespace {

bool matches_format(const Lookahead& lookahead) {
  if (!lookahead.may_be_header()) return false;
  if (!contains_ignoring_case(lookahead.line, "jobid") &&
      !contains_ignoring_case(lookahead.line, "max_mem")) {
    return false;
  }
  using enum JobField;
  const auto header_fields = find_header_fields(lookahead.line, kJobFieldNames);
  const auto distinctive_fields =
      make_field_mask(status, peak, average, limit, cpu, run_time, exit_code, reason, requirement);
  return (header_fields & distinctive_fields) != 0 &&
         (header_fields & make_field_mask(id, peak)) != 0 && std::popcount(header_fields) > 1;
}

// Whether `word` continues `value`: "5.2 Gbytes", "Dec 28 19:56 L", "0.0 second(s)".
bool is_continuation(std::string_view value, std::string_view word) {
  const bool is_date =
      parse_time(fmt("{:.3} 1 00:00 2000", value), {}) && get_first_word(value).size() == 3;
  if (is_date) {
    const size_t word_count = split_words(value).size();
    if (word_count < 3) return starts_with_digit(word);
    return word == "L" || word == "E" || word == "X" ||
           (word_count == 3 && value.size() > 12 && word.size() == 4 && word.starts_with("20"));
  }
  return starts_with_digit(value) && !value.contains(' ') &&
         (word == "second(s)" || word == "L" || word == "E" || (parse_unit(word) && word != "b"));
}

// Without a delimiter, spaces occur both between and inside values.
void rejoin_spaced_values(TableRows& rows, Cells& cells) {
  for (size_t i = 0; i + 1 < cells.size();) {
    if (is_continuation(cells[i], cells[i + 1]))
      merge_cells(cells, i, 1);
    else
      ++i;
  }
  const size_t hosts_column = rows.get_column_index(JobField::hosts);
  const bool is_undispatched = std::ranges::any_of(
      cells, [](auto cell) { return cell == "PEND" || cell == "PSUSP" || cell == "EXIT"; });
  if (is_undispatched && cells.size() + 1 == rows.column_names().size() &&
      hosts_column <= cells.size()) {
    cells.emplace(cells.begin() + static_cast<std::ptrdiff_t>(hosts_column));
  }
}

void repair_row(TableRows& rows, Cells& cells) {
  if (rows.separator() == ' ' && cells.size() == 1 && rows.line().starts_with(' ')) {
    cells.clear();  // Another host of the previous row's job.
    return;
  }
  if (rows.separator() == ' ') rejoin_spaced_values(rows, cells);
  if (cells.size() <= rows.column_names().size()) return;
  // Extra cells belong to the free-text fields: the name, and a reason or requirement.
  using enum JobField;
  const auto count_extra_cells = [&] { return cells.size() - rows.column_names().size(); };
  const size_t text_column =
      std::min({rows.get_column_index(reason), rows.get_column_index(requirement),
                rows.get_column_index(combined_requirement)});
  const auto starts_free_text = [](std::string_view cell) {
    return cell.starts_with("TERM_") || cell.starts_with("select[");
  };
  const size_t text_index = std::ranges::find_if(cells, starts_free_text) - cells.begin();
  const bool has_free_text = text_column <= text_index && text_index < cells.size();
  if (rows.has_field(name) && (!has_free_text || rows.get_column_index(name) < text_column)) {
    merge_cells(cells, rows.get_column_index(name),
                has_free_text ? std::min(text_index - text_column, count_extra_cells())
                              : count_extra_cells());
  }
  if (text_column < rows.column_names().size())
    merge_cells(cells, text_column, count_extra_cells());
}

// Without JOBINDEX or JOB_NAME, the elements of an array have equal IDs, and would be merged.
class RepeatedIdDetector {
 public:
  bool is_repeated(std::string_view id, std::int64_t line_number) {
    // A skipped line, such as a repeated header, starts the output of another bjobs call.
    if (line_number != previous_line_number_ + 1) ids_.clear();
    previous_line_number_ = line_number;
    return starts_with_digit(id) && !ids_.emplace(id).second;
  }

 private:
  std::set<std::string> ids_;
  std::int64_t previous_line_number_ = 0;
};

void parse_table(ParseContext& context) {
  TableRows rows(context, kJobFieldNames, repair_row);
  const bool lacks_index = !rows.has_field(JobField::index) && !rows.has_field(JobField::name);
  RepeatedIdDetector detector;
  for (JobFields fields; rows.read_row();) {
    const std::string_view id = rows[JobField::id];
    if (lacks_index && detector.is_repeated(id, context.input().line_number())) {
      context.report_error(fmt(
          "job {:.40} has several rows: add JOBINDEX to bjobs -o, to distinguish array elements",
          id));
      continue;
    }
    for (size_t i = 0; i < fields.size(); ++i) fields[i] = rows[static_cast<JobField>(i)];
    emit_job(fields, context.origin(), context);
  }
}

}  // namespace

const Parser kJobsTable{"bjobs -o", matches_format, parse_table};

}  // namespace jobfit::lsf
