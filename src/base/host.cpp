#include "base/host.hpp"

#include <grp.h>
#include <pwd.h>
#include <sys/utsname.h>

#include <array>
#include <cstdlib>

#include "base/text.hpp"

namespace jobfit {
namespace {

std::optional<UserEntry> look_up_user(auto* function, auto key) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 16384> buffer;
  function(key, &entry, buffer.data(), buffer.size(), &found);
  if (found == nullptr) return std::nullopt;
  return UserEntry{entry.pw_uid, entry.pw_gid, entry.pw_name, entry.pw_shell};
}

}  // namespace

std::optional<std::string> get_environment_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::string get_host_name() {
  utsname system{};
  uname(&system);
  std::string_view name = system.nodename;
  return std::string(consume_until(name, '.'));
}

std::vector<gid_t> UserEntry::get_groups() const {
  std::vector<gid_t> ids(64);
  auto count = static_cast<int>(ids.size());
  if (getgrouplist(login.c_str(), gid, ids.data(), &count) < 0) {
    ids.resize(count);
    getgrouplist(login.c_str(), gid, ids.data(), &count);
  }
  ids.resize(std::min<size_t>(count, ids.size()));
  return ids;
}

std::optional<UserEntry> find_user(uid_t uid) { return look_up_user(getpwuid_r, uid); }

std::optional<UserEntry> find_user(const std::string& login) {
  return look_up_user(getpwnam_r, login.c_str());
}

std::string get_user_name(uid_t uid) {
  const auto user = find_user(uid);
  return user ? user->login : std::to_string(uid);
}

std::optional<uid_t> find_user_id(const std::string& name) {
  const auto user = find_user(name);
  return user ? user->uid : parse_number<uid_t>(name);
}

Path expand_tilde(const std::string& path) {
  const auto home = get_environment_variable("HOME");
  return home && (path == "~" || path.starts_with("~/")) ? *home + path.substr(1) : path;
}

std::optional<Path> get_xdg_directory(XdgDirectory kind) {
  constexpr std::array kVariables{"XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"};
  constexpr std::array kDefaults{".local/share", ".config", ".cache"};
  const auto index = std::to_underlying(kind);
  if (const auto base = get_environment_variable(kVariables[index])) return Path(*base) / "jobfit";
  if (const auto home = get_environment_variable("HOME"))
    return Path(*home) / kDefaults[index] / "jobfit";
  return std::nullopt;
}

}  // namespace jobfit
