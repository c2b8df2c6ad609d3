#include "store/history/advice_table.hpp"

#include <unistd.h>

#include "base/host.hpp"
#include "store/history/atomic_file_writer.hpp"
#include "store/history/sharing.hpp"
#include "store/history/table.hpp"
#include "store/parquet/writer.hpp"

namespace jobfit {
namespace {

using RowPointers = std::vector<const AdviceRow*>;

Result<> write_table(const Path& directory, const RowPointers& rows) {
  const Path path = StoredTable<AdviceRow>(directory).get_block_path(0);
  if (rows.empty() && access(path.parent_path().c_str(), F_OK) != 0) return {};
  auto file = AtomicFileWriter::open(path);
  if (!file) return propagate_error(file);
  if (rows.empty()) return access(path.c_str(), F_OK) == 0 ? file->remove() : Result<>();
  parquet::Writer writer(file->fd(), path, Codec<AdviceRow>::get_schema());
  for (const AdviceRow* row : rows) Codec<AdviceRow>::append(writer, *row);
  const auto contents = writer.finish().and_then(
      [&] { return read_file(fmt("/proc/self/fd/{}", file->fd()), kGiB); });
  if (!contents) return propagate_error(contents);
  return read_file(path, kGiB) == *contents ? Result<>() : file->commit();
}

Result<> write_copies(const StoreLayout& store, std::span<const AdviceRow> rows) {
  std::map<std::string, RowPointers> rows_by_user;
  for (const AdviceRow& row : rows) rows_by_user[row.user].push_back(&row);
  std::map<Path, RowPointers> rows_by_directory;
  for (const Path& directory : list_published_directories(store))
    rows_by_directory.try_emplace(directory);
  for (const auto& [user, user_rows] : rows_by_user) {
    const auto uid = find_user_id(user);
    if (!uid) continue;
    if (auto created = make_published_directory(store, *uid); !created) return created;
    rows_by_directory[store.get_published_directory(*uid)].append_range(user_rows);
  }
  for (const auto& [directory, copy_rows] : rows_by_directory) {
    if (auto written = write_table(directory, copy_rows); !written) return written;
  }
  return {};
}

}  // namespace

Result<> write_advice_tables(const StoreLayout& store, std::span<const AdviceRow> rows) {
  RowPointers all_rows;
  all_rows.reserve(rows.size());
  for (const AdviceRow& row : rows) all_rows.push_back(&row);
  return write_table(store.history(), all_rows).and_then([&] {
    return store.is_shared() ? write_copies(store, rows) : Result<>();
  });
}

}  // namespace jobfit
