#include "analysis/lint/thread_counts.hpp"

namespace jobfit {
namespace {

constexpr std::string_view kCountTerms = "thread cpu core proc worker jobs";

// These have other meanings too, so they count only if their value is the job's core count.
constexpr std::string_view kShortCountOptions = "-t -T -j -p -P -n -c -@ -nt";

bool names_parallel_count(std::string_view name) {
  const std::string text = to_lower(name);
  return !text.contains("mem") && !text.contains("score") &&
         std::ranges::any_of(split_words(kCountTerms),
                             [&](std::string_view term) { return text.contains(term); });
}

// The largest count in arguments such as "--workers 4", "-j4" and "threads=4", or 0.
int find_count_argument(const ShellCommand& command, int job_cores) {
  int count = 0;
  for (size_t index = 1; index < command.words.size(); ++index) {
    std::string_view value = command.words[index].text;
    const std::string_view name = consume_until(value, '=');
    if (value.empty() && name.starts_with('-') && index + 1 < command.words.size())
      value = command.words[index + 1].text;
    if (names_parallel_count(name)) count = std::max(count, parse_count(value).value_or(0));
    const bool has_job_cores =
        (contains_word(name, kShortCountOptions) && parse_count(value) == job_cores) ||
        (contains_word(name.substr(0, 2), kShortCountOptions) &&
         parse_count(name.substr(2)) == job_cores);
    if (has_job_cores) count = std::max(count, job_cores);
  }
  return count;
}

}  // namespace

CoreLowerBound compute_core_lower_bound(const LintContext& context) {
  const ResourceRequest& resources = context.resources;
  CoreLowerBound threads;
  const auto add_count = [&](int count, int line) {
    if (count > threads.cores)
      threads = {count, fmt("line {} sets a count of {} threads or processes", line, count)};
  };
  for (const ShellAssignment& assignment : context.shell.assignments) {
    if (names_parallel_count(assignment.name))
      add_count(parse_count(assignment.value.text).value_or(0), assignment.value.line);
  }
  for (const ShellCommand& command : context.shell.commands) {
    if (classify_parallelism(command) == Parallelism::none || submits_jobs(command)) continue;
    if (const auto option = find_thread_option(command))
      add_count(option->thread_count, option->line);
    add_count(find_count_argument(command, resources.cores), command.line());
    const auto options = get_launcher_options(command);
    if (const auto ranks =
            options ? find_option_value(*options, "-n -np --np --ntasks") : std::nullopt) {
      add_count(parse_count(ranks->text).value_or(0), ranks->line);
    }
  }
  if (context.parallelism != Parallelism::multi_host || resources.tasks == 1) return threads;
  if (threads.cores == 1) threads.reason = fmt("it starts {} tasks", resources.tasks);
  return {multiply_counts(threads.cores, resources.tasks), threads.reason};
}

}  // namespace jobfit
