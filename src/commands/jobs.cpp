#include "analysis/usage/job_selection.hpp"
#include "base/local_time.hpp"
#include "base/text.hpp"
#include "commands/all_commands.hpp"
#include "commands/format_flags.hpp"
#include "commands/store_options.hpp"
#include "render/job_summary.hpp"
#include "render/job_table.hpp"
#include "services/jobs/group_collector.hpp"
#include "services/jobs/job_loader.hpp"
#include "store/spool/spool.hpp"

namespace jobfit {
namespace {

struct JobsOptions {
  JobSelector selector;
  JobFilter filter;
  std::string states;
  std::optional<std::string> since;
  std::string sort;
  std::optional<int> top;
  bool summary = false;
  FormatFlags format;
};

// Keeps the `max_count` highest-ranked jobs, buffering about twice that many at most.
class JobRanking {
 public:
  JobRanking(SortKey key, size_t max_count) : key_(key), max_count_(max_count) {}

  void add(LoadedAttempt&& attempt) {
    const auto rank = compute_sort_value(key_, attempt);
    entries_.emplace_back(rank, std::make_unique<LoadedAttempt>(std::move(attempt)));
    if (entries_.size() / 2 > max_count_) sort_and_truncate();
  }

  void print(JobTable& table) {
    sort_and_truncate();
    for (const auto& [rank, attempt] : entries_) table.add_row(*attempt);
  }

 private:
  using Entry = std::pair<std::optional<double>, std::unique_ptr<LoadedAttempt>>;

  void sort_and_truncate() {
    std::ranges::stable_sort(entries_, std::greater(), &Entry::first);
    entries_.resize(std::min(entries_.size(), max_count_));
  }

  SortKey key_;
  size_t max_count_;
  std::vector<Entry> entries_;
};

Result<> resolve_filter(JobsOptions& options) {
  for (const std::string_view name : split(options.states, ',')) {
    const auto state = parse_enum_name<State>(to_upper(trim(name)));
    if (!state) {
      return make_error("--state: '{}' is not one of {}", name,
                        to_lower(join(list_enum_names<State>(), ", ")));
    }
    options.filter.states.push_back(*state);
  }
  if (options.top < 1 && options.top) return make_error("--top takes a number above zero");
  if (options.summary && !options.sort.empty())
    return make_error("--sort orders jobs, so it cannot be combined with --summary");
  options.selector.user = options.filter.user;
  if (!options.since) return {};
  const auto since = parse_time_argument(*options.since, floor<std::chrono::seconds>(now()));
  if (!since) return make_error("--since: {}", since.error().message);
  options.selector.since = options.filter.since = *since;
  return {};
}

void print_empty_result_reason(const LoadResult& loaded, std::int64_t loaded_count) {
  if (loaded_count > 0) {
    print_message(fmt("the filter matches none of {}", format_count(loaded_count, "job")));
  } else if (!loaded.nodes.empty()) {
    print_message(
        fmt("the input lists {} and no jobs", format_count(std::ssize(loaded.nodes), "node")));
  } else if (!loaded.oom_kills.empty()) {
    print_message(fmt("the input is a kernel log with {}: `jobfit why` explains it",
                      format_count(std::ssize(loaded.oom_kills), "kill")));
  } else if (loaded.errors.empty()) {
    print_message("found no jobs: name output files or job ids, or look further back with --since");
  }
}

Result<int> run_jobs(const JobsOptions& options, const Config& config) {
  const Format format = options.format.get_format();
  const size_t max_count = options.top ? *options.top : SIZE_MAX;
  std::optional<JobTable> table;
  std::optional<JobRanking> ranking;
  if (!options.summary) table.emplace(format);
  if (const auto key = parse_enum_name<SortKey>(options.sort)) ranking.emplace(*key, max_count);
  GroupCollector groups;
  std::int64_t loaded_count = 0;
  size_t accepted_count = 0;
  const auto loaded = load_attempts(options.selector, config, [&](LoadedAttempt&& attempt) {
    ++loaded_count;
    if (!options.filter.accepts_job(attempt.job)) return;
    ++accepted_count;
    if (options.summary || format == Format::terminal) groups.add(attempt);
    if (table && ranking)
      ranking->add(std::move(attempt));
    else if (table && accepted_count <= max_count)
      table->add_row(attempt);
  });
  if (!loaded) return propagate_error(loaded);

  if (table && ranking) ranking->print(*table);
  if (table) table->finish();
  const Path store = locate_store(options.selector.store, config).value_or("/dev/null");
  RequestAdvisor advisor(store, config);
  if (options.summary)
    print_group_summary(groups.finish(store), advisor, format, max_count);
  else if (format == Format::terminal)
    print_histograms(groups.finish(store), advisor);
  for (const std::string& warning : loaded->warnings) print_message(warning);
  for (const std::string& error : loaded->errors) print_message(error);
  if (accepted_count == 0) print_empty_result_reason(*loaded, loaded_count);
  return loaded->errors.empty() ? kExitSuccess : kExitFailure;
}

}  // namespace

Command make_jobs_command() {
  const auto options = std::make_shared<JobsOptions>();
  return {
      .name = "jobs",
      .summary = "List what jobs requested and what they used",
      .examples =
          "  jobfit jobs                    my recent and running jobs\n"
          "  jobfit jobs stdout*            from output files, logs or directories\n"
          "  jobfit jobs 48213              a job, or all tasks of an array\n"
          "  jobfit jobs lsb.acct --sort waste --top 20",
      .options = {{"FILE", "FILE|JOB", "Files, directories, - for standard input, or job ids",
                   &options->selector.arguments},
                  {"--since", "TIME", "Only jobs since 12h, 7d or 2027-01-31", &options->since},
                  {"--state", "STATE,...", "Only jobs in these states", &options->states},
                  {"--user", "USER", "Only this user's jobs", &options->filter.user},
                  {"--name", "PATTERN", "Only jobs whose name matches, as in a shell",
                   &options->filter.name},
                  {"--job", "JOB", "Only this job or array", &options->filter.id},
                  {"--sort", "KEY", "The largest, least efficient or latest first", &options->sort,
                   list_enum_names<SortKey>()},
                  {"--top", "N", "Only the first N rows", &options->top},
                  {"--summary", "", "One row for each kind of job, with the request that fits",
                   &options->summary},
                  {"--store", "DIR", "Where records are kept", &options->selector.store},
                  options->format.make_json_option(),
                  options->format.make_csv_option()},
      .action = [options]() -> Result<int> {
        if (const auto valid = resolve_filter(*options); !valid)
          return report_usage_error(valid.error());
        return load_config_for_store(options->selector.store).and_then([&](const Config& config) {
          return run_jobs(*options, config);
        });
      }};
}

}  // namespace jobfit
