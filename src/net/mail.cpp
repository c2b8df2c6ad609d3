#include "net/mail.hpp"

#include <cctype>
#include <ctime>
#include <functional>
#include <random>
#include <thread>

#include "base/text.hpp"
#include "base/time.hpp"
#include "net/curl.hpp"

namespace jobfit {
namespace {

constexpr long kConnectTimeoutSeconds = 60;
constexpr long kReplyTimeoutSeconds = 600;  // RFC 5321, section 4.5.3.2.6.
constexpr std::array kRetryDelays{Seconds(1), Seconds(4), Seconds(16)};

bool is_mail_address(std::string_view text) {
  const auto is_safe_char = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("@._+-'").contains(static_cast<char>(c));
  };
  return std::ranges::count(text, '@') == 1 && text.front() != '@' && text.back() != '@' &&
         std::ranges::all_of(text, is_safe_char);
}

std::string escape_byte(char c) { return fmt("={:02X}", static_cast<unsigned char>(c)); }

// RFC 2045.
std::string encode_quoted_printable(std::string_view text) {
  constexpr size_t kMaxLineLength = 75;
  std::string encoded;
  while (!text.empty()) {
    std::string_view line = consume_until(text, '\n');
    line = line.substr(0, line.find_last_not_of(" \t\r") + 1);
    size_t length = 0;
    for (const char c : line) {
      const std::string part =
          c >= ' ' && c <= '~' && c != '=' ? std::string(1, c) : escape_byte(c);
      length += part.size();
      if (length > kMaxLineLength) {
        encoded += "=\r\n";
        length = part.size();
      }
      encoded += part;
    }
    encoded += "\r\n";
  }
  return encoded;
}

// RFC 2047. Splits `text` into several encoded words, because each is limited to 75 bytes.
std::string encode_header(std::string_view text) {
  const auto is_safe_char = [](char c) { return c >= ' ' && c <= '~' && c != '?'; };
  if (std::ranges::all_of(text, is_safe_char)) return std::string(text);
  std::string encoded = "=?utf-8?Q?";
  for (size_t word_length = 0; const char c : text) {
    if (++word_length > 16 && (c & 0xC0) != 0x80) {
      encoded += "?=\r\n =?utf-8?Q?";
      word_length = 1;
    }
    encoded += escape_byte(c);
  }
  return encoded + "?=";
}

std::string format_message(const Mail& mail, const std::string& from) {
  const std::time_t time = std::time(nullptr);
  std::array<char, 40> date{};
  std::strftime(date.data(), date.size(), "%a, %d %b %Y %T +0000", std::gmtime(&time));
  return fmt(
      "From: jobfit <{}>\r\nTo: {}\r\nSubject: {}\r\nDate: {}\r\nMessage-ID: <{}.{:x}{}>\r\n"
      "Auto-Submitted: auto-generated\r\nMIME-Version: 1.0\r\n"
      "Content-Type: text/plain; charset=utf-8\r\n"
      "Content-Transfer-Encoding: quoted-printable\r\n\r\n{}",
      from, mail.to, encode_header(mail.subject), std::string_view(date.data()), time,
      std::random_device()(), from.substr(from.find('@')), encode_quoted_printable(mail.body));
}

size_t read_message_chunk(char* buffer, size_t /*item_size*/, size_t size, void* rest) {
  auto& text = *static_cast<std::string_view*>(rest);
  const size_t count = text.copy(buffer, size);
  text.remove_prefix(count);
  return count;
}

}  // namespace

Result<std::string> get_mail_address(const std::string& login, const Config& config) {
  std::optional<std::string> address =
      config.get<std::string>("mail.domain").transform([&](const std::string& domain) {
        return fmt("{}@{}", login, domain.substr(domain.starts_with('@') ? 1 : 0));
      });
  for (const std::string& entry : config.get_list("mail.addresses")) {
    if (std::string_view rest = entry; trim(consume_until(rest, '=')) == login)
      address = trim(rest);
  }
  if (!address) return make_error("{} has no address: set mail.domain or mail.addresses", login);
  if (!is_mail_address(*address)) return make_error("{} is not a mail address", *address);
  return *address;
}

Result<Mailer> Mailer::create(const Config& config) {
  const auto url = config.get<std::string>("mail.smtp_url");
  if (!url) return make_error("--send needs mail.smtp_url, such as \"smtp://localhost\"");
  Mailer mailer;
  mailer.from_ = config.get<std::string>("mail.from").value_or("");
  if (!is_mail_address(mailer.from_))
    return make_error("--send needs mail.from to be a plain mail address");
  if (!get_curl().library.status()) return propagate_error(get_curl().library.status());
  mailer.handle_ = std::shared_ptr<void>(get_curl().easy_init(), get_curl().easy_cleanup);
  if (!mailer.handle_) return make_error("cannot initialise libcurl");

  const auto set_option = std::bind_front(get_curl().easy_setopt, mailer.handle_.get());
  set_option(CURLOPT_URL, url->c_str());
  set_option(CURLOPT_PROTOCOLS_STR, "smtp,smtps");
  set_option(CURLOPT_DEFAULT_PROTOCOL, "smtp");
  set_option(CURLOPT_PROXY, "");
  set_option(CURLOPT_CAINFO, find_system_ca_bundle());
  set_option(CURLOPT_CONNECTTIMEOUT, kConnectTimeoutSeconds);
  set_option(CURLOPT_SERVER_RESPONSE_TIMEOUT, kReplyTimeoutSeconds);
  set_option(CURLOPT_TIMEOUT, 2 * kReplyTimeoutSeconds);
  set_option(CURLOPT_MAIL_FROM, mailer.from_.c_str());
  set_option(CURLOPT_UPLOAD, 1L);
  set_option(CURLOPT_READFUNCTION, read_message_chunk);
  if (const auto file = config.get<std::string>("mail.password_file")) {
    const auto password = read_file(*file, kKiB);
    if (!password) return propagate_error(password);
    set_option(CURLOPT_USERNAME,
               config.get<std::string>("mail.smtp_user").value_or(mailer.from_).c_str());
    set_option(CURLOPT_PASSWORD, std::string(trim(*password)).c_str());
    set_option(CURLOPT_USE_SSL, CURLUSESSL_ALL);
  } else if (!to_lower(*url).starts_with("smtps:")) {
    // Opportunistic TLS (RFC 7435) replaces plain text, so a self-signed certificate is accepted.
    mailer.is_tls_optional_ = true;
    set_option(CURLOPT_USE_SSL, CURLUSESSL_TRY);
    set_option(CURLOPT_SSL_VERIFYPEER, 0L);
    set_option(CURLOPT_SSL_VERIFYHOST, 0L);
  }
  return mailer;
}

struct Mailer::Attempt {
  CURLcode code{};
  long reply_code = 0;
  bool is_uploaded = false;
  std::string error_message;

  bool is_rejected() const { return reply_code >= 400; }
  // The server may have accepted the message, so sending it again may duplicate it.
  bool is_unacknowledged() const { return is_uploaded && !is_rejected(); }
  bool is_transient() const {
    const bool is_disconnected = code == CURLE_RECV_ERROR || code == CURLE_SEND_ERROR;
    return is_rejected() ? reply_code < 500 : is_disconnected && !is_uploaded;
  }
};

Mailer::Attempt Mailer::transfer_message(const std::string& recipient,
                                         std::string_view message) const {
  const std::shared_ptr<curl_slist> to(get_curl().slist_append(nullptr, recipient.c_str()),
                                       get_curl().slist_free_all);
  std::array<char, CURL_ERROR_SIZE> error_buffer{};
  const auto set_option = std::bind_front(get_curl().easy_setopt, handle_.get());
  set_option(CURLOPT_MAIL_RCPT, to.get());
  set_option(CURLOPT_READDATA, &message);
  set_option(CURLOPT_ERRORBUFFER, error_buffer.data());
  Attempt attempt{get_curl().easy_perform(handle_.get())};
  set_option(CURLOPT_ERRORBUFFER, nullptr);
  get_curl().easy_getinfo(handle_.get(), CURLINFO_RESPONSE_CODE, &attempt.reply_code);
  attempt.is_uploaded = message.empty();
  attempt.error_message =
      error_buffer.front() != '\0' ? error_buffer.data() : get_curl().easy_strerror(attempt.code);
  return attempt;
}

Result<> Mailer::send(const Mail& mail) const {
  const std::string message = format_message(mail, from_);
  Attempt attempt = transfer_message(mail.to, message);
  if (attempt.code == CURLE_SSL_CONNECT_ERROR && is_tls_optional_) {
    get_curl().easy_setopt(handle_.get(), CURLOPT_USE_SSL, CURLUSESSL_NONE);
    attempt = transfer_message(mail.to, message);
  }
  for (const Seconds delay : kRetryDelays) {
    if (attempt.code == CURLE_OK || !attempt.is_transient()) break;
    std::this_thread::sleep_for(delay);
    attempt = transfer_message(mail.to, message);
  }
  if (attempt.code == CURLE_OK) return {};
  auto result = make_error(
      "{} to {}: {}",
      attempt.is_unacknowledged() ? "the server did not acknowledge the mail" : "cannot send",
      mail.to, attempt.error_message);
  // 421 closes the service for every mail.
  const bool affects_only_this_mail =
      attempt.is_uploaded || (attempt.code == CURLE_SEND_ERROR && attempt.is_rejected());
  if (affects_only_this_mail && attempt.reply_code != 421)
    result.error().code = std::make_error_code(std::errc::permission_denied);
  return result;
}

}  // namespace jobfit
