#pragma once

// Server-side TLS. OpenSSL is loaded on first use.

#include <memory>
#include <span>

#include "base/file.hpp"

struct ssl_ctx_st;
struct ssl_st;

namespace jobfit {

// One connection on a blocking socket, which the caller closes after destroying this object.
class TlsConnection {
 public:
  explicit TlsConnection(std::shared_ptr<ssl_st> handle) : handle_(std::move(handle)) {}

  // Both return the number of bytes transferred, or at most 0 on an error or at the end.
  int read_bytes(std::span<char> buffer);
  int write_bytes(std::string_view data);

 private:
  std::shared_ptr<ssl_st> handle_;
};

// Accepts TLS 1.2 and later. Thread-safe.
class TlsAcceptor {
 public:
  // Both files are PEM. `certificate_file` may also hold the intermediate certificates.
  static Result<TlsAcceptor> create(const Path& certificate_file, const Path& key_file);

  // Performs the handshake on `socket`.
  Result<TlsConnection> accept_connection(int socket) const;

 private:
  std::shared_ptr<ssl_ctx_st> context_;
};

}  // namespace jobfit
