#pragma once

#include <sys/types.h>

#include "base/file.hpp"

namespace jobfit {

// The format of a store, which docs/store.md describes. A writer raises an older store to it,
// since an older jobfit would drop the columns that it does not know.
inline constexpr int kStoreVersion = 2;

// The paths of a store's files and directories.
struct StoreLayout {
  Path root;

  Path format_file() const { return root / "format"; }
  Path spool() const { return root / "spool"; }
  Path history() const { return root / "history"; }  // Only the store's owner can enter it.
  Path users() const { return root / "users"; }

  // In a shared store: the copy of the data of user `uid`, which no other user can read.
  Path get_published_directory(uid_t uid) const { return users() / std::to_string(uid); }

  // The predictor's model in history() or in a published directory, and its world-readable part.
  static Path get_model_path(const Path& directory) { return directory / "model"; }
  Path site_model() const { return root / "site-model"; }

  // Whether `jobfit store share` has been run on this store.
  bool is_shared() const;

  // history() if the current user can read it, otherwise that user's published directory.
  Path get_visible_directory() const;

  // Fails if the store's format is newer than kStoreVersion. A missing store passes.
  Result<> check_format() const;
  Result<> write_format() const;
};

}  // namespace jobfit
