#pragma once

#include "query/report/impact.hpp"

namespace jobfit {

Result<Impact> make_impact_report(const Path& store, const Config& config, const Scope& scope);

}  // namespace jobfit
