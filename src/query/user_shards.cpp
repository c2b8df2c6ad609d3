#include "query/user_shards.hpp"

#include <unistd.h>

#include <deque>

#include "model/name_pattern.hpp"
#include "store/history/snapshot.hpp"
#include "store/history/totals_files.hpp"
#include "store/parquet/writer.hpp"

namespace jobfit {
namespace {

// The file names contain it, so that a change invalidates existing shards.
constexpr size_t kShardCount = 16;
// Every shard's pending row group is in memory at the same time.
constexpr size_t kGroupRowCount = 32'768;

size_t get_shard_index(std::string_view user) { return hash_feature(user) % kShardCount; }

std::string format_file_name(std::string_view block_version, size_t shard_index) {
  return fmt("{}.shard{}of{}", block_version, shard_index, kShardCount);
}

// Appends each row of row group `group` to the writer of its user's shard, one column at a time.
Result<> distribute_rows(const parquet::Reader& file, size_t group,
                         std::deque<parquet::Writer>& writers) {
  const auto users = file.read_column(group, "user_name", parquet::Type::text);
  if (!users) return propagate_error(users);
  const std::int64_t row_count = file.groups()[group].row_count;
  std::vector<std::vector<size_t>> rows_by_shard(kShardCount);
  for (std::int64_t row = 0; row < row_count; ++row)
    rows_by_shard[get_shard_index(users->get_text(row))].push_back(row);

  for (const auto& [index, spec] : std::views::enumerate(Codec<JobRow>::get_schema())) {
    if (file.groups()[group].chunks[index].null_count == row_count) continue;
    const auto column = file.read_column(group, spec.name, spec.type);
    if (!column) return propagate_error(column);
    for (auto [writer, rows] : std::views::zip(writers, rows_by_shard)) {
      auto& builder = writer.columns()[index];
      for (size_t target_row = writer.pending_row_count(); const size_t row : rows) {
        if (spec.type == parquet::Type::number) {
          if (const auto number = column->get_number(row)) builder.set(target_row, *number);
        } else if (const std::string_view text = column->get_text(row); !text.empty()) {
          builder.set(target_row, text);
        }
        ++target_row;
      }
    }
  }
  for (auto [writer, rows] : std::views::zip(writers, rows_by_shard)) {
    for (size_t count = 0; count < rows.size(); ++count) writer.end_row();
    if (writer.pending_row_count() < kGroupRowCount) continue;
    if (auto ended = writer.end_group(); !ended) return ended;
  }
  return {};
}

// Several servers may write the same shards, so each writes unlinked files and then publishes them.
Result<> write_shards(const parquet::Reader& file, std::span<const Path> paths) {
  std::vector<Fd> outputs;
  std::deque<parquet::Writer> writers;
  for (const Path& path : paths) {
    auto output = create_unlinked_file(path.parent_path());
    if (!output) return propagate_error(output);
    writers.emplace_back(output->get(), path.native(), Codec<JobRow>::get_schema());
    outputs.push_back(std::move(*output));
  }
  Result<> result;
  for (size_t group = 0; result && group < file.groups().size(); ++group)
    result = distribute_rows(file, group, writers);
  for (size_t index = 0; result && index < paths.size(); ++index) {
    result = writers[index].finish().and_then([&] {
      lseek(outputs[index].get(), 0, SEEK_SET);
      return read_all(outputs[index].get(), paths[index].native(), kGiB)
          .and_then([&](const std::string& bytes) {
            return replace_file(paths[index], bytes, 0600, Sync::no);
          });
    });
  }
  return result;
}

}  // namespace

std::string get_shard_file_name(std::string_view block_version, std::string_view user) {
  return format_file_name(block_version, get_shard_index(user));
}

Result<> save_user_shards(const StoreLayout& store) {
  const Path directory = get_totals_directory(store);
  if (auto made = make_directory(directory, 0700); !made) return made;
  auto snapshot = Snapshot::open(store);
  if (!snapshot) return propagate_error(snapshot);
  for (const int block : snapshot->jobs.list_blocks().value_or(std::vector<int>())) {
    const parquet::Reader* file = snapshot->jobs.open_block(block).value_or(nullptr);
    if (file == nullptr || !file->has_columns(Codec<JobRow>::get_schema())) continue;
    const std::string version = get_block_version(block, file->fd());
    std::array<Path, kShardCount> paths;
    for (size_t index = 0; index < kShardCount; ++index)
      paths[index] = directory / format_file_name(version, index);
    const auto is_present = [](const Path& path) { return access(path.c_str(), F_OK) == 0; };
    if (version.empty() || std::ranges::all_of(paths, is_present)) continue;
    const Result<> written = write_shards(*file, paths);
    // A writer that has erased some of these rows may have cleaned the directory already.
    if (get_block_version(block, file->fd()) != version) remove_stale_totals(store);
    if (!written) return written;
  }
  return {};
}

}  // namespace jobfit
