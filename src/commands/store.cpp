#include "base/text.hpp"
#include "commands/all_commands.hpp"
#include "commands/store_options.hpp"
#include "render/terminal.hpp"
#include "services/maintenance/store_maintenance.hpp"

namespace jobfit {
namespace {

struct StoreOptions {
  StoreOption store;
  std::optional<std::string> owner;
  std::optional<std::string> before;
  bool future = false;
  std::string user;
};

int print_removed_count(std::int64_t job_count) {
  get_stdout().print_line(fmt("Removed {}", format_count(job_count, "job")));
  return kExitSuccess;
}

int print_next_steps(const Path& store) {
  const std::string directory = sanitize_text(absolute(store).native());
  get_stdout().print(fmt(R"(The store is shared. Name it in /etc/jobfit/config.toml:
  store = "{}"
Then put this in its owner's crontab:
  */10 * * * * jobfit ingest --quiet --since 30d
)",
                         directory));
  return kExitSuccess;
}

Command make_share_command(const std::shared_ptr<StoreOptions>& options) {
  return {.name = "share",
          .summary = "Make a store for a whole site, in which users see only their own jobs",
          .examples = "  sudo jobfit store share --store /shared/jobfit --owner jobfit",
          .options = {options->store.make_option(),
                      {"--owner", "ACCOUNT", "Who will run ingest, if not you", &options->owner}},
          .action = [options] {
            return options->store.open([&](const Path& store, const Config& config) {
              return set_up_shared_store(store, options->owner, config).transform([&] {
                return print_next_steps(store);
              });
            });
          }};
}

int print_check_result(const CheckResult& result) {
  for (const std::string& message : result.messages) print_message(message);
  get_stdout().print_line(
      fmt("Verified {}, and rebuilt the derived files", format_count(result.job_count, "job")));
  return result.has_errors ? kExitFailure : kExitSuccess;
}

Command make_check_command(const std::shared_ptr<StoreOptions>& options) {
  return {.name = "check",
          .summary = "Verify the store, recover damaged files and rebuild derived ones",
          .options = {options->store.make_option()},
          .action = [options] {
            return options->store.open([](const Path& store, const Config&) {
              return check_store(store).transform(print_check_result);
            });
          }};
}

Command make_prune_command(const std::shared_ptr<StoreOptions>& options) {
  return {
      .name = "prune",
      .summary = "Remove the jobs that ended before some time",
      .options = {options->store.make_option(),
                  {"--before", "TIME", "Such as 400d or 2025-01-01", &options->before},
                  {"--future", "", "Remove the jobs dated more than a day ahead instead",
                   &options->future}},
      .action = [options]() -> Result<int> {
        if (options->future == options->before.has_value())
          return report_usage_error({"either --before or --future is required"});
        if (options->future) {
          return options->store.open([](const Path& store, const Config&) {
            return prune_future_jobs(store).transform(print_removed_count);
          });
        }
        const auto before = parse_time_option("--before", options->before);
        if (!before) return report_usage_error(before.error());
        if (**before > now())
          return report_usage_error({"--before is in the future, so all jobs would be removed"});
        return options->store.open([&](const Path& store, const Config& config) {
          return prune_store(store, **before, config).transform(print_removed_count);
        });
      }};
}

Command make_erase_command(const std::shared_ptr<StoreOptions>& options) {
  return {.name = "erase",
          .summary = "Remove all that the store holds of one user",
          .options = {{"USER", "USER", "The login, as reports show it", &options->user, {}, true},
                      options->store.make_option()},
          .action = [options] {
            return options->store.open([&](const Path& store, const Config&) {
              return erase_user(store, options->user).transform(print_removed_count);
            });
          }};
}

}  // namespace

Command make_store_command() {
  const auto options = std::make_shared<StoreOptions>();
  return {.name = "store",
          .summary = "Share the store with a site, check it, or remove jobs from it",
          .subcommands = {make_share_command(options), make_check_command(options),
                          make_prune_command(options), make_erase_command(options)}};
}

}  // namespace jobfit
