#include "net/http_server.hpp"

#include <string>

// cpp-httplib percent-decodes headers, which would turn the login "%72oot" into "root". Name lookup
// in its header parser finds this function instead of the library's.
namespace httplib::detail {
inline std::string decode_path_component(const std::string& text) { return text; }
}  // namespace httplib::detail

#define CPPHTTPLIB_LISTEN_BACKLOG 512
#include <httplib.h>

#include "base/text.hpp"
#include "net/tls.hpp"

namespace jobfit::server {
namespace {

// Each keep-alive connection occupies a thread.
constexpr size_t kIdleThreads = 64;
constexpr size_t kMaxThreads = 512;
constexpr size_t kMaxQueuedConnections = 1024;
constexpr size_t kMaxBodySize = 1024;  // No route accepts a body.

// httplib sets the socket's timeouts, so every operation may block.
class TlsStream : public httplib::Stream {
 public:
  TlsStream(TlsConnection connection, int socket)
      : connection_(std::move(connection)), socket_(socket) {}

  bool is_readable() const override { return true; }
  bool wait_readable() const override { return true; }
  bool wait_writable() const override { return true; }
  ssize_t read(char* buffer, size_t size) override {
    return connection_.read_bytes({buffer, size});
  }
  ssize_t write(const char* data, size_t size) override {
    const int count = connection_.write_bytes({data, size});
    return count == 0 && size > 0 ? -1 : count;
  }
  void get_remote_ip_and_port(std::string& address, int& port) const override {
    httplib::detail::get_remote_ip_and_port(socket_, address, port);
  }
  void get_local_ip_and_port(std::string& address, int& port) const override {
    httplib::detail::get_local_ip_and_port(socket_, address, port);
  }
  int socket() const override { return socket_; }
  time_t duration() const override { return 0; }

 private:
  TlsConnection connection_;
  int socket_;
};

// httplib's SSLServer would link OpenSSL into every command.
class TlsServer : public httplib::Server {
 public:
  explicit TlsServer(const TlsAcceptor& acceptor) : acceptor_(acceptor) {}

 private:
  bool process_and_close_socket(int socket) override {
    const Fd socket_owner(socket);
    auto connection = acceptor_.accept_connection(socket);
    if (!connection) return false;
    TlsStream stream(std::move(*connection), socket);
    return httplib::detail::process_server_socket_core(
        svr_sock_, socket, keep_alive_max_count_, keep_alive_timeout_sec_,
        [&](bool is_last_request, bool& is_closed) {
          return process_request(stream, "", 0, "", 0, is_last_request, is_closed, nullptr);
        });
  }

  const TlsAcceptor& acceptor_;
};

Request convert_request(const httplib::Request& source) {
  Request request{source.method, source.path, {source.params.begin(), source.params.end()}};
  for (const auto& [name, value] : source.headers) request.headers.emplace(to_lower(name), value);
  return request;
}

void configure_server(httplib::Server& server, std::string_view content_security_policy) {
  server.new_task_queue = [] {
    return new httplib::ThreadPool(kIdleThreads, kMaxThreads, kMaxQueuedConnections);
  };
  // The library's default, SO_REUSEPORT, would silently let two servers share a port.
  server.set_socket_options(
      [](int socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });
  server.set_tcp_nodelay(true);
  server.set_payload_max_length(kMaxBodySize);
  server.set_default_headers(
      {{"Content-Security-Policy", fmt("{}; frame-ancestors 'none'", content_security_policy)},
       {"Cross-Origin-Resource-Policy", "same-origin"},
       {"X-Content-Type-Options", "nosniff"},
       {"Referrer-Policy", "no-referrer"},
       {"Cache-Control", "no-store"}});
}

}  // namespace

Result<> serve_http(const ServerOptions& options) {
  const std::unique_ptr<httplib::Server> instance = options.tls != nullptr
                                                        ? std::make_unique<TlsServer>(*options.tls)
                                                        : std::make_unique<httplib::Server>();
  httplib::Server& server = *instance;
  configure_server(server, options.content_security_policy);
  server.set_pre_routing_handler([&](const httplib::Request& request,
                                     httplib::Response& raw_response) {
    Response response = options.handle_request(convert_request(request));
    raw_response.status = std::to_underlying(response.status);
    raw_response.set_content(std::move(response.body), response.content_type + "; charset=utf-8");
    return httplib::Server::HandlerResponse::Handled;
  });

  int port = options.port;
  if (port == 0 || !server.bind_to_port(options.address, port)) {
    const bool use_any_port = port == 0 || options.allow_any_port;
    if (use_any_port) server.stop();  // Resets the failed bind.
    port = use_any_port ? server.bind_to_any_port(options.address) : -1;
  }
  if (port < 0)
    return make_errno_error("cannot listen on port {} of {}", options.port, options.address);
  options.on_ready(port);
  server.listen_after_bind();
  return make_errno_error("cannot accept connections");
}

}  // namespace jobfit::server
