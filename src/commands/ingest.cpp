#include "services/ingest/ingest.hpp"

#include "base/json.hpp"
#include "base/text.hpp"
#include "commands/all_commands.hpp"
#include "commands/store_options.hpp"
#include "render/progress_line.hpp"
#include "render/terminal.hpp"
#include "services/hook/table_registration.hpp"

namespace jobfit {
namespace {

struct IngestOptions {
  IngestRequest request;
  StoreOption store;
  std::optional<std::string> since;
  bool json = false;
  bool quiet = false;
};

std::string format_integer(std::int64_t count) {
  return format_thousands(static_cast<double>(count));
}

std::string format_progress(const IngestProgress& progress) {
  using enum IngestProgress::Stage;
  if (progress.stage == opening) return "Opening the store";
  const bool is_reading = progress.stage == reading;
  const std::int64_t record_count = progress.record_count;
  if (is_reading) return fmt("Reading: {} records", format_integer(record_count));
  if (progress.stored_count >= record_count) return "Updating the store";
  return fmt("Storing {} records: {}%", format_integer(record_count),
             progress.stored_count * 100 / record_count);
}

std::int64_t count_skipped(const IngestResult& result) {
  return std::ranges::fold_left(result.skipped | std::views::values, 0L, std::plus());
}

void print_json(const IngestResult& result) {
  get_stdout().print(serialize_json({{"new", result.changes.added},
                                     {"updated", result.changes.updated},
                                     {"skipped", count_skipped(result)},
                                     {"skipped_because", result.skipped},
                                     {"expired", result.expired_count},
                                     {"problems", result.errors}}));
}

void print_counts(const IngestResult& result) {
  const Stream& out = get_stdout();
  out.print_line(fmt("{} new, {} updated, {} skipped", format_integer(result.changes.added),
                     format_integer(result.changes.updated),
                     format_integer(count_skipped(result))));
  for (const auto& [reason, count] : result.skipped)
    out.print_line(fmt("  {} {}", format_integer(count), reason));
  if (result.expired_count > 0) {
    out.print_line(
        fmt("Removed {} older than history.keep_days", format_count(result.expired_count, "job")));
  }
}

Result<int> run_ingest(IngestOptions& options, const Path& store, const Config& config) {
  IngestRequest& request = options.request;
  request.store = store;
  request.omit_repeated_warnings = options.quiet;
  request.should_wait = [&] {
    if (!options.quiet) print_message("waiting for another ingest to finish");
    return true;
  };
  std::optional<ProgressLine> progress_line;
  if (!options.quiet) progress_line.emplace([&] { return format_progress(*request.progress); });
  auto result = ingest_records(request, config);
  if (!result) return propagate_error(result);
  if (const auto updated = update_registered_hook_table(store, config); !updated)
    result->errors.push_back(updated.error().message);
  progress_line.reset();

  for (const std::string& warning : result->warnings) print_message(warning);
  for (const std::string& error : result->errors) print_message(error);
  if (options.json) {
    print_json(*result);
  } else if (!options.quiet) {
    print_counts(*result);
  }
  return result->errors.empty() ? kExitSuccess : kExitFailure;
}

}  // namespace

Command make_ingest_command() {
  const auto options = std::make_shared<IngestOptions>();
  return {.name = "ingest",
          .summary = "Add accounting logs, traces and measurements to the store",
          .examples =
              "  jobfit ingest lsb.acct*            from logs or directories, packed or not\n"
              "  jobfit ingest --since 2027-01-01   from the scheduler\n"
              "  jobfit ingest --quiet              in cron: go on from where that stopped",
          .options = {{"FILE", "FILE", "Files, directories, or - for standard input",
                       &options->request.files},
                      {"--since", "TIME", "Ask the scheduler for jobs since 12h, 7d or 2027-01-31",
                       &options->since},
                      {"--mine", "", "Ask it only for my own jobs",
                       &options->request.current_user_only},
                      options->store.make_option(),
                      {"-q,--quiet", "", "Print only what went wrong", &options->quiet},
                      {"--json", "", "Print the counts as JSON", &options->json}},
          .action = [options]() -> Result<int> {
            const auto since = parse_time_option("--since", options->since);
            if (!since) return report_usage_error(since.error());
            options->request.since = *since;
            return options->store.open(std::bind_front(run_ingest, std::ref(*options)));
          }};
}

}  // namespace jobfit
