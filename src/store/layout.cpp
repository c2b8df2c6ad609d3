#include "store/layout.hpp"

#include <unistd.h>

#include "base/text.hpp"

namespace jobfit {
namespace {

constexpr std::string_view kFormatPrefix = "jobfit store ";

}  // namespace

bool StoreLayout::is_shared() const { return access(users().c_str(), F_OK) == 0; }

Path StoreLayout::get_visible_directory() const {
  const bool can_read_history = !is_shared() || eaccess(history().c_str(), R_OK | X_OK) == 0;
  return can_read_history ? history() : get_published_directory(geteuid());
}

Result<> StoreLayout::check_format() const {
  const auto text = read_file(format_file(), kKiB);
  if (!text && text.error().code == std::errc::no_such_file_or_directory) return {};
  if (!text) return propagate_error(text);
  const auto version = text->starts_with(kFormatPrefix)
                           ? parse_number<int>(trim(text->substr(kFormatPrefix.size())))
                           : std::nullopt;
  if (!version)
    return make_error("{} does not contain a jobfit store version", format_file().native());
  if (*version > kStoreVersion) {
    return make_error("the store {} has format {}, and this jobfit reads up to {}: upgrade jobfit",
                      root.native(), *version, kStoreVersion);
  }
  return {};
}

Result<> StoreLayout::write_format() const {
  const std::string text = fmt("{}{}\n", kFormatPrefix, kStoreVersion);
  if (read_file(format_file(), kKiB) == text) return {};
  return replace_file(format_file(), text, 0644, Sync::to_disk);
}

}  // namespace jobfit
