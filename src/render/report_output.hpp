#pragma once

#include "query/report/report.hpp"
#include "render/table.hpp"

namespace jobfit {

struct ReportView {
  const Report& report;
  const ReportSpec& spec;
  const Config& config;
  size_t max_row_count;  // Per period.

  std::vector<const ReportRow*> select_rows() const;
};

// Tabular output, for programs and spreadsheets.
void print_report_rows(const ReportView& view, Format format);
void print_savings(const ReportView& view, Format format);

// Terminal output: the headline, the top savings, and then the table.
void print_report_screen(const ReportView& view);

// The scheduler directive, or the size if the scheduler is unknown.
std::string format_recommended_request(const Saving& saving, const Config& config);

// "2027-01-31", in the user's time zone.
std::string format_date(Timestamp time);

}  // namespace jobfit
