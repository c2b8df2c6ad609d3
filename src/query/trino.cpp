#include "query/trino.hpp"

#include <sys/stat.h>

#include <mutex>

#include "base/text.hpp"
#include "query/trino_client.hpp"
#include "query/views.hpp"
#include "store/history/advice_row.hpp"
#include "store/history/table.hpp"

namespace jobfit {
namespace {

using Statements = std::vector<std::string>;

// The state of the catalog. It is stored as a view in Trino, so checking it costs one small query.
struct CatalogState {
  std::string location;
  std::string definition_hash;
  std::string partitions;

  bool operator==(const CatalogState&) const = default;
};

// The store's files at one point in time.
struct FileListing {
  std::string partitions;
  std::string versions;

  template <class Row>
  Result<> add_table(const StoreLayout& store) {
    const StoredTable<Row> table(store.history());
    return table.list_blocks().transform([&](const std::vector<int>& blocks) {
      for (const int block : blocks) {
        struct stat status{};
        if (stat(table.get_block_path(block).c_str(), &status) != 0) continue;
        partitions += fmt("{}{} ", Row::kTable.front(), block);
        versions += fmt("{} {} {} ", status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
      }
    });
  }

  static Result<FileListing> read(const StoreLayout& store) {
    FileListing listing;
    return listing.add_table<JobRow>(store)
        .and_then([&] { return listing.add_table<MeasurementRow>(store); })
        .and_then([&] { return listing.add_table<AdviceRow>(store); })
        .transform([&] { return listing; });
  }
};

// Dropping an external table leaves its files.
template <class Row>
void define_table(Statements& statements, const std::string& location) {
  std::string columns;
  for (const parquet::ColumnSpec& column : Codec<Row>::get_schema()) {
    columns +=
        fmt("\"{}\" {}, ", column.name, column.type == parquet::Type::text ? "varchar" : "bigint");
  }
  statements.push_back(fmt("DROP TABLE IF EXISTS stored_{}", Row::kTable));
  statements.push_back(
      fmt("CREATE TABLE stored_{} ({}block integer) "
          "WITH (external_location = {}, format = 'PARQUET', partitioned_by = ARRAY['block'])",
          Row::kTable, columns, quote_sql_string(fmt("{}/{}", location, Row::kTable))));
}

Statements make_ddl_statements(const std::string& schema, const std::string& location) {
  Statements statements{fmt("CREATE SCHEMA IF NOT EXISTS \"{}\"", schema)};
  define_table<JobRow>(statements, location);
  define_table<MeasurementRow>(statements, location);
  define_table<AdviceRow>(statements, location);
  for (const View& view : get_views()) {
    statements.push_back(
        fmt("CREATE OR REPLACE VIEW {} SECURITY INVOKER AS {}", view.name, view.query));
  }
  return statements;
}

Result<CatalogState> query_catalog_state(const TrinoClient& client) {
  CatalogState state;
  const auto on_row = [&](SqlRow& row) {
    const auto get_text = [&](size_t i) {
      const auto* found = i < row.size() ? std::get_if<std::string>(&row[i]) : nullptr;
      return found != nullptr ? *found : "";
    };
    state = {get_text(0), get_text(1), get_text(2)};
  };
  const auto result = client.run("SELECT * FROM stored_state", {.on_row = on_row});
  if (!result && result.error().code != std::errc::no_such_file_or_directory)
    return propagate_error(result);
  return state;
}

Result<> sync_catalog(const TrinoClient& client, const std::string& location,
                      const FileListing& listing) {
  static std::mutex mutex;  // A server opens several engines at once.
  const std::scoped_lock lock(mutex);
  Statements statements = make_ddl_statements(client.schema(), location);
  const CatalogState expected{location, std::to_string(compute_job_key(join(statements, ";"))),
                              listing.partitions};
  const auto actual = query_catalog_state(client);
  if (!actual) return propagate_error(actual);
  if (*actual == expected) return {};
  if (!actual->location.empty() && actual->location != location) {
    return make_error("Trino's schema {} holds another store, {}: set trino.schema",
                      client.schema(), actual->location);
  }
  if (actual->definition_hash == expected.definition_hash) statements.clear();
  for (const std::string_view table : {JobRow::kTable, MeasurementRow::kTable, AdviceRow::kTable}) {
    statements.push_back(fmt("CALL system.sync_partition_metadata({}, 'stored_{}', 'FULL')",
                             quote_sql_string(client.schema()), table));
  }
  statements.push_back(
      fmt("CREATE OR REPLACE VIEW stored_state AS SELECT {} AS location, {} AS definitions, {} AS "
          "blocks",
          quote_sql_string(expected.location), quote_sql_string(expected.definition_hash),
          quote_sql_string(expected.partitions)));
  for (const std::string& statement : statements) {
    if (auto result = client.run(statement); !result) return result;
  }
  return {};
}

// Trino accepts one statement at a time, and the first keyword determines its kind.
bool is_read_only(std::string_view sql) {
  while (true) {
    sql = trim(sql);
    const std::string_view terminator = sql.starts_with("--") ? "\r\n" : "*/";
    if (sql.starts_with('(')) {
      sql.remove_prefix(1);
    } else if (sql.starts_with("--")) {
      sql.remove_prefix(std::min(sql.find_first_of(terminator), sql.size()));
    } else if (const size_t end = sql.find(terminator, 2);
               sql.starts_with("/*") && end < sql.size()) {
      sql.remove_prefix(end + terminator.size());
    } else {
      break;
    }
  }
  const std::string prefix = to_lower(sql.substr(0, 8));
  return std::ranges::any_of(std::array{"select", "with", "values", "table", "show", "describe"},
                             [&](const char* keyword) { return prefix.starts_with(keyword); });
}

class TrinoEngine : public Engine {
 public:
  TrinoEngine(StoreLayout store, TrinoClient client, FileListing listing)
      : store_(std::move(store)), client_(std::move(client)), listing_(std::move(listing)) {}

  // Trino opens a file by name more than once, so a result is valid only if no file was replaced.
  Result<> query(const std::string& sql, const SqlSink& sink) override {
    if (!is_read_only(sql)) return make_error("the SQL must be a single read-only query");
    const std::string statement = sql.substr(0, sql.find_last_not_of("; \t\r\n") + 1);
    Result<> result = client_.run(statement, sink, stop_.get_token());
    const auto current = FileListing::read(store_);
    if (current && current->versions == listing_.versions) return result;
    return std::unexpected(Error{"an ingest changed the store during the query: run it again",
                                 {ESTALE, std::generic_category()}});
  }

  void interrupt() override { stop_.request_stop(); }

 private:
  std::stop_source stop_;
  StoreLayout store_;
  TrinoClient client_;
  FileListing listing_;
};

}  // namespace

Result<std::unique_ptr<Engine>> open_trino(const StoreLayout& store, const Config& config) {
  auto client = store.check_format().and_then([&] { return TrinoClient::create(config); });
  if (!client) return propagate_error(client);
  auto listing = FileListing::read(store);
  if (!listing) return propagate_error(listing);
  std::error_code ignored;
  const auto configured = config.get<std::string>("trino.location");
  const std::string location =
      configured ? *configured + "/history"
                 : "file://" + weakly_canonical(absolute(store.history()), ignored).native();
  if (auto synced = sync_catalog(*client, location, *listing); !synced)
    return propagate_error(synced);
  return std::make_unique<TrinoEngine>(store, std::move(*client), std::move(*listing));
}

}  // namespace jobfit
