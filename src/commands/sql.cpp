#include <unistd.h>

#include "commands/all_commands.hpp"
#include "commands/format_flags.hpp"
#include "commands/store_options.hpp"
#include "query/engine.hpp"
#include "render/table.hpp"
#include "services/ingest/ingest.hpp"

namespace jobfit {
namespace {

struct SqlOptions {
  std::string query;
  StoreOption store;
  FormatFlags format;
};

// Terminal rows are buffered in memory to compute the column widths.
constexpr std::int64_t kMaxTerminalRowCount = 10'000;

Cell make_cell(SqlValue& value, Format format) {
  // Table rounds doubles on a terminal, but a query's result needs its precision.
  if (const double* real = std::get_if<double>(&value);
      real != nullptr && format == Format::terminal) {
    return fmt("{:.10g}", *real);
  }
  return std::visit([](auto& alternative) { return Cell(std::move(alternative)); }, value);
}

Result<int> run_query(const SqlOptions& options, const Path& store, const Config& config) {
  const auto query =
      options.query == "-" ? read_all(STDIN_FILENO, "the query", kMiB) : options.query;
  if (!query) return propagate_error(query);
  ingest_pending_records(store, config);

  const Format format = options.format.get_format();
  std::optional<Table> table;
  std::int64_t row_count = 0;
  const auto on_columns = [&](const std::vector<std::string>& names) {
    std::vector<Column> columns;
    columns.reserve(names.size());
    for (const std::string& name : names) columns.push_back({name, sanitize_text(name)});
    table.emplace(std::move(columns), format);
  };
  const auto on_row = [&](SqlRow& row) {
    if (++row_count > kMaxTerminalRowCount && format == Format::terminal) return;
    std::vector<Cell> cells;
    cells.reserve(row.size());
    for (SqlValue& value : row) cells.push_back(make_cell(value, format));
    table->add_row(std::move(cells));
  };
  if (auto executed = run_sql(store, config, *query, {on_columns, on_row}); !executed)
    return propagate_error(executed);
  table->finish();
  if (row_count > kMaxTerminalRowCount && format == Format::terminal) {
    print_message(
        fmt("showing the first {} of {} rows: --csv prints all", kMaxTerminalRowCount, row_count));
  }
  return kExitSuccess;
}

}  // namespace

Command make_sql_command() {
  const auto options = std::make_shared<SqlOptions>();
  return {.name = "sql",
          .summary = "Query the stored jobs and measurements with SQL",
          .examples =
              "  jobfit sql 'DESCRIBE jobs'\n"
              "  jobfit sql --csv 'SELECT queue, max(peak_bytes) FROM jobs GROUP BY queue'",
          .options = {{"QUERY",
                       "SQL",
                       "One query that reads, or - for standard input",
                       &options->query,
                       {},
                       true},
                      options->store.make_option(),
                      options->format.make_json_option(),
                      options->format.make_csv_option()},
          .action = [options] {
            return options->store.open_existing(std::bind_front(run_query, *options));
          }};
}

}  // namespace jobfit
