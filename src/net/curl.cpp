#include "net/curl.hpp"

#include <unistd.h>

namespace jobfit {

const CurlApi& get_curl() {
  static const CurlApi kCurl;
  return kCurl;
}

const char* find_system_ca_bundle() {
  constexpr std::array kBundles{"/etc/ssl/certs/ca-certificates.crt",
                                "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"};
  const auto* found =
      std::ranges::find_if(kBundles, [](auto path) { return access(path, R_OK) == 0; });
  return found == kBundles.end() ? kBundles.front() : *found;
}

}  // namespace jobfit
