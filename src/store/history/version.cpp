#include "store/history/version.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <bit>

#include "store/history/advice_row.hpp"
#include "store/history/snapshot.hpp"
#include "store/spool/spool.hpp"

namespace jobfit {
namespace {

// Increases when `directory` has been unchanged for 16 s, 32 s and so on, up to 17 minutes.
int compute_idle_level(const Path& directory) {
  constexpr std::chrono::seconds kMinIdleTime(16);
  constexpr std::int64_t kMaxMultiple = 64;
  struct stat status{};
  if (stat(directory.c_str(), &status) != 0) return 0;
  const auto idle_time = now() - Timestamp(std::chrono::seconds(status.st_mtime));
  return std::bit_width(static_cast<std::uint64_t>(
      std::clamp<std::int64_t>(idle_time / kMinIdleTime, 0, kMaxMultiple)));
}

// A job whose wrapper was killed ends by the passage of time alone: see is_abandoned.
size_t count_running_spooled_jobs(const Path& store) {
  const auto snapshot = Snapshot::open({store});
  if (!snapshot) return 0;
  size_t count = 0;
  for (const KeyRows& rows : snapshot->overlay | std::views::values) {
    count += std::ranges::count_if(
        rows.jobs, [](const JobRow& row) { return row.job.state == State::running; });
  }
  return count;
}

// Every change is a rename, which gives the file a new inode and its directory a new mtime.
std::string compute_fingerprint(const Path& store, const Path& spool_directory) {
  std::string fingerprint;
  const auto add_path = [&](const Path& path) {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) return;
    fingerprint += fmt("{} {} {} ", status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
  };
  const auto add_files = [&](const auto& table) {
    for (const int block : table.list_blocks().value_or(std::vector<int>()))
      add_path(table.get_block_path(block));
  };
  add_path(spool_directory);
  const Path directory = StoreLayout{store}.get_visible_directory();
  add_files(StoredTable<JobRow>(directory));
  add_files(StoredTable<MeasurementRow>(directory));
  add_files(StoredTable<AdviceRow>(directory));
  return fingerprint;
}

}  // namespace

std::string StoreVersionMonitor::get_version() {
  const Path spool_directory = Spool(store_, getuid()).directory();
  const std::string fingerprint = compute_fingerprint(store_, spool_directory);
  const int idle_level = compute_idle_level(spool_directory);
  const std::scoped_lock lock(mutex_);
  if (fingerprint != fingerprint_ || idle_level != idle_level_) {
    fingerprint_ = fingerprint;
    idle_level_ = idle_level;
    running_count_ = count_running_spooled_jobs(store_);
  }
  return fmt("{:x}", std::hash<std::string>()(fmt("{}{}", fingerprint, running_count_)));
}

}  // namespace jobfit
