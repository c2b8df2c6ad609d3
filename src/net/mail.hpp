#pragma once

#include "base/config.hpp"

namespace jobfit {

struct Mail {
  std::string to;
  std::string subject;
  std::string body;
};

// The entry of `login` in mail.addresses, or else login@mail.domain. Validated for use in a header.
Result<std::string> get_mail_address(const std::string& login, const Config& config);

// Sends plain text through the server of mail.smtp_url, over one connection.
class Mailer {
 public:
  static Result<Mailer> create(const Config& config);

  // Retries after a transient reply. If the failure concerns only this `mail`, the error has the
  // code `permission_denied`.
  Result<> send(const Mail& mail) const;

 private:
  struct Attempt;
  Attempt transfer_message(const std::string& recipient, std::string_view message) const;

  bool is_tls_optional_ = false;
  std::string from_;
  std::shared_ptr<void> handle_;
};

}  // namespace jobfit
