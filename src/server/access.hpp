#pragma once

// Authenticates a request and determines which jobs it may see. No other server code does either.

#include <expected>

#include "net/http_server.hpp"
#include "query/report/access_scope.hpp"

namespace jobfit::server {

enum class Role { user, manager, administrator };
constexpr auto get_enum_names(Role) { return std::array{"user", "manager", "administrator"}; }

struct Viewer {
  std::string name;  // Empty for the holder of the token.
  Role role = Role::user;
  std::vector<AccessScope> access_scopes;  // Empty for an administrator.
};

struct AccessControl {
  std::string secret;  // The proxy secret, or else the token.
  bool is_behind_proxy = false;
  std::string user_header;
  std::vector<std::string> allowed_hosts;
  std::vector<std::string> administrators;
  ManagerConfig manager_config;

  // Generates a new token unless serve.proxy_secret_file is set.
  static Result<AccessControl> load(const Config& config);

  // Returns the viewer, or the error response to send.
  std::expected<Viewer, Response> authenticate(const Request& request) const;
};

}  // namespace jobfit::server
