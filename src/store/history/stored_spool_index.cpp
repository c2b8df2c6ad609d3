#include "store/history/stored_spool_index.hpp"

#include <unistd.h>

#include "store/history/sharing.hpp"

namespace jobfit {
namespace {

// Decoding fewer records takes less time than writing a file for each user.
constexpr size_t kMinRecordCount = 32;

Path get_index_path(const Path& directory) { return directory / "stored-spool"; }

// The file needs no checksum or sync, because a damaged fingerprint matches no record.
void save_index(const Path& directory, std::vector<FileFingerprint> fingerprints) {
  const Path path = get_index_path(directory);
  if (fingerprints.size() < kMinRecordCount) {
    unlink(path.c_str());
    return;
  }
  std::ranges::sort(fingerprints);
  if (fingerprints == load_stored_spool_index(directory)) return;
  const std::string_view bytes(reinterpret_cast<const char*>(fingerprints.data()),
                               std::span(fingerprints).size_bytes());
  std::ignore = replace_file(path, bytes, 0644, Sync::no);
}

}  // namespace

void save_stored_spool_index(const StoreLayout& store, const FingerprintsByOwner& fingerprints) {
  save_index(store.history(),
             {std::from_range, fingerprints | std::views::values | std::views::join});
  if (!store.is_shared()) return;
  for (const auto& [owner, owned] : fingerprints)
    save_index(store.get_published_directory(owner), owned);
}

std::vector<FileFingerprint> load_stored_spool_index(const Path& directory) {
  const std::string bytes = read_file(get_index_path(directory)).value_or("");
  std::vector<FileFingerprint> fingerprints(bytes.size() / sizeof(FileFingerprint));
  bytes.copy(reinterpret_cast<char*>(fingerprints.data()), std::span(fingerprints).size_bytes());
  if (!std::ranges::is_sorted(fingerprints)) fingerprints.clear();
  return fingerprints;
}

void remove_stored_spool_index(const StoreLayout& store) {
  unlink(get_index_path(store.history()).c_str());
  for (const Path& directory : list_published_directories(store))
    unlink(get_index_path(directory).c_str());
}

}  // namespace jobfit
