#include "services/hook/table_registration.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "base/text.hpp"
#include "services/hook/table.hpp"
#include "store/layout.hpp"

namespace jobfit {
namespace {

// The content is "SCHEDULER DIRECTORY".
Path get_registration_path(const Path& store) {
  return StoreLayout{store}.history() / "hook-table";
}

}  // namespace

Result<> register_hook_table(Scheduler scheduler, const Path& store, const Path& output_directory) {
  const Path file = get_registration_path(store);
  struct stat status{};
  if (stat(file.parent_path().c_str(), &status) != 0 || status.st_uid != geteuid()) return {};
  return replace_file(file,
                      fmt("{} {}", get_enum_name(scheduler), absolute(output_directory).native()),
                      0600, Sync::to_disk);
}

Result<> update_registered_hook_table(const Path& store, const Config& config) {
  const Path file = get_registration_path(store);
  const auto text = read_file(file);
  if (!text && text.error().code == std::errc::no_such_file_or_directory) return {};
  if (!text) return propagate_error(text);
  std::string_view rest = *text;
  const auto scheduler = parse_enum_name<Scheduler>(consume_until(rest, ' '));
  if (!scheduler) return make_error("{} is damaged: run `jobfit hook table` again", file.native());
  const Path output_directory = rest;
  if (access(output_directory.c_str(), F_OK) != 0 && errno == ENOENT) return {};
  return write_hook_table(*scheduler, store, output_directory, config).transform([](int) {});
}

}  // namespace jobfit
