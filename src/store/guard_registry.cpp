#include "store/guard_registry.hpp"

#include <sys/stat.h>

namespace jobfit {
namespace {

Path get_directory(const StoreLayout& store, GuardState state) {
  return store.root / "guards" / (state == GuardState::ready ? "ready" : "blocked");
}

// The hooks run as any user, and the agent's umask would shut them out.
Result<> make_public_directory(const Path& directory) {
  if (mkdir(directory.c_str(), 0755) == 0 ? chmod(directory.c_str(), 0755) == 0 : errno == EEXIST)
    return {};
  return make_errno_error("cannot create {}", directory.native());
}

bool is_current(const Path& file) {
  struct stat status{};
  return stat(file.c_str(), &status) == 0 &&
         now() - Timestamp(std::chrono::seconds(status.st_mtime)) <= kGuardReportInterval * 3;
}

}  // namespace

Result<> write_guard_report(const StoreLayout& store, GuardState state, const GuardReport& report) {
  remove_guard_report(store, state == GuardState::ready ? GuardState::blocked : GuardState::ready,
                      report.host);
  const Path directory = get_directory(store, state);
  return make_public_directory(directory.parent_path())
      .and_then([&] { return make_public_directory(directory); })
      .and_then(
          [&] { return replace_file(directory / report.host, report.reason, 0644, Sync::no); });
}

void remove_guard_report(const StoreLayout& store, GuardState state, const std::string& host) {
  std::error_code ignored;
  remove(get_directory(store, state) / host, ignored);
}

std::vector<GuardReport> read_guard_reports(const StoreLayout& store, GuardState state,
                                            size_t max_count) {
  std::vector<GuardReport> reports;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(get_directory(store, state), error), end;
       entry != end && reports.size() < max_count; entry.increment(error)) {
    const Path& file = entry->path();
    if (file.filename().native().starts_with('.') || !is_current(file)) continue;
    reports.push_back({file.filename(), state == GuardState::blocked
                                            ? read_file(file, kKiB * 64).value_or("")
                                            : ""});
  }
  return reports;
}

}  // namespace jobfit
