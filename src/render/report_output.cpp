#include "render/report_output.hpp"

#include <cmath>

#include "analysis/sizing/resource_sizing.hpp"
#include "base/text.hpp"
#include "render/report_changes.hpp"
#include "render/report_resources.hpp"
#include "render/resource_text.hpp"
#include "schedulers/backend.hpp"

namespace jobfit {
namespace {

// Rounds to 10 significant digits, since the rest depend on the engine's summation order.
Cell make_real_cell(std::optional<double> value) {
  if (!value) return {};
  if (*value == 0) return 0.0;
  const double scale = std::pow(10.0, std::max(9 - std::floor(std::log10(std::abs(*value))), 0.0));
  return std::round(*value * scale) / scale;
}

void for_each_metric(const UsageTotals& totals, const Prices& prices, auto&& visit) {
  visit("jobs", totals.job_count);
  visit("reserved_gib_hours", make_real_cell(totals.get_known_reserved()));
  visit("used_gib_hours", make_real_cell(totals.get_known_used()));
  visit("wasted_gib_hours", make_real_cell(totals.get_known_waste()));
  visit("memory_efficiency", make_real_cell(totals.memory_efficiency()));
  visit("unknown_peak_jobs", totals.unknown_peak_count);
  visit("unknown_peak_gib_hours", make_real_cell(totals.unknown_peak_gib_hours));
  visit("core_hours", make_real_cell(totals.get_known_core_hours()));
  visit("core_efficiency", make_real_cell(totals.core_efficiency()));
  visit("memory_kills", totals.memory_kill_count);
  visit("lost_hours", make_real_cell(totals.lost_hours));
  visit("overruns", totals.overrun_count);
  visit("likely_miscounts", totals.miscount_count);
  visit("cost", make_real_cell(prices.compute_cost(totals)));
  visit("wasted_cost", make_real_cell(prices.compute_wasted_cost(totals)));
  visit("unverified_jobs", totals.unverified_count);
  visit("idle_core_hours", make_real_cell(totals.compute_idle_core_hours()));
  for (const ResourceIssueFormat& format : kResourceIssueFormats) {
    const IssueTotals& issue = totals.get_issue(format.issue);
    const bool is_known =
        !format.needs_cpu_time || totals.timed_core_hours > 0 || issue.job_count > 0;
    visit(format.count_key, is_known ? Cell(issue.job_count) : Cell());
    if (format.core_hours_key != nullptr)
      visit(format.core_hours_key, is_known ? make_real_cell(issue.core_hours) : Cell());
  }
  visit("gpu_hours", make_real_cell(totals.gpu_hours));
  visit("wasted_gpu_hours",
        totals.gpu_efficiency() ? make_real_cell(totals.wasted_gpu_hours) : Cell());
  visit("gpu_efficiency", make_real_cell(totals.gpu_efficiency()));
  visit("judged_jobs", totals.judged_count);
}

}  // namespace

std::vector<const ReportRow*> ReportView::select_rows() const {
  const auto is_same_period = [](const ReportRow& a, const ReportRow& b) {
    return a.start == b.start;
  };
  std::vector<const ReportRow*> selected;
  for (const auto period : report.rows | std::views::chunk_by(is_same_period)) {
    for (const ReportRow& row : period | std::views::take(std::min(max_row_count, period.size()))) {
      selected.push_back(&row);
    }
  }
  return selected;
}

std::string format_date(Timestamp time) {
  const std::string text = format_local_time(time);
  return text.substr(0, text.find(' '));
}

std::string format_recommended_request(const Saving& saving, const Config& config) {
  return saving.scheduler
             ? format_memory_directive(*saving.scheduler, saving.memory_request, config)
             : "request " + to_string(saving.memory_request.request);
}

void print_report_rows(const ReportView& view, Format format) {
  const Prices prices = Prices::load(view.config);
  std::vector<Column> columns{{std::string(get_enum_name(view.spec.by))}};
  if (view.spec.step) columns.push_back({std::string(get_enum_name(*view.spec.step))});
  for_each_metric({}, prices, [&](const char* name, const Cell&) { columns.push_back({name}); });
  if (view.spec.compare) {
    for_each_metric({}, prices, [&](const char* name, const Cell&) {
      columns.push_back({fmt("previous_{}", name)});
    });
  }

  Table table(columns, format);
  std::optional<Timestamp> last_start;
  Cell date_cell;
  for (const ReportRow* row : view.select_rows()) {
    std::vector<Cell> cells;
    cells.reserve(columns.size());
    cells.push_back(make_text_cell(row->key));
    if (std::exchange(last_start, row->start) != row->start)
      date_cell = row->start.transform(format_date);
    if (view.spec.step) cells.push_back(date_cell);
    const auto add_cell = [&](const char*, Cell&& cell) { cells.push_back(std::move(cell)); };
    for_each_metric(row->usage, prices, add_cell);
    if (row->previous) for_each_metric(*row->previous, prices, add_cell);
    table.add_row(std::move(cells));
  }
  table.finish();
}

void print_savings(const ReportView& view, Format format) {
  if (format == Format::terminal) return print_savings_screen(view);
  std::vector<Column> columns;
  for (const std::string_view key : split_words(
           "user name cores nodes jobs requested_bytes peak_bytes suggested_bytes freed_gib_hours "
           "directive suggested_cores freed_core_hours time_limit_seconds "
           "suggested_time_limit_seconds resource_issues reason directives caveat user_changes "
           "user_freed_gib_hours")) {
    columns.push_back({std::string(key)});
  }
  Table table(columns, format);
  for (const Saving& saving : view.report.savings) {
    const ResourceChanges& changes = saving.changes;
    const auto if_memory_changes = [&](Cell cell) {
      return saving.has_memory_change ? std::move(cell) : Cell();
    };
    table.add_row(
        {make_text_cell(saving.user),
         saving.name,
         std::int64_t{saving.memory_request.cores},
         std::int64_t{saving.memory_request.nodes},
         saving.job_count,
         get_known_size(saving.request),
         get_known_size(saving.peak),
         if_memory_changes(saving.memory_request.request),
         if_memory_changes(make_real_cell(saving.freed_gib_hours)),
         if_memory_changes(saving.scheduler ? format_recommended_request(saving, view.config)
                                            : Cell()),
         changes.cores,
         changes.cores ? make_real_cell(saving.freed_core_hours) : Cell(),
         saving.time_limit,
         changes.time_limit,
         make_text_cell(format_issue_codes(list_issues(changes))),
         make_text_cell(describe_changes(changes)),
         saving.scheduler ? make_text_cell(join(list_saving_directives(saving, view.config), "\n"))
                          : Cell(),
         make_text_cell(saving.caveat),
         if_memory_changes(saving.user_change_count),
         if_memory_changes(make_real_cell(saving.user_freed_gib_hours))});
  }
  table.finish();
}

}  // namespace jobfit
