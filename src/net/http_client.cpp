#include "net/http_client.hpp"

#include "net/curl.hpp"

namespace jobfit {
namespace {

size_t append_to_body(char* data, size_t /*item_size*/, size_t size, void* body) {
  constexpr size_t kMaxBodySize = size_t{256} << 20;
  return static_cast<std::string*>(body)->append(data, size).size() <= kMaxBodySize ? size : 0;
}

}  // namespace

Result<HttpClient> HttpClient::create(const HttpSettings& settings) {
  if (!get_curl().library.status()) return propagate_error(get_curl().library.status());
  curl_slist* headers = nullptr;
  for (const std::string& header : settings.headers) {
    headers = get_curl().slist_append(headers, header.c_str());
  }
  HttpClient client;
  client.headers_ = std::shared_ptr<curl_slist>(headers, get_curl().slist_free_all);
  client.handle_ = std::shared_ptr<void>(get_curl().easy_init(), get_curl().easy_cleanup);
  if (!client.handle_) return make_error("cannot initialise libcurl");
  const auto set_option = std::bind_front(get_curl().easy_setopt, client.handle_.get());
  set_option(CURLOPT_PROTOCOLS_STR, "http,https");
  set_option(CURLOPT_HTTPHEADER, headers);
  set_option(CURLOPT_ACCEPT_ENCODING, "");
  set_option(CURLOPT_CAINFO,
             settings.ca_file ? settings.ca_file->c_str() : find_system_ca_bundle());
  set_option(CURLOPT_NOSIGNAL, 1L);
  set_option(CURLOPT_CONNECTTIMEOUT, 10L);
  set_option(CURLOPT_TIMEOUT, 120L);
  set_option(CURLOPT_WRITEFUNCTION, append_to_body);
  if (settings.password) {
    set_option(CURLOPT_USERNAME, settings.user.c_str());
    set_option(CURLOPT_PASSWORD, settings.password->c_str());
  }
  return client;
}

Result<HttpResponse> HttpClient::send_request(const std::string& url,
                                              const std::optional<std::string>& body) const {
  HttpResponse response;
  std::array<char, CURL_ERROR_SIZE> error_buffer{};
  const auto set_option = std::bind_front(get_curl().easy_setopt, handle_.get());
  set_option(CURLOPT_URL, url.c_str());
  set_option(CURLOPT_WRITEDATA, &response.body);
  set_option(CURLOPT_ERRORBUFFER, error_buffer.data());
  set_option(CURLOPT_HTTPGET, 1L);
  if (body) set_option(CURLOPT_POSTFIELDS, body->c_str());
  const CURLcode code = get_curl().easy_perform(handle_.get());
  set_option(CURLOPT_ERRORBUFFER, nullptr);
  if (code != CURLE_OK) {
    Error error{error_buffer.front() != '\0' ? error_buffer.data()
                                             : get_curl().easy_strerror(code)};
    constexpr std::array kTransientErrors{CURLE_COULDNT_CONNECT, CURLE_GOT_NOTHING,
                                          CURLE_SEND_ERROR, CURLE_RECV_ERROR, CURLE_PARTIAL_FILE};
    if (std::ranges::contains(kTransientErrors, code)) {
      error.code = std::make_error_code(std::errc::resource_unavailable_try_again);
    }
    return std::unexpected(error);
  }
  curl_off_t retry_seconds = 0;
  get_curl().easy_getinfo(handle_.get(), CURLINFO_RESPONSE_CODE, &response.status);
  get_curl().easy_getinfo(handle_.get(), CURLINFO_RETRY_AFTER, &retry_seconds);
  response.retry_after = Seconds(retry_seconds);
  return response;
}

void HttpClient::send_delete(const std::string& url) const {
  get_curl().easy_setopt(handle_.get(), CURLOPT_CUSTOMREQUEST, "DELETE");
  std::ignore = send_request(url, std::nullopt);
  get_curl().easy_setopt(handle_.get(), CURLOPT_CUSTOMREQUEST, nullptr);
}

}  // namespace jobfit
