#pragma once

#include "query/report/report.hpp"
#include "render/table.hpp"

namespace jobfit {

// `report --failures`. Without a user, group or account in `scope`, it lists the caller's jobs.
Result<int> run_failure_report(Scope scope, std::optional<int> max_count, Format format,
                               const Path& store, const Config& config);

}  // namespace jobfit
