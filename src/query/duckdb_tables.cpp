#include "query/duckdb_tables.hpp"

#include <unistd.h>

#include "base/text.hpp"
#include "query/user_shards.hpp"
#include "store/history/store_lock.hpp"
#include "store/history/totals_files.hpp"
#include "store/parquet/writer.hpp"

namespace jobfit {
namespace {

// DuckDB opens a file several times in one query. A path through `fd` gives the same file each
// time, even if an ingest has replaced it. DuckDB checks permission on the resolved path: that is
// the file itself, in allowed_paths, until it is unlinked, and then the link, in
// allowed_directories.
std::string format_fd_path(int fd) { return fmt("'/proc/self/fd/{}'", fd); }

// Selects every column, with a constant for one that is null in all of `files`. At a typical site
// that is most of them, and DuckDB would decode their nulls one by one.
std::string make_select_list(const parquet::Schema& schema, const BlockFiles& files) {
  std::vector<std::string> constants;
  for (const auto& [index, column] : std::views::enumerate(schema)) {
    const auto is_null = [&](const parquet::RowGroup& group) {
      return group.chunks[index].null_count == group.row_count;
    };
    if (std::ranges::all_of(files | std::views::values, [&](const parquet::Reader* file) {
          return file->has_columns(schema) && std::ranges::all_of(file->groups(), is_null);
        })) {
      constants.push_back(fmt("NULL::{} AS \"{}\"",
                              column.type == parquet::Type::text ? "VARCHAR" : "BIGINT",
                              column.name));
    }
  }
  return constants.empty() ? "*" : fmt("* REPLACE ({})", join(constants, ", "));
}

// DuckDB expands wildcards in a path, and its SQL must be valid UTF-8.
bool is_literal_path(const std::string& path) {
  return path.find_first_of("*?[\\") == std::string::npos &&
         quote_sql_string(path) == fmt("'{}'", path);
}

}  // namespace

DuckDbTables::DuckDbTables(Snapshot snapshot, const StoreLayout& store)
    : snapshot_(std::move(snapshot)), advice_(store.get_visible_directory()) {
  if (std::error_code error; check_store_owner(store))
    cache_directory_ = weakly_canonical(absolute(get_totals_directory(store), error), error);
}

Result<std::unique_ptr<DuckDbTables>> DuckDbTables::open(const StoreLayout& store) {
  auto snapshot = Snapshot::open(store);
  if (!snapshot) return propagate_error(snapshot);
  auto tables = std::make_unique<DuckDbTables>(std::move(*snapshot), store);
  Result<> result = tables->add_table(tables->snapshot_.jobs, &KeyRows::jobs);
  if (result) result = tables->add_table(tables->snapshot_.measurements, &KeyRows::measurements);
  if (result) result = tables->add_table<AdviceRow>(tables->advice_, nullptr);
  return result.transform([&] { return std::move(tables); });
}

template <class Row>
Result<> DuckDbTables::add_table(StoredTable<Row>& table, std::vector<Row> KeyRows::* member) {
  const parquet::Schema& schema = Codec<Row>::get_schema();
  TableFiles& files = tables_[Row::kTable];
  const auto indexes = table.list_blocks();
  if (!indexes) return propagate_error(indexes);
  for (const int index : *indexes) {
    const auto file = table.open_block(index);
    if (!file) return propagate_error(file);
    if (*file != nullptr) files.blocks.emplace(index, *file);
  }
  files.select_list = make_select_list(schema, files.blocks);
  files.has_uniform_schema =
      !files.blocks.empty() &&
      std::ranges::all_of(files.blocks | std::views::values,
                          [&](const parquet::Reader* file) { return file->has_columns(schema); });

  auto overlay = create_unlinked_file(get_temporary_directory());
  if (!overlay) return propagate_error(overlay);
  files.overlay = std::move(*overlay);
  parquet::Writer writer(files.overlay.get(), "a temporary file", schema);
  for (const KeyRows& rows : snapshot_.overlay | std::views::values) {
    if (member == nullptr) break;
    for (const Row& row : rows.*member) Codec<Row>::append(writer, row);
  }
  files.has_overlay_rows = !writer.empty();
  return writer.finish();
}

// union_by_name makes DuckDB bind every file's columns, which takes most of a short query's time.
std::string DuckDbTables::TableFiles::make_query(std::vector<std::string> paths) const {
  const std::string overlay_path = format_fd_path(overlay.get());
  if (!has_uniform_schema) paths.insert(paths.begin(), overlay_path);
  std::string sql = fmt(
      "SELECT {} FROM read_parquet([{}], union_by_name = {}, hive_partitioning = false) AS kept",
      select_list, join(paths, ", "), !has_uniform_schema);
  if (!has_overlay_rows) return sql;
  return sql + fmt(" ANTI JOIN read_parquet({0}) AS recent ON kept.job_key = recent.job_key"
                   " UNION ALL BY NAME FROM read_parquet({0})",
                   overlay_path);
}

std::string DuckDbTables::make_setup_script() const {
  std::vector<std::string> allowed_paths;
  std::string views;
  for (const auto& [name, files] : tables_) {
    std::vector<std::string> paths;
    for (const parquet::Reader* file : files.blocks | std::views::values)
      paths.push_back(format_fd_path(file->fd()));
    allowed_paths.append_range(paths);
    allowed_paths.push_back(format_fd_path(files.overlay.get()));
    views += fmt("CREATE VIEW stored_{} AS {};", name, files.make_query(std::move(paths)));
  }
  return fmt(R"(
      SET allowed_paths = [{}];
      SET allowed_directories = ['/proc/self/fd'{}];
      SET enable_external_access = false;
      {})",
             join(allowed_paths, ", "),
             cache_directory_.empty() ? "" : ", " + quote_sql_string(cache_directory_.native()),
             views);
}

std::vector<Partition> DuckDbTables::list_partitions() const {
  return list_block_partitions(tables_.at(JobRow::kTable).blocks, snapshot_.overlay,
                               cache_directory_);
}

Path DuckDbTables::get_cache_stem() const {
  std::vector<const parquet::Reader*> files;
  for (const TableFiles& table : tables_ | std::views::values)
    files.append_range(table.blocks | std::views::values);
  const std::string version = compute_snapshot_version(files, snapshot_.overlay);
  return cache_directory_.empty() || version.empty() ? Path() : cache_directory_ / version;
}

std::string DuckDbTables::get_jobs_table(std::string_view user) const {
  if (user.empty() || cache_directory_.empty() || !is_literal_path(cache_directory_))
    return "stored_jobs";
  const TableFiles& files = tables_.at(JobRow::kTable);
  std::vector<std::string> paths;
  bool has_shard = false;
  for (const auto& [index, file] : files.blocks) {
    const Path shard =
        cache_directory_ / get_shard_file_name(get_block_version(index, file->fd()), user);
    const bool is_present = access(shard.c_str(), R_OK) == 0;
    paths.push_back(is_present ? quote_sql_string(shard.native()) : format_fd_path(file->fd()));
    has_shard |= is_present;
  }
  return has_shard ? fmt("({}) AS stored_jobs", files.make_query(std::move(paths))) : "stored_jobs";
}

bool DuckDbTables::discard_shards(std::string_view sql) const {
  if (cache_directory_.empty() || !sql.contains(cache_directory_.native() + '/')) return false;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(cache_directory_, error)) {
    if (sql.contains(quote_sql_string(entry.path().native())))
      std::filesystem::remove(entry.path(), error);
  }
  return true;
}

}  // namespace jobfit
