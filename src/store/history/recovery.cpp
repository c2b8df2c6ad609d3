#include "store/history/recovery.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "store/history/atomic_file_writer.hpp"
#include "store/history/ingest_watermark.hpp"
#include "store/history/migration.hpp"
#include "store/history/model_updater.hpp"
#include "store/history/publisher.hpp"
#include "store/history/sharing.hpp"
#include "store/history/table.hpp"

namespace jobfit {
namespace {

using parquet::Reader;

// The extension of a quarantined file whose rows are not yet recovered.
constexpr std::string_view kPendingExtension = ".pending";

Path get_quarantine_directory(const StoreLayout& store) { return store.history() / "damaged"; }

template <class Row>
Path get_pending_path(const StoreLayout& store, int block) {
  return get_quarantine_directory(store) / fmt("{}-{}{}", Row::kTable, block, kPendingExtension);
}

std::vector<Path> list_quarantined_files(const StoreLayout& store) {
  std::vector<Path> files;
  std::error_code ignored;
  for (const auto& entry :
       std::filesystem::directory_iterator(get_quarantine_directory(store), ignored)) {
    files.push_back(entry.path());
  }
  return files;
}

bool is_missing(const Path& file) { return access(file.c_str(), F_OK) != 0 && errno == ENOENT; }

// Other errors, such as a denied permission, say nothing about a file's contents.
bool is_corruption(const Error& error) { return error.code == std::errc::bad_message; }

// Calls `on_group` for each intact row group of `file`. Returns whether any part is damaged.
template <class Row>
Result<bool> read_intact_groups(const Path& file,
                                std::function_ref<void(const DecodedRows<Row>&)> on_group) {
  if (is_missing(file)) return false;
  const auto reader =
      open_file(file, O_RDONLY).and_then([&](Fd fd) { return Reader::open(std::move(fd), file); });
  if (!reader) return is_corruption(reader.error()) ? Result<bool>(true) : propagate_error(reader);
  bool is_damaged = false;
  for (size_t group = 0; group < reader->groups().size(); ++group) {
    const auto rows = DecodedRows<Row>::load(*reader, group);
    if (!rows && !is_corruption(rows.error())) return propagate_error(rows);
    if (rows) on_group(*rows);
    is_damaged |= !rows;
  }
  return is_damaged;
}

template <class Row>
Result<bool> is_file_damaged(const Path& file) {
  return read_intact_groups<Row>(file, [](const DecodedRows<Row>&) {});
}

// Calls `on_damaged` with the index and path of each damaged block of a table in `directory`.
template <class Row>
Result<> for_each_damaged_block(const Path& directory,
                                std::function_ref<Result<>(int, const Path&)> on_damaged) {
  const StoredTable<Row> table(directory);
  const auto blocks = table.list_blocks();
  if (!blocks) return propagate_error(blocks);
  for (const int block : *blocks) {
    const Path file = table.get_block_path(block);
    Result<> result = is_file_damaged<Row>(file).and_then(
        [&](bool is_damaged) { return is_damaged ? on_damaged(block, file) : Result<>(); });
    if (!result) return result;
  }
  return {};
}

Result<> rename_file(const Path& source, const Path& target) {
  if (rename(source.c_str(), target.c_str()) != 0)
    return make_errno_error("cannot rename {}", source.native());
  return sync_directory(target.parent_path());
}

template <class Row>
Result<> find_lost_blocks(const StoreLayout& store, const Manifest& manifest,
                          Verification verification, std::vector<int>& blocks,
                          std::vector<std::string>& messages) {
  const auto quarantine_file = [&](int block, const Path& file) {
    return make_directory(get_quarantine_directory(store), 0700).and_then([&] {
      return rename_file(file, get_pending_path<Row>(store, block));
    });
  };
  if (verification == Verification::contents) {
    if (auto moved = for_each_damaged_block<Row>(store.history(), quarantine_file); !moved)
      return moved;
  }
  const StoredTable<Row> table(store.history());
  const std::vector<Path> quarantined_files = list_quarantined_files(store);
  for (int block = 0; block < kBlockCount; ++block) {
    const Path file = table.get_block_path(block);
    if (std::ranges::contains(quarantined_files, get_pending_path<Row>(store, block))) {
      messages.push_back(fmt("{} was damaged, and is now in {}", file.native(),
                             get_quarantine_directory(store).native()));
    } else if (manifest.has_file(file) && is_missing(file)) {
      messages.push_back(fmt("{} was missing", file.native()));
    } else {
      continue;
    }
    blocks.push_back(block);
  }
  return {};
}

// The publisher cannot merge into a damaged file, so it is removed.
Result<> invalidate_copies(const StoreLayout& store, Manifest& manifest, Verification verification,
                           std::vector<std::string>& messages) {
  const std::vector<Path> changed_files = manifest.find_changed_copies();
  if (changed_files.empty() && verification == Verification::file_sizes) return {};
  Result<> result = invalidate_model(store);
  if (result && store.is_shared()) result = mark_unpublished(store);
  const auto remove_copy = [&](int /*block*/, const Path& file) -> Result<> {
    messages.push_back(fmt("{} was damaged, and is rebuilt from history", file.native()));
    if (unlink(file.c_str()) != 0) return make_errno_error("cannot remove {}", file.native());
    return {};
  };
  for (const Path& directory : list_published_directories(store)) {
    if (result) result = for_each_damaged_block<JobRow>(directory, remove_copy);
    if (result) result = for_each_damaged_block<MeasurementRow>(directory, remove_copy);
  }
  if (!result) return result;
  for (const Path& file : changed_files) manifest.update_file(file);
  return {};
}

template <class Row>
Result<> load_surviving_rows(const StoreLayout& store, std::span<const int> blocks,
                             PendingRows& pending) {
  const auto add_rows = [&](const DecodedRows<Row>& rows) {
    Row row;
    for (size_t index = 0; index < rows.size(); ++index) {
      rows.read(index, row);
      if constexpr (std::same_as<Row, MeasurementRow>) {
        pending.add(JobRow{{}, row.key});
      } else if (row.derived.version == 0) {
        migrate_unversioned_row(row);
      }
      pending.add(row);
    }
  };
  for (const int block : blocks) {
    // Later rows take precedence, and a copy can be older than history.
    std::vector<Path> files;
    for (const Path& directory : list_published_directories(store))
      files.push_back(StoredTable<Row>(directory).get_block_path(block));
    files.push_back(get_pending_path<Row>(store, block));
    for (const Path& file : files) {
      if (const auto read = read_intact_groups<Row>(file, add_rows); !read)
        return propagate_error(read);
    }
  }
  return {};
}

}  // namespace

Result<DamageReport> detect_damage(const StoreLayout& store, Manifest& manifest,
                                   Verification verification) {
  DamageReport damage;
  Result<> result =
      find_lost_blocks<JobRow>(store, manifest, verification, damage.job_blocks, damage.messages);
  if (result) {
    result = find_lost_blocks<MeasurementRow>(store, manifest, verification,
                                              damage.measurement_blocks, damage.messages);
  }
  if (result && !damage.job_blocks.empty()) {
    result = invalidate_model(store)
                 .and_then([&] { return IngestWatermark(store, false).clear_coverage(); })
                 .and_then([&] { return IngestWatermark(store, true).clear_coverage(); });
    damage.messages.emplace_back(
        "to restore the lost jobs, ingest their logs again, or run `jobfit ingest --since TIME`");
  }
  if (result) result = invalidate_copies(store, manifest, verification, damage.messages);
  return result.transform([&] { return std::move(damage); });
}

Result<> load_recoverable_rows(const StoreLayout& store, const DamageReport& damage,
                               Verification verification, PendingRows& pending) {
  Result<> result = load_surviving_rows<JobRow>(store, damage.job_blocks, pending).and_then([&] {
    return load_surviving_rows<MeasurementRow>(store, damage.measurement_blocks, pending);
  });
  const auto add_keys = [&](const DecodedRows<MeasurementRow>& rows) {
    for (size_t index = 0; index < rows.size(); ++index)
      pending.add(JobRow{{}, rows.get_key(index)});
  };
  const StoredTable<MeasurementRow> measurements(store.history());
  for (int block = 0; result && block < kBlockCount; ++block) {
    if (verification == Verification::contents || std::ranges::contains(damage.job_blocks, block)) {
      result = read_intact_groups<MeasurementRow>(measurements.get_block_path(block), add_keys)
                   .transform([](bool) {});
    }
  }
  return result;
}

Result<> finish_recovery(const StoreLayout& store) {
  const auto seconds = floor<std::chrono::seconds>(now()).time_since_epoch().count();
  for (const Path& file : list_quarantined_files(store)) {
    if (file.extension() != kPendingExtension) continue;
    if (auto renamed = rename_file(file, Path(file).replace_extension(fmt("{}.parquet", seconds)));
        !renamed) {
      return renamed;
    }
  }
  return {};
}

Result<> remove_quarantined_files(const StoreLayout& store, Timestamp time) {
  for (const Path& file : list_quarantined_files(store)) {
    std::error_code error;
    const auto modified = std::chrono::file_clock::to_sys(last_write_time(file, error));
    if (!error && floor<std::chrono::seconds>(modified) < time) remove(file, error);
    if (error) return make_error("cannot remove {}: {}", file.native(), error.message());
  }
  return {};
}

}  // namespace jobfit
