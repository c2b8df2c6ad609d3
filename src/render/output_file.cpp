#include "render/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

namespace jobfit {

Result<> write_output(const Path& file, std::string_view text) {
  std::error_code error;
  const auto status = symlink_status(file, error);
  if (error || is_regular_file(status)) {
    const mode_t mask = umask(0);
    umask(mask);
    if (replace_file(file, text, 0666 & ~mask, Sync::no)) return {};
  }
  const bool is_device = file.native().starts_with("/dev/");
  return open_file(file, O_WRONLY | O_CREAT | (is_device ? O_APPEND : O_TRUNC))
      .and_then([&](const Fd& fd) { return write_all(fd.get(), text, file.native()); });
}

}  // namespace jobfit
