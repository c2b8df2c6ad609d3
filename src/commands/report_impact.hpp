#pragma once

#include "render/report_impact.hpp"

namespace jobfit {

struct ImpactOptions {
  bool is_selected = false;
  std::string table;  // The name of an ImpactTable; may be empty.
};

// `report --impact`.
Result<int> run_impact_report(const ImpactOptions& options, const Scope& scope,
                              std::optional<int> max_row_count, Format format, const Path& store,
                              const Config& config);

}  // namespace jobfit
