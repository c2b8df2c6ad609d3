#include "services/digest/opt_out.hpp"

#include <unistd.h>

#include "base/host.hpp"
#include "store/spool/spool.hpp"

namespace jobfit {
namespace {

constexpr std::string_view kMarkerName = "no-digest";

Path get_opt_out_path(const Spool& spool) { return spool.directory() / kMarkerName; }

bool may_have_marker(const Path& store) {
  std::error_code error;
  std::filesystem::directory_iterator entry(StoreLayout{store}.spool(), error);
  for (; !error && entry != std::default_sentinel; entry.increment(error)) {
    if (access((entry->path() / kMarkerName).c_str(), F_OK) == 0) return true;
  }
  return error && error != std::errc::no_such_file_or_directory;
}

}  // namespace

Result<> set_opted_out(const Path& store, bool is_opted_out) {
  const Spool spool(store, getuid());
  if (is_opted_out) return spool.write(get_opt_out_path(spool), "");
  if (unlink(get_opt_out_path(spool).c_str()) == 0 || errno == ENOENT) return {};
  return make_errno_error("cannot remove {}", get_opt_out_path(spool).native());
}

OptOutList::OptOutList(Path store, const Config& config)
    : store_(std::move(store)),
      configured_logins_(std::from_range, config.get_list("mail.opt_out")),
      may_have_marker_(may_have_marker(store_)) {}

bool OptOutList::contains(const std::string& login) const {
  if (configured_logins_.contains(login)) return true;
  const auto uid = may_have_marker_ ? find_user_id(login) : std::nullopt;
  return uid && access(get_opt_out_path(Spool(store_, *uid)).c_str(), F_OK) == 0;
}

}  // namespace jobfit
