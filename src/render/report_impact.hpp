#pragma once

#include "query/report/impact.hpp"
#include "render/table.hpp"

namespace jobfit {

// The parts of serialize_impact that are tables.
enum class ImpactTable { advice, mail, cohorts, trend, take_over, kills };
constexpr auto get_enum_names(ImpactTable) {
  return std::array{"advice", "mail", "cohorts", "trend", "take_over", "kills"};
}

// The JSON of `report --impact --json` and of the dashboard. It has at most `max_row_count` rows of
// advice and of kills.
std::string serialize_impact(const Impact& impact, size_t max_row_count, int indent);

// `format` is JSON or CSV.
void print_impact_table(const Impact& impact, ImpactTable table, size_t max_row_count,
                        Format format);

void print_impact_screen(const Impact& impact, size_t max_row_count);

}  // namespace jobfit
