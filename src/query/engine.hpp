#pragma once

// Runs SQL over a store, on DuckDB in this process or on a Trino cluster. Both offer the views of
// views.hpp, so a query in the SQL that they share is written once.

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/config.hpp"
#include "base/time.hpp"

namespace jobfit {

// A value of any other type is converted to the engine's text for it.
using SqlValue = std::variant<std::monostate, std::string, bool, std::int64_t, double, Timestamp>;
using SqlRow = std::vector<SqlValue>;

struct SqlSink {
  std::function<void(const std::vector<std::string>& names)> on_columns;  // Once, before any row.
  std::function<void(SqlRow& row)> on_row;
};

// A part of stored_jobs that changes as a unit.
struct Partition {
  std::string condition = "TRUE";  // Selects its rows.
  std::int64_t row_count = 0;
  std::optional<Timestamp> last_time;  // The maximum of last_seen.
  // The path, without an extension, for caches of its rows. Empty if they cannot be saved.
  Path cache_stem;
  std::uint64_t overlay_checksum = 0;  // Of the spooled rows, which cache_stem does not identify.
};

class Engine {
 public:
  virtual ~Engine() = default;

  // Rejects anything but one read-only query. The error code ESTALE means that an ingest replaced a
  // file during the query, and that the caller should retry with a new engine.
  virtual Result<> query(const std::string& sql, const SqlSink& sink) = 0;

  // Each row of stored_jobs is in exactly one.
  virtual std::vector<Partition> list_partitions() { return {Partition()}; }

  // Like Partition::cache_stem, for the rows of all tables.
  virtual Path get_cache_stem() { return {}; }

  // A FROM item named stored_jobs that has at least the rows of `user`, or all rows if `user` is
  // empty. It is faster to scan if the engine can omit other users' rows.
  virtual std::string get_jobs_table(std::string_view /*user*/) const { return "stored_jobs"; }

  // Thread-safe. Cancels the running query, after which the engine must not be reused.
  virtual void interrupt() = 0;

  // The engine reads all of a shared store, whose totals omit what users can write themselves.
  bool is_site_wide = false;
};

// True if trino.url is set and the current user can read all of the store's history.
bool uses_trino(const Path& store, const Config& config);
Result<std::unique_ptr<Engine>> open_engine(const Path& store, const Config& config);

// Runs a user's query, and retries it if the store changes before the first row.
Result<> run_sql(const Path& store, const Config& config, const std::string& sql,
                 const SqlSink& sink);

// Returns any `text` as an SQL string literal, without NUL bytes or invalid UTF-8.
std::string quote_sql_string(std::string_view text);

}  // namespace jobfit
