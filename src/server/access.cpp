#include "server/access.hpp"

#include <random>

#include "base/text.hpp"

namespace jobfit::server {
namespace {

constexpr size_t kMinSecretSize = 16;

std::string generate_token() {
  std::random_device random("/dev/urandom");
  return fmt("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

Result<std::string> read_secret(const Path& file) {
  const auto text = read_file(file, kKiB);
  if (!text) return propagate_error(text);
  using std::filesystem::perms;
  if (std::error_code ignored;
      (status(file, ignored).permissions() & perms::others_all) != perms::none)
    return make_error("any user who can read {0} can impersonate the proxy: chmod o= {0}",
                      file.native());
  if (trim(*text).size() < kMinSecretSize)
    return make_error("{} must contain at least {} characters", file.native(), kMinSecretSize);
  return std::string(trim(*text));
}

// Compares in constant time, regardless of the position of the first difference.
bool matches_secret(std::string_view candidate, std::string_view secret) {
  if (candidate.size() != secret.size() || secret.empty()) return false;
  volatile int difference = 0;
  for (size_t i = 0; i < secret.size(); ++i) difference = difference | (candidate[i] ^ secret[i]);
  return difference == 0;
}

// Omits the port, because a tunnel or a proxy may change it.
std::string parse_host(std::string_view header) {
  const size_t colon = header.rfind(':');
  const bool has_port =
      colon < header.size() && std::ranges::all_of(header.substr(colon + 1), is_digit);
  return to_lower(has_port ? header.substr(0, colon) : header);
}

std::string get_token(const Request& request) {
  const std::string header = request.get_header("authorization");
  if (std::string_view rest = header; equal_ignoring_case(consume_word(rest), "bearer"))
    return std::string(trim(rest));
  const auto parameter = request.parameters.find("token");
  return parameter == request.parameters.end() ? "" : parameter->second;
}

std::unexpected<Response> make_rejection(Status status, std::string reason) {
  return std::unexpected(Response{status, std::move(reason)});
}

}  // namespace

Result<AccessControl> AccessControl::load(const Config& config) {
  auto manager_config = ManagerConfig::load(config);
  if (!manager_config) return propagate_error(manager_config);
  const auto file = config.get<std::string>("serve.proxy_secret_file");
  auto secret = file ? read_secret(*file) : generate_token();
  if (!secret) return propagate_error(secret);
  AccessControl access{
      std::move(*secret),
      file.has_value(),
      to_lower(config.get<std::string>("serve.user_header").value_or("X-Remote-User")),
      {"localhost", "127.0.0.1", "[::1]"},
      config.get_list("access.administrators"),
      std::move(*manager_config)};
  for (const std::string& host : config.get_list("serve.hosts"))
    access.allowed_hosts.push_back(parse_host(host));
  return access;
}

std::expected<Viewer, Response> AccessControl::authenticate(const Request& request) const {
  if (!std::ranges::contains(allowed_hosts, parse_host(request.get_header("host"))))
    return make_rejection(Status::forbidden, "the Host header is not allowed: see serve.hosts");
  if (!is_behind_proxy) {
    if (matches_secret(get_token(request), secret)) return Viewer{.role = Role::administrator};
    return make_rejection(Status::unauthorized,
                          "open the address that jobfit serve printed, with its token");
  }
  if (!matches_secret(request.get_header("x-jobfit-proxy-secret"), secret))
    return make_rejection(Status::forbidden,
                          "this server accepts requests only from the site's proxy");
  const std::string name = request.get_header(user_header);
  if (name.empty() || name.contains('\0'))
    return make_rejection(Status::unauthorized,
                          "the proxy sent no valid user name in " + user_header);

  if (std::ranges::contains(administrators, name)) return Viewer{name, Role::administrator};
  const auto manager_entry = manager_config.units.find(name);
  if (manager_entry == manager_config.units.end()) return Viewer{name, Role::user, {{name}}};
  return Viewer{name, Role::manager, {{name, manager_entry->second, manager_config.organisation}}};
}

}  // namespace jobfit::server
