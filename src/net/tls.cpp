#include "net/tls.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>

#include "base/shared_library.hpp"

namespace jobfit {
namespace {

constexpr size_t kMaxTransferSize = size_t{1} << 20;

struct OpenSslApi {
  SharedLibrary library{"libssl.so.3"};

// NOLINTBEGIN(bugprone-macro-parentheses): `name` is the name of a member.
#define JOBFIT_OPENSSL(name, symbol) \
  std::add_pointer_t<decltype(symbol)> name = library.find_symbol<decltype(symbol)>(#symbol)
  JOBFIT_OPENSSL(get_server_method, TLS_server_method);
  JOBFIT_OPENSSL(create_context, SSL_CTX_new);
  JOBFIT_OPENSSL(free_context, SSL_CTX_free);
  JOBFIT_OPENSSL(control_context, SSL_CTX_ctrl);
  JOBFIT_OPENSSL(load_certificates, SSL_CTX_use_certificate_chain_file);
  JOBFIT_OPENSSL(load_key, SSL_CTX_use_PrivateKey_file);
  JOBFIT_OPENSSL(check_key, SSL_CTX_check_private_key);
  JOBFIT_OPENSSL(create_connection, SSL_new);
  JOBFIT_OPENSSL(free_connection, SSL_free);
  JOBFIT_OPENSSL(set_socket, SSL_set_fd);
  JOBFIT_OPENSSL(accept, SSL_accept);
  JOBFIT_OPENSSL(read, SSL_read);
  JOBFIT_OPENSSL(write, SSL_write);
  JOBFIT_OPENSSL(shutdown, SSL_shutdown);
  JOBFIT_OPENSSL(pop_error, ERR_get_error);
  JOBFIT_OPENSSL(format_error, ERR_error_string_n);
#undef JOBFIT_OPENSSL
  // NOLINTEND(bugprone-macro-parentheses)
};

const OpenSslApi& get_api() {
  static const OpenSslApi kApi;
  return kApi;
}

std::string pop_error_message() {
  const unsigned long code = get_api().pop_error();
  if (ERR_SYSTEM_ERROR(code)) return std::generic_category().message(ERR_GET_REASON(code));
  std::array<char, 256> buffer{};
  get_api().format_error(code, buffer.data(), buffer.size());
  return buffer.data();
}

}  // namespace

int TlsConnection::read_bytes(std::span<char> buffer) {
  const size_t size = std::min(buffer.size(), kMaxTransferSize);
  return get_api().read(handle_.get(), buffer.data(), static_cast<int>(size));
}

int TlsConnection::write_bytes(std::string_view data) {
  const size_t size = std::min(data.size(), kMaxTransferSize);
  return get_api().write(handle_.get(), data.data(), static_cast<int>(size));
}

Result<TlsAcceptor> TlsAcceptor::create(const Path& certificate_file, const Path& key_file) {
  const OpenSslApi& api = get_api();
  if (!api.library.status()) return propagate_error(api.library.status());
  TlsAcceptor acceptor;
  acceptor.context_ = {api.create_context(api.get_server_method()), api.free_context};
  SSL_CTX* context = acceptor.context_.get();
  if (context == nullptr) return make_error("cannot initialise TLS: {}", pop_error_message());
  api.control_context(context, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, nullptr);
  if (api.load_certificates(context, certificate_file.c_str()) != 1) {
    return make_error("cannot load the certificate {}: {}", certificate_file.native(),
                      pop_error_message());
  }
  if (api.load_key(context, key_file.c_str(), SSL_FILETYPE_PEM) != 1 || api.check_key(context) != 1)
    return make_error("cannot load the key {}: {}", key_file.native(), pop_error_message());
  return acceptor;
}

Result<TlsConnection> TlsAcceptor::accept_connection(int socket) const {
  const OpenSslApi& api = get_api();
  SSL* connection = api.create_connection(context_.get());
  if (connection == nullptr || api.set_socket(connection, socket) != 1 ||
      api.accept(connection) != 1) {
    api.free_connection(connection);
    return make_error("the TLS handshake failed: {}", pop_error_message());
  }
  return TlsConnection({connection, [](SSL* finished) {
                          get_api().shutdown(finished);
                          get_api().free_connection(finished);
                        }});
}

}  // namespace jobfit
