#include "query/duckdb.hpp"

#include <thread>

#include "base/text.hpp"
#include "query/block_partitions.hpp"
#include "query/duckdb_api.hpp"
#include "query/views.hpp"
#include "store/history/advice_row.hpp"
#include "store/history/snapshot.hpp"
#include "store/parquet/writer.hpp"

namespace jobfit {
namespace {

using duckdb::Handle;
using duckdb::QueryResult;
using duckdb::ScopedHandle;

const duckdb::Api& get_api() {
  static const duckdb::Api kApi;
  return kApi;
}

// The representations to which DuckDB's types are converted.
enum class ValueKind { boolean, integer, real, wide_integer, time, text };

ValueKind get_value_kind(duckdb::Type type) {
  using enum duckdb::Type;
  const auto is_any_of = [&](auto... types) { return ((type == types) || ...); };
  if (is_any_of(boolean)) return ValueKind::boolean;
  if (type >= tinyint && type <= uinteger) return ValueKind::integer;
  if (is_any_of(real, double_precision, decimal)) return ValueKind::real;
  if (is_any_of(ubigint, hugeint, uhugeint)) return ValueKind::wide_integer;
  if (is_any_of(timestamp, timestamp_s, timestamp_ms, timestamp_ns, timestamp_tz))
    return ValueKind::time;
  return ValueKind::text;
}

// Whether ColumnVector reads `type` without a conversion, which takes a second prepared statement.
bool is_native_type(duckdb::Type type) {
  using enum duckdb::Type;
  return type == boolean || type == bigint || type == double_precision || type == varchar;
}

std::string make_conversion_sql(ValueKind kind, size_t column) {
  if (kind == ValueKind::time) return fmt("epoch_ms(#{}) // 1000", column + 1);
  constexpr std::array kTypes{"BOOLEAN", "BIGINT", "DOUBLE", "VARCHAR", "", "VARCHAR"};
  return fmt("#{}::{}", column + 1, kTypes[std::to_underlying(kind)]);
}

struct ColumnVector {
  const void* data;
  const std::uint64_t* validity;  // One bit per row; null if every row is valid.

  template <class T>
  const T& at(size_t row) const {
    return static_cast<const T*>(data)[row];
  }

  SqlValue get_value(ValueKind kind, size_t row) const {
    if (validity != nullptr && (validity[row / 64] >> (row % 64) & 1) == 0) return {};
    if (kind == ValueKind::boolean) return at<bool>(row);
    if (kind == ValueKind::integer) return at<std::int64_t>(row);
    if (kind == ValueKind::real) return at<double>(row);
    if (kind == ValueKind::time) return Timestamp(std::chrono::seconds(at<std::int64_t>(row)));
    const std::string_view text = at<duckdb::String>(row).view();
    if (kind == ValueKind::text) return std::string(text);
    const auto narrow = parse_number<std::int64_t>(text);
    return narrow ? SqlValue(*narrow) : parse_number<double>(text).value_or(0);
  }
};

std::unexpected<Error> make_query_error(std::string_view message) {
  if (message.contains("Expected a single SELECT")) {
    return make_error("the SQL must be a single read-only query");
  }
  // The text after a blank line quotes jobfit's wrapper around the query.
  Error error{std::string(message.substr(0, message.find("\n\n")))};
  std::ranges::replace(error.message, '\n', ' ');
  if (message.contains("Stale file handle")) error.code = {ESTALE, std::generic_category()};
  return std::unexpected(error);
}

// DuckDB opens a file several times in one query. A path through `fd` gives the same file each
// time, even if an ingest has replaced it. DuckDB checks permission on the resolved path: that is
// the file itself, in allowed_paths, until it is unlinked, and then the link, in
// allowed_directories.
std::string format_fd_path(int fd) { return fmt("'/proc/self/fd/{}'", fd); }

// Selects every column, with a constant for one that is null in all of `files`. At a typical site
// that is most of them, and DuckDB would decode their nulls one by one.
std::string make_select_list(const parquet::Schema& schema,
                             std::span<const parquet::Reader* const> files) {
  std::vector<std::string> constants;
  for (const auto& [index, column] : std::views::enumerate(schema)) {
    const auto is_null = [&](const parquet::RowGroup& group) {
      return group.chunks[index].null_count == group.row_count;
    };
    if (std::ranges::all_of(files, [&](const parquet::Reader* file) {
          return file->has_columns(schema) && std::ranges::all_of(file->groups(), is_null);
        })) {
      constants.push_back(fmt("NULL::{} AS \"{}\"",
                              column.type == parquet::Type::text ? "VARCHAR" : "BIGINT",
                              column.name));
    }
  }
  return constants.empty() ? "*" : fmt("* REPLACE ({})", join(constants, ", "));
}

class DuckDbEngine : public Engine {
 public:
  DuckDbEngine(Snapshot snapshot, const StoreLayout& store)
      : store_(store), snapshot_(std::move(snapshot)), advice_(store.get_visible_directory()) {}

  Result<> initialize() {
    const auto jobs = make_table_view(snapshot_.jobs, &KeyRows::jobs);
    const auto measurements = make_table_view(snapshot_.measurements, &KeyRows::measurements);
    if (!jobs || !measurements) return jobs ? propagate_error(measurements) : propagate_error(jobs);
    const auto advice = make_table_view<AdviceRow>(advice_, nullptr);
    if (!advice) return propagate_error(advice);
    std::string script = fmt(R"(
        SET parquet_metadata_cache = true;
        SET GLOBAL TimeZone = 'UTC';
        SET allowed_paths = [{}];
        SET allowed_directories = ['/proc/self/fd'];
        SET enable_external_access = false;
        SET lock_configuration = true;
        CREATE MACRO from_unixtime(seconds, zone) AS make_timestamp(seconds * 1000000);
        {}; {}; {};)",
                             join(paths_, ", "), *jobs, *measurements, *advice);
    for (const View& view : get_views())
      script += fmt("CREATE VIEW {} AS {};", view.name, view.query);
    return connect().and_then([&]() -> Result<> {
      ScopedHandle<QueryResult> result(get_api().destroy_result);
      if (get_api().query(connection_.value, script.c_str(), &result.value) == 0) return {};
      return make_query_error(get_api().result_error(&result.value));
    });
  }

  // DuckDB's `query` function takes one SELECT and nothing else.
  Result<> query(const std::string& sql, const SqlSink& sink) override {
    const std::string source = fmt("FROM query({})", quote_sql_string(sql));
    ScopedHandle<Handle> probe(get_api().destroy_prepare);
    if (auto prepared = prepare(source, probe); !prepared) return prepared;
    std::vector<std::string> names;
    std::vector<std::string> conversions;
    std::vector<ValueKind> kinds;
    bool needs_conversion = false;
    for (size_t i = 0; i < get_api().prepared_statement_column_count(probe.value); ++i) {
      char* name = get_api().prepared_statement_column_name(probe.value, i);
      names.emplace_back(name);
      get_api().free(name);
      const duckdb::Type type = get_api().prepared_statement_column_type(probe.value, i);
      needs_conversion |= !is_native_type(type);
      kinds.push_back(get_value_kind(type));
      conversions.push_back(make_conversion_sql(kinds.back(), i));
    }
    if (sink.on_columns) sink.on_columns(names);
    if (!needs_conversion) return stream_rows(probe.value, kinds, sink);
    ScopedHandle<Handle> statement(get_api().destroy_prepare);
    return prepare(fmt("SELECT {} {}", join(conversions, ", "), source), statement).and_then([&] {
      return stream_rows(statement.value, kinds, sink);
    });
  }

  std::vector<Partition> list_partitions() override {
    return list_block_partitions(store_, snapshot_);
  }

  void interrupt() override { get_api().interrupt(connection_.value); }

 private:
  // Overlay rows go to a temporary file, which also supplies the columns of an empty store.
  // `member` is null for a table without an overlay.
  template <class Row>
  Result<std::string> make_table_view(StoredTable<Row>& table, std::vector<Row> KeyRows::* member) {
    auto overlay = create_unlinked_file(get_temporary_directory());
    if (!overlay) return propagate_error(overlay);
    parquet::Writer writer(overlay->get(), "a temporary file", Codec<Row>::get_schema());
    for (const KeyRows& rows : snapshot_.overlay | std::views::values) {
      if (member == nullptr) break;
      for (const Row& row : rows.*member) Codec<Row>::append(writer, row);
    }
    const auto files = writer.finish().and_then([&] { return table.open_all_blocks(); });
    if (!files) return propagate_error(files);

    const std::string overlay_path =
        format_fd_path(overlays_.emplace_back(std::move(*overlay)).get());
    std::vector paths{overlay_path};
    for (const parquet::Reader* file : *files) paths.push_back(format_fd_path(file->fd()));
    paths_.append_range(paths);
    std::string view = fmt(
        "CREATE VIEW stored_{} AS SELECT {} FROM read_parquet([{}], union_by_name = true) AS kept",
        Row::kTable, make_select_list(Codec<Row>::get_schema(), *files), join(paths, ", "));
    if (writer.empty()) return view;
    return view + fmt(" ANTI JOIN read_parquet({0}) AS recent ON kept.job_key = recent.job_key"
                      " UNION ALL BY NAME FROM read_parquet({0})",
                      overlay_path);
  }

  Result<> connect() {
    constexpr unsigned kMaxThreads = 16;  // Login nodes are shared.
    const auto thread_count =
        std::to_string(std::clamp(std::thread::hardware_concurrency(), 1U, kMaxThreads));
    ScopedHandle<Handle> config(get_api().destroy_config);
    get_api().create_config(&config.value);
    get_api().set_config(config.value, "threads", thread_count.c_str());
    get_api().set_config(config.value, "autoinstall_known_extensions", "false");
    get_api().set_config(config.value, "autoload_known_extensions", "false");
    get_api().set_config(config.value, "temp_directory",
                         "");  // Other users could read spilled data.
    char* message = nullptr;
    if (get_api().open_ext(nullptr, &database_.value, config.value, &message) == 0 &&
        get_api().connect(database_.value, &connection_.value) == 0) {
      return {};
    }
    auto error =
        make_error("cannot start DuckDB: {}", message != nullptr ? message : "no connection");
    get_api().free(message);
    return error;
  }

  Result<> prepare(const std::string& sql, ScopedHandle<Handle>& statement) const {
    if (get_api().prepare(connection_.value, sql.c_str(), &statement.value) == 0) return {};
    return make_query_error(get_api().prepare_error(statement.value));
  }

  static Result<> stream_rows(Handle statement, std::span<const ValueKind> kinds,
                              const SqlSink& sink) {
    ScopedHandle<QueryResult> result(get_api().destroy_result);
    const bool is_started = get_api().execute_prepared_streaming(statement, &result.value) == 0;
    SqlRow row(kinds.size());
    std::vector<ColumnVector> vectors(kinds.size());
    while (Handle handle = is_started ? get_api().fetch_chunk(result.value) : nullptr) {
      const ScopedHandle<Handle> chunk(get_api().destroy_data_chunk, handle);
      for (size_t i = 0; i < kinds.size(); ++i) {
        Handle vector = get_api().data_chunk_get_vector(handle, i);
        vectors[i] = {get_api().vector_get_data(vector), get_api().vector_get_validity(vector)};
      }
      for (size_t index = 0, row_count = get_api().data_chunk_get_size(handle); index < row_count;
           ++index) {
        for (size_t i = 0; i < kinds.size(); ++i) row[i] = vectors[i].get_value(kinds[i], index);
        sink.on_row(row);
      }
    }
    if (const char* message = get_api().result_error(&result.value))
      return make_query_error(message);
    return {};
  }

  StoreLayout store_;
  Snapshot snapshot_;
  StoredTable<AdviceRow> advice_;
  std::vector<Fd> overlays_;
  std::vector<std::string> paths_;
  ScopedHandle<Handle> database_{get_api().close};
  ScopedHandle<Handle> connection_{get_api().disconnect};
};

}  // namespace

Result<std::unique_ptr<Engine>> open_duckdb(const StoreLayout& store) {
  auto snapshot = get_api().library.status().and_then([&] { return Snapshot::open(store); });
  if (!snapshot) return propagate_error(snapshot);
  auto engine = std::make_unique<DuckDbEngine>(std::move(*snapshot), store);
  if (auto started = engine->initialize(); !started) return propagate_error(started);
  return engine;
}

}  // namespace jobfit
