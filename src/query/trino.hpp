#pragma once

#include "query/engine.hpp"
#include "store/layout.hpp"

namespace jobfit {

// Creates or updates the store's tables and views in Trino's Hive catalog.
Result<std::unique_ptr<Engine>> open_trino(const StoreLayout& store, const Config& config);

}  // namespace jobfit
