#pragma once

// The `advice` table has one block, and is derived from the mail log.

#include <span>

#include "store/history/advice_row.hpp"
#include "store/layout.hpp"

namespace jobfit {

// Makes the table in history, and each user's copy in a shared store, hold exactly `rows`. Replaces
// only the files that differ. The caller must hold the mail log's lock.
Result<> write_advice_tables(const StoreLayout& store, std::span<const AdviceRow> rows);

}  // namespace jobfit
