#include "base/parallel_map.hpp"
#include "base/text.hpp"
#include "commands/all_commands.hpp"
#include "commands/store_options.hpp"
#include "render/digest_text.hpp"
#include "render/terminal.hpp"
#include "services/digest/opt_out.hpp"
#include "services/ingest/ingest.hpp"
#include "services/mail_log.hpp"

namespace jobfit {
namespace {

constexpr double kDefaultQuietDays = 13;  // A weekly cron job then mails every other week.
constexpr size_t kMailBatchSize = 32;

struct DigestOptions {
  std::optional<std::string> since = "7d";
  bool send = false;
  bool print_template = false;
  bool opt_out = false;
  bool opt_in = false;
  StoreOption store;
};

std::string format_recipient(const Digest& digest) {
  return fmt("{} {}", digest.kind(), sanitize_text(digest.login));
}

// Sends the digests of one run, or prints them if `mailer` is absent.
struct DigestSender {
  const Config& config;
  MailLog log;
  DigestTemplate mail_template;
  std::optional<Mailer> mailer;
  Timestamp current_time = floor<std::chrono::seconds>(now());
  int sent_count = 0;
  int failed_count = 0;

  bool has_recent_mail(const Digest& digest) const {
    const auto send_times = log.get_send_times(format_recipient(digest));
    const Seconds min_interval =
        std::chrono::days(1) * config.get<double>("mail.quiet_days").value_or(kDefaultQuietDays);
    return !send_times.empty() && current_time - send_times.back() < min_interval;
  }

  // Fails only on an error that would also affect the remaining mails.
  Result<> deliver_mail(const Digest& digest, Result<Mail> mail) {
    if (!mail) return propagate_error(mail);

    const auto address = get_mail_address(digest.login, config);
    mail->to = address.value_or(fmt("{} (no address)", sanitize_text(digest.login)));
    if (!mailer) {
      if (address)
        ++sent_count;
      else
        print_message(address.error().message);
      get_stdout().print_line(fmt("To: {}\nSubject: {}\n\n{}\n{}", mail->to, mail->subject,
                                  mail->body, std::string(kTerminalWidth, '-')));
      return {};
    }
    const Result<> sent = address ? mailer->send(*mail) : propagate_error(address);
    if (!sent && address && sent.error().code != std::errc::permission_denied) return sent;
    if (!sent) print_message(sent.error().message);
    ++(sent ? sent_count : failed_count);
    if (!sent) return {};
    return log.add_entry(format_recipient(digest), current_time,
                         make_digest_rows(digest, current_time));
  }

  // The mails that were sent before an error are recorded too.
  Result<> deliver_digests(std::span<const Digest> digests) {
    std::vector<size_t> previous_mail_counts;  // `log` changes while the mails are rendered.
    for (const Digest& digest : digests)
      previous_mail_counts.push_back(log.get_send_times(format_recipient(digest)).size());
    const auto render = [&](size_t index, size_t /*worker_index*/) {
      return mail_template.render_mail(digests[index], previous_mail_counts[index], config);
    };
    Result<> result;
    map_in_parallel(digests.size(), kMailBatchSize, render, [&](size_t index, Result<Mail> mail) {
      if (result) result = deliver_mail(digests[index], std::move(mail));
    });
    const Result<> written = log.is_writable() ? log.write_tables() : Result<>();
    return result ? written : result;
  }
};

Result<DigestTemplate> load_template(const Config& config) {
  const auto path = config.get<std::string>("mail.template");
  return path ? read_file(*path, kMiB).and_then(DigestTemplate::parse)
              : DigestTemplate::parse(get_default_digest_template());
}

Result<int> run_digest(const DigestOptions& options, Timestamp since, const Path& store,
                       const Config& config) {
  const auto mail_template = load_template(config);
  if (!mail_template) return propagate_error(mail_template);
  std::optional<Mailer> mailer;
  if (options.send) {
    auto created = Mailer::create(config);
    if (!created) return propagate_error(created);
    mailer = std::move(*created);
  }
  ingest_pending_records(store, config);
  const auto engine = open_engine(store, config);
  auto digests =
      engine.and_then([&](const auto& opened) { return find_due_digests(*opened, since, config); });
  if (!digests) return propagate_error(digests);
  const bool will_send = options.send && !digests->empty();
  auto log = MailLog::open(store, will_send ? MailLog::OpenMode::write : MailLog::OpenMode::read);
  if (!log) return propagate_error(log);

  DigestSender sender{config, std::move(*log), *mail_template, std::move(mailer)};
  const OptOutList opt_outs(store, config);
  const size_t skipped_count = std::erase_if(*digests, [&](const Digest& digest) {
    return sender.has_recent_mail(digest) || opt_outs.contains(digest.login);
  });
  const auto delivered = load_digest_advice(*digests, **engine, store, config).and_then([&] {
    return sender.deliver_digests(*digests);
  });
  if (!delivered) return propagate_error(delivered);
  print_message(fmt("{} {}; {} left out for an opt-out or a recent mail",
                    options.send ? "sent" : "a preview: --send would send",
                    format_count(sender.sent_count, "mail"), skipped_count));
  return sender.failed_count == 0 ? kExitSuccess : kExitFailure;
}

Result<int> update_opt_out(bool is_opted_out, const Path& store, const Config& /*config*/) {
  return set_opted_out(store, is_opted_out).transform([&] {
    print_message(
        fmt("you will {}get digests from {}", is_opted_out ? "not " : "", store.native()));
    return kExitSuccess;
  });
}

Result<int> dispatch_digest(const DigestOptions& options) {
  if (options.send + options.print_template + options.opt_out + options.opt_in > 1)
    return report_usage_error({"give only one of --send, --template, --opt-out and --opt-in"});
  if (options.print_template) {
    get_stdout().print(get_default_digest_template());
    return kExitSuccess;
  }
  if (options.opt_out || options.opt_in)
    return options.store.open(std::bind_front(update_opt_out, options.opt_out));
  const auto since = parse_time_option("--since", options.since);
  if (!since) return report_usage_error(since.error());
  return options.store.open_existing(std::bind_front(run_digest, std::cref(options), **since));
}

}  // namespace

Command make_digest_command() {
  const auto options = std::make_shared<DigestOptions>();
  return {.name = "digest",
          .summary = "Mail advice to users whose jobs waste memory or are often killed",
          .examples =
              "  jobfit digest              print the mails, and send none\n"
              "  jobfit digest --send       from cron, once a week\n"
              "  jobfit digest --opt-out",
          .options = {{"--since", "TIME", "Jobs that ended from this time on; 7d by default",
                       &options->since},
                      {"--send", "", "Send the mails", &options->send},
                      {"--template", "", "Print the built-in template, to edit",
                       &options->print_template},
                      {"--opt-out", "", "Send me no more", &options->opt_out},
                      {"--opt-in", "", "Undo --opt-out", &options->opt_in},
                      options->store.make_option()},
          .action = [options] { return dispatch_digest(*options); }};
}

}  // namespace jobfit
