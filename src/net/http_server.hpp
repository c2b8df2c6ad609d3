#pragma once

// HTTP requests and responses as value types. Only http_server.cpp includes cpp-httplib.

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "base/result.hpp"

namespace jobfit {
class TlsAcceptor;
}  // namespace jobfit

namespace jobfit::server {

using Parameters = std::map<std::string, std::string, std::less<>>;

struct Request {
  std::string method;
  std::string path;
  Parameters parameters;
  std::multimap<std::string, std::string> headers;  // Their names are in lower case.

  // Empty if the header is absent, or was sent twice.
  std::string get_header(const std::string& name) const {
    return headers.count(name) == 1 ? headers.find(name)->second : "";
  }
};

enum class Status {
  ok = 200,
  bad_request = 400,
  unauthorized = 401,
  forbidden = 403,
  not_found = 404,
  method_not_allowed = 405,
  internal_error = 500,
  unavailable = 503,
};

struct Response {
  Status status = Status::ok;
  std::string body;
  std::string content_type = "text/plain";
};

struct ServerOptions {
  std::string address;
  int port = 0;                      // 0 selects a free port.
  bool allow_any_port = false;       // Falls back to a free port if `port` is in use.
  const TlsAcceptor* tls = nullptr;  // If set, the server speaks only HTTPS.
  std::string_view content_security_policy;
  std::function<void(int port)> on_ready;
  std::function<Response(const Request&)> handle_request;  // Called from many threads.
};

// Returns only on an error.
Result<> serve_http(const ServerOptions& options);

}  // namespace jobfit::server
