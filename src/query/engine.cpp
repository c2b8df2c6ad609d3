#include "query/engine.hpp"

#include "query/duckdb.hpp"
#include "query/trino.hpp"
#include "store/history/column_conversion.hpp"
#include "store/history/migration.hpp"
#include "store/history/snapshot.hpp"

namespace jobfit {

bool uses_trino(const Path& store, const Config& config) {
  const StoreLayout layout{store};
  return config.get<std::string>("trino.url") && layout.get_visible_directory() == layout.history();
}

Result<std::unique_ptr<Engine>> open_engine(const Path& store, const Config& config) {
  // Only DuckDB can read outdated files, through their migrated copies.
  const StoreLayout layout{store};
  auto engine = uses_trino(store, config) && has_outdated_jobs(layout.history()) != true
                    ? open_trino(layout, config)
                    : open_duckdb(layout);
  if (engine)
    (*engine)->is_site_wide =
        layout.is_shared() && layout.get_visible_directory() == layout.history();
  return engine;
}

Result<> run_sql(const Path& store, const Config& config, const std::string& sql,
                 const SqlSink& sink) {
  std::vector<std::string> names;
  bool has_output = false;
  const auto emit_header = [&] {
    if (!std::exchange(has_output, true)) sink.on_columns(names);
  };
  const SqlSink deferred_sink{.on_columns = [&](const auto& columns) { names = columns; },
                              .on_row =
                                  [&](SqlRow& row) {
                                    emit_header();
                                    sink.on_row(row);
                                  }};
  return retry_if_stale([&] {
    Result<> result = open_engine(store, config).and_then([&](const auto& engine) {
      return engine->query(sql, deferred_sink);
    });
    if (result) emit_header();
    if (!result && has_output) result.error().code.clear();
    return result;
  });
}

std::string quote_sql_string(std::string_view text) {
  std::string literal = "'";
  for (const char c : text) literal.append(c == '\'' ? 2 : (c == '\0' ? 0 : 1), c);
  stored::sanitize_utf8(literal);
  return literal + "'";
}

}  // namespace jobfit
