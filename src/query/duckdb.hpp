#pragma once

#include "query/engine.hpp"
#include "store/layout.hpp"

namespace jobfit {

// The engine reads a snapshot of `store` with the current user's spool, and no other file.
Result<std::unique_ptr<Engine>> open_duckdb(const StoreLayout& store);

}  // namespace jobfit
