#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.hpp"

namespace jobfit {

// Looks up an environment variable. An empty value is treated as unset.
using Environment = std::function<std::optional<std::string>(const char* name)>;
std::optional<std::string> get_environment_variable(const char* name);

// Omits the domain, as schedulers do in node names.
std::string get_host_name();

// Each lookup of a user or group may block on a directory server.
struct UserEntry {
  uid_t uid = 0;
  gid_t gid = 0;
  std::string login;
  std::string shell;

  std::vector<gid_t> get_groups() const;
};
std::optional<UserEntry> find_user(uid_t uid);
std::optional<UserEntry> find_user(const std::string& login);

// The login of `uid`, or `uid` in decimal if the user is unknown.
std::string get_user_name(uid_t uid);

// `name` is a login or a numeric UID.
std::optional<uid_t> find_user_id(const std::string& name);

// Expands a leading "~/", which a shell does not do in --store=~/jobs.
Path expand_tilde(const std::string& path);

enum class XdgDirectory { data, config, cache };

// jobfit's subdirectory of the XDG base directory `kind`. The fallback requires $HOME.
std::optional<Path> get_xdg_directory(XdgDirectory kind);

}  // namespace jobfit
