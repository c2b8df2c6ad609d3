#include "store/history/totals_files.hpp"

#include <sys/stat.h>

#include <set>

#include "store/history/table.hpp"

namespace jobfit {

Path get_totals_directory(const StoreLayout& store) { return store.history() / "totals"; }

std::string get_block_version(int block, int fd) {
  struct stat status{};
  if (fstat(fd, &status) != 0 || status.st_nlink == 0) return {};
  return fmt("{}-{:x}-{:x}-{:x}-{:x}", block, status.st_ino, status.st_size, status.st_mtim.tv_sec,
             status.st_mtim.tv_nsec);
}

void remove_stale_totals(const StoreLayout& store) {
  std::error_code error;
  const std::filesystem::directory_iterator entries(get_totals_directory(store), error);
  if (error) return;
  StoredTable<JobRow> jobs(store.history());
  std::set<std::string> versions;
  for (const int block : jobs.list_blocks().value_or(std::vector<int>())) {
    if (const parquet::Reader* file = jobs.open_block(block).value_or(nullptr))
      versions.insert(get_block_version(block, file->fd()));
  }
  for (const auto& entry : entries) {
    if (!versions.contains(entry.path().stem())) std::filesystem::remove(entry.path(), error);
  }
}

}  // namespace jobfit
