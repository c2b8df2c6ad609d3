#include <arpa/inet.h>
#include <unistd.h>

#include "base/host.hpp"
#include "commands/all_commands.hpp"
#include "commands/store_options.hpp"
#include "net/tls.hpp"
#include "render/bundle.hpp"
#include "render/terminal.hpp"
#include "server/dashboard.hpp"
#include "store/layout.hpp"

namespace jobfit {
namespace {

constexpr int kDefaultPort = 8470;
constexpr int kMaxPort = 65535;
constexpr std::string_view kLoopback = "127.0.0.1";

struct ServeOptions {
  std::optional<int> port;
  StoreOption store;
};

bool is_loopback_address(const std::string& address) {
  in_addr parsed{};
  return address == "::1" || address == "localhost" ||
         (inet_pton(AF_INET, address.c_str(), &parsed) == 1 && address.starts_with("127."));
}

Result<std::optional<TlsAcceptor>> load_tls(const std::string& address, const Config& config) {
  const auto certificate_file = config.get<std::string>("serve.certificate_file");
  const auto key_file = config.get<std::string>("serve.key_file");
  if (certificate_file)
    return TlsAcceptor::create(*certificate_file, key_file.value_or(*certificate_file));
  if (key_file) return make_error("serve.key_file needs serve.certificate_file");
  if (is_loopback_address(address)) return std::nullopt;
  return make_error(
      "serve.address {} is not a loopback address, so the proxy's secret needs TLS: set "
      "serve.certificate_file and serve.key_file",
      address);
}

void print_server_url(const server::AccessControl& access, bool has_tls, const std::string& address,
                      int port) {
  const std::string host = address.contains(':') ? fmt("[{}]", address) : address;
  const std::string token = access.is_behind_proxy ? "" : "?token=" + access.secret;
  get_stdout().print_line(fmt("{}://{}:{}/{}", has_tls ? "https" : "http", host, port, token));
  std::ignore = flush_output();
  print_message(access.is_behind_proxy
                    ? "accepting only requests that carry the proxy secret"
                    : fmt("from another computer, first run: ssh -N -L {0}:{1}:{0} {2}@{3}", port,
                          host, get_user_name(getuid()), get_host_name()));
}

Result<int> run_serve(const ServeOptions& options, const Path& store, const Config& config) {
  const auto access = server::AccessControl::load(config);
  if (!access) return propagate_error(access);
  const auto address = config.get<std::string>("serve.address").value_or(std::string(kLoopback));
  if (address != kLoopback && !access->is_behind_proxy)
    return make_error("serve.address needs serve.proxy_secret_file: without a proxy, use ssh -L");
  const auto tls = load_tls(address, config);
  if (!tls) return propagate_error(tls);
  if (const auto checked = StoreLayout{store}.check_format(); !checked)
    return propagate_error(checked);

  server::Dashboard dashboard(store, config, *access);
  return server::serve_http(
             {.address = address,
              .port = options.port.value_or(kDefaultPort),
              .allow_any_port = !options.port && !access->is_behind_proxy,
              .tls = *tls ? &**tls : nullptr,
              .content_security_policy = get_content_security_policy(),
              .on_ready =
                  [&](int port) { print_server_url(*access, tls->has_value(), address, port); },
              .handle_request = std::bind_front(&server::Dashboard::handle_request, &dashboard)})
      .transform([] { return kExitSuccess; });
}

}  // namespace

Command make_serve_command() {
  const auto options = std::make_shared<ServeOptions>();
  return {
      .name = "serve",
      .summary = "Show the store in a web browser",
      .examples = "  jobfit serve\n  jobfit serve --port 9000 --store /site/jobfit",
      .options = {{"--port", "N", "Listen on this port; 0 takes any that is free", &options->port},
                  options->store.make_option()},
      .action = [options]() -> Result<int> {
        if (options->port && (options->port < 0 || options->port > kMaxPort))
          return report_usage_error({fmt("--port takes a number from 0 to {}", kMaxPort)});
        return options->store.open(std::bind_front(run_serve, std::cref(*options)));
      }};
}

}  // namespace jobfit
