#include "store/history/store_lock.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/host.hpp"
#include "base/text.hpp"

namespace jobfit {
namespace {

// A holder's symlink points to "SCOPE:HOST", where SCOPE is that of its fcntl lock.
constexpr std::string_view kGlobalScope = "global";
constexpr std::string_view kLocalScope = "local";

std::unexpected<Error> make_busy_error(std::string message) {
  return std::unexpected(
      Error{std::move(message), std::make_error_code(std::errc::device_or_resource_busy)});
}

// The caller holds the fcntl lock, so an existing symlink is stale if that lock excludes its
// holder.
Result<> create_holder_link(const Path& path, std::string_view scope) {
  const std::string host = get_host_name();
  std::error_code error;
  const Path target = std::filesystem::read_symlink(path, error);
  if (!error) {
    std::string_view holder_host = target.native();
    const std::string_view holder_scope = consume_until(holder_host, ':');
    if (holder_host != host && (scope != kGlobalScope || holder_scope != kGlobalScope)) {
      return make_busy_error(
          fmt("host {} holds the store's lock. If no jobfit process runs there, remove {}",
              holder_host, path.native()));
    }
    unlink(path.c_str());
  }
  if (symlink(fmt("{}:{}", scope, host).c_str(), path.c_str()) == 0) return {};
  if (errno == EEXIST) return make_busy_error("another host holds the store's lock");
  // A global fcntl lock suffices on a full file system, or on one without symlinks.
  if (scope == kGlobalScope) return {};
  return make_errno_error("cannot create {}", path.native());
}

}  // namespace

Result<> check_store_owner(const StoreLayout& store) {
  struct stat status{};
  if (stat(store.history().c_str(), &status) != 0) {
    if (stat(store.root.c_str(), &status) != 0) return {};
    // An administrator may have created an empty, writable directory for the current user.
    const Path owner_spool = store.spool() / std::to_string(status.st_uid);
    if (geteuid() != 0 && access(owner_spool.c_str(), F_OK) != 0) return {};
  }
  if (status.st_uid == geteuid()) return {};
  return make_error("only its owner, {}, can change the store {}", get_user_name(status.st_uid),
                    store.root.native());
}

bool has_host_local_locks(std::string_view mountinfo, dev_t device) {
  constexpr std::array<std::string_view, 4> kOptions{"nolock", "local_lock=all", "local_lock=posix",
                                                     "localflock"};
  const std::string device_field = fmt("{}:{}", major(device), minor(device));
  return std::ranges::any_of(split(mountinfo, '\n'), [&](std::string_view line) {
    const auto fields = split_words(line);
    if (fields.size() < 3 || fields[2] != device_field) return false;
    const auto options = split(fields.back(), ',');
    return std::ranges::find_first_of(options, kOptions) != options.end();
  });
}

Result<StoreLock> StoreLock::acquire(const Path& path, std::function_ref<bool()> should_wait) {
  auto file = open_file(path, O_RDWR | O_CREAT, 0600);
  if (!file) return propagate_error(file);
  auto locked = lock_file(*file, path.native(), Wait::no);
  if (locked == false && should_wait()) locked = lock_file(*file, path.native(), Wait::yes);
  if (!locked) return propagate_error(locked);
  if (!*locked) return make_busy_error("another ingest holds the store's lock");

  struct stat status{};
  if (fstat(file->get(), &status) != 0) return make_errno_error("cannot access {}", path.native());
  const bool is_local =
      has_host_local_locks(read_file("/proc/self/mountinfo").value_or(""), status.st_dev);
  const Path holder_path = path.native() + ".holder";
  return create_holder_link(holder_path, is_local ? kLocalScope : kGlobalScope).transform([&] {
    return StoreLock(std::move(*file), holder_path);
  });
}

StoreLock::~StoreLock() {
  if (file_) unlink(holder_path_.c_str());
}

}  // namespace jobfit
