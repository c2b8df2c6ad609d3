#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/result.hpp"
#include "base/time.hpp"

namespace jobfit {

struct HttpSettings {
  std::vector<std::string> headers;  // "Name: value"
  std::string user;
  std::optional<std::string> password;
  std::optional<std::string> ca_file;  // Defaults to the system's CA bundle.
};

struct HttpResponse {
  long status = 0;
  std::string body;
  Seconds retry_after{};
};

// Reuses its connection, verifies certificates, and does not follow redirects.
class HttpClient {
 public:
  static Result<HttpClient> create(const HttpSettings& settings);

  // Sends a POST if `body` is set, otherwise a GET. A transient error has the code
  // `resource_unavailable_try_again`.
  Result<HttpResponse> send_request(const std::string& url,
                                    const std::optional<std::string>& body) const;
  // Ignores the response and any error.
  void send_delete(const std::string& url) const;

 private:
  std::shared_ptr<void> headers_;
  std::shared_ptr<void> handle_;
};

}  // namespace jobfit
