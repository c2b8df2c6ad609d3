#pragma once

#include <memory>

#include "net/mail.hpp"
#include "services/digest/digest.hpp"

namespace jobfit {

// The built-in template, which docs/mail.md describes.
std::string_view get_default_digest_template();

// A template that is parsed once for all the mails of a run.
class DigestTemplate {
 public:
  // The first line of `text` must be "Subject: ...".
  static Result<DigestTemplate> parse(std::string_view text);

  // The recipient is left empty. Thread-safe.
  Result<Mail> render_mail(const Digest& digest, size_t previous_mail_count,
                           const Config& config) const;

 private:
  struct Parsed;
  std::shared_ptr<Parsed> parsed_;
};

}  // namespace jobfit
