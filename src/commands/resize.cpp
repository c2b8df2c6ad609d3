#include <unistd.h>

#include <thread>

#include "commands/all_commands.hpp"
#include "commands/policy_option.hpp"
#include "commands/store_options.hpp"
#include "model/job_id.hpp"
#include "render/terminal.hpp"
#include "schedulers/backend.hpp"
#include "services/node_sizes.hpp"
#include "services/resize/resizer.hpp"
#include "store/spool/change_log.hpp"

namespace jobfit {
namespace {

constexpr Seconds kFirstPollInterval{2};
constexpr int kMaxFailedPassCount = 20;
// Accounting may record a job's end a few seconds after the queue shows it.
constexpr int kMaxUnrecordedPassCount = 5;
constexpr int kMaxKeptMessageCount = 20;

struct ResizeOptions {
  std::vector<std::string> ids;
  std::string user;
  PolicyOption policy{""};
  std::optional<int> max_retry_count;
  std::optional<std::string> store;
  bool all_users = false;
  bool follow = false;
  bool dry_run = false;
  bool json = false;
};

Result<> check_usage(const ResizeOptions& options) {
  if (options.max_retry_count && options.max_retry_count < 0)
    return make_error("--retry takes a number, zero or more");
  if (options.all_users && !options.user.empty())
    return make_error("--all-users and --user exclude each other");
  for (const std::string& id : options.ids) {
    if (!is_job_id(id)) return make_error("'{}' is not a job id", id);
  }
  return {};
}

void print_sentences(const std::string& text) { get_stderr().print(wrap_text(text, "jobfit: ")); }

ResizeSettings make_settings(const ResizeOptions& options, Scheduler scheduler,
                             const Config& config) {
  const bool is_site = options.all_users || !options.user.empty();
  return {.queue = {scheduler, is_site ? options.user : get_user_name(geteuid())},
          .ids = options.ids,
          .is_site = is_site,
          .policy = parse_enum_name<predict::Policy>(options.policy.name),
          .max_retry_count = options.max_retry_count.value_or(get_configured_retry_count(config)),
          .is_dry_run = options.dry_run,
          .is_following = options.follow,
          .store = options.store,
          .on_change =
              [&options](const RequestChange& change, bool is_made) {
                get_stdout().print(options.json
                                       ? encode_change(change)
                                       : wrap_text(format_change_message(change, is_made)));
                std::ignore = flush_output();
              },
          .on_kept =
              [&options, count = 0](const std::string& id, const std::string& reason,
                                    bool is_blocked) mutable {
                if ((is_blocked || !options.follow) && count++ < kMaxKeptMessageCount)
                  print_sentences(fmt("Job {} is unchanged. {}", id, reason));
              },
          .on_message = print_sentences};
}

// Returns whether `summary` has no error.
bool report_errors(const PassSummary& summary, const ResizeOptions& options, bool is_first_pass) {
  for (const std::string& error : summary.errors) print_message(error);
  bool is_found = true;
  for (const std::string& id :
       is_first_pass ? std::span(options.ids) : std::span<const std::string>()) {
    if (summary.matched_ids.contains(id)) continue;
    is_found = false;
    print_message(options.all_users || !options.user.empty()
                      ? fmt("the queue has no job {} that the hooks' settings cover", id)
                      : fmt("you have no job {} in this cluster's queue", id));
  }
  return is_found && summary.errors.empty();
}

Result<int> run_passes(Resizer& resizer, const ResizeOptions& options) {
  const Seconds max_interval(
      std::clamp(resizer.config().get<double>("resize.poll_seconds").value_or(30), 0.01, 1e5));
  // A site's service outlasts an empty queue.
  const bool is_service = options.follow && options.all_users && options.ids.empty();
  bool is_successful = true;
  int failed_count = 0;
  int unrecorded_count = 0;
  Seconds interval = kFirstPollInterval;
  for (bool is_first_pass = true;; is_first_pass = false, interval *= 1.3) {
    const auto summary = resizer.run_pass();
    failed_count = summary ? 0 : failed_count + 1;
    if (!summary && (is_first_pass || failed_count == kMaxFailedPassCount))
      return propagate_error(summary);
    if (summary) {
      is_successful &= report_errors(*summary, options, is_first_pass);
      unrecorded_count = summary->has_unrecorded_end ? unrecorded_count + 1 : 0;
      const bool has_work =
          options.follow && (summary->active_count > 0 || summary->has_deferred_changes);
      if (!is_service && !has_work &&
          (unrecorded_count == 0 || unrecorded_count > kMaxUnrecordedPassCount)) {
        if (summary->has_deferred_changes)
          print_message("resize.requests_per_pass was reached; the next pass will continue");
        return is_successful ? kExitSuccess : kExitFailure;
      }
      if (summary->change_count > 0) interval = kFirstPollInterval;
    } else {
      print_message(summary.error().message);
    }
    std::this_thread::sleep_for(interval =
                                    is_service ? max_interval : std::min(interval, max_interval));
  }
}

Result<int> run_resize(const ResizeOptions& options, const Config& config) {
  if (const auto valid = check_usage(options); !valid) return report_usage_error(valid.error());
  const auto scheduler = detect_local_scheduler(config);
  if (!scheduler) return make_error("no scheduler's commands are on PATH");
  auto resizer = Resizer::create(make_settings(options, *scheduler, config), config);
  if (!resizer) return propagate_error(resizer);
  if (options.all_users && !options.dry_run &&
      HookPolicy::from_config(config).mode != HookMode::take_over)
    print_message("hook.mode is not take_over, so no waiting job is changed");
  return run_passes(*resizer, options);
}

}  // namespace

Command make_resize_command() {
  const auto options = std::make_shared<ResizeOptions>();
  return {
      .name = "resize",
      .summary = "Correct the requests of queued jobs from what similar jobs have used",
      .examples =
          "  jobfit resize --dry-run                  show what would change for my jobs\n"
          "  jobfit resize --follow --retry 2 48213   until this array ends, requeuing its kills\n"
          "  jobfit resize --all-users                for a site, under the hooks' settings",
      .options = {{"JOB", "JOB", "Jobs or arrays; by default, all of yours", &options->ids},
                  {"--follow", "", "Repeat until the jobs have ended", &options->follow},
                  {"--dry-run", "", "Show each change with its reason, and make none",
                   &options->dry_run},
                  {"--retry", "N", "Requeue each job in place after up to N memory kills",
                   &options->max_retry_count},
                  options->policy.make_option(),
                  {"--all-users", "", "Act for the site, on everyone's jobs", &options->all_users},
                  {"--user", "USER", "Act for the site, on this user's jobs", &options->user},
                  {"--store", "DIR", "Where records are kept", &options->store},
                  {"--json", "", "Print each change as a line of JSON", &options->json}},
      .action = [options] {
        return load_validated_config().and_then(
            [&](const Config& config) { return run_resize(*options, config); });
      }};
}

}  // namespace jobfit
