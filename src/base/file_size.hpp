#pragma once

#include <optional>

#include "base/file.hpp"

namespace jobfit {

// Absent if `file` is missing, inaccessible or not a regular file.
inline std::optional<Bytes> get_file_size(const Path& file) {
  std::error_code error;
  const auto size = static_cast<std::int64_t>(file_size(file, error));
  return error ? std::nullopt : std::optional(Bytes(size));
}

}  // namespace jobfit
