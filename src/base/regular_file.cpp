#include "base/regular_file.hpp"

#include <fcntl.h>

namespace jobfit {

std::optional<std::string> read_regular_file(const Path& path, Bytes max_size) {
  if (std::error_code ignored; !is_regular_file(path, ignored)) return std::nullopt;
  // The flags are for a path that has been replaced since the check.
  auto text = open_file(path, O_RDONLY | O_NONBLOCK | O_NOCTTY).and_then([&](const Fd& file) {
    return read_all(file.get(), path.native(), max_size);
  });
  return text ? std::optional(std::move(*text)) : std::nullopt;
}

}  // namespace jobfit
