#include "schedulers/queue.hpp"

#include "base/command_error.hpp"
#include "base/string_scanning.hpp"
#include "schedulers/lsf/listing_values.hpp"
#include "schedulers/lsf/site.hpp"

namespace jobfit::lsf {
namespace {

// A value may contain ">", so it ends only at a ">" before a comma or a semicolon.
std::string_view find_value(std::string_view line, std::string_view label) {
  return get_text_before(get_text_between(line, label, ">, "), ">;");
}

// `event` is the line of the submission, with "2 Task(s)" or "2-4 Processors Requested".
std::string_view find_task_count(std::string_view event) {
  for (const std::string_view item : split(event, ',')) {
    if (starts_with_digit(trim(item)) &&
        (item.contains(" Task(s)") || item.contains(" Processors Requested")))
      return get_first_word(item);
  }
  return "1";
}

void set_arguments(std::string_view header, std::string_view event, std::string_view tables,
                   const SiteRules& site, QueuedJob& job) {
  const std::string task_count(find_task_count(event));
  job.update_options = {"-n", task_count};
  job.arguments = {"-n", task_count, "-q", std::string(find_value(header, ", Queue <"))};
  if (const auto requirement = find_value(event, "Requested Resources <"); !requirement.empty())
    job.arguments.append_range(CommandLine{"-R", std::string(requirement)});
  if (const auto limit = parse_bytes(find_limit(tables, "MEMLIMIT"), kKiB))
    job.arguments.append_range(CommandLine{"-M", site.format_size(*limit, site.get_limit_unit())});
  if (const auto minutes = get_leading_digits(find_limit(tables, "RUNLIMIT")); !minutes.empty())
    job.arguments.append_range(CommandLine{"-W", std::string(minutes)});
  if (event.contains("Exclusive Execution")) job.arguments.emplace_back("-x");
  if (event.contains("limit enforced per-job/per-host")) job.arguments.emplace_back("-hl");
  if (!parse_count(task_count)) job.unchangeable_reason = "it asks for a range of tasks";
  if (header.contains(", Interactive ")) job.unchangeable_reason = "it is interactive";
}

// `text` is one job of bjobs -UF, after "Job <".
QueuedJob parse_job(std::string_view text, const SiteRules& site) {
  const std::string_view line = consume_until(text, '\n');
  const std::string_view header = line.substr(0, line.find("Command <"));
  const std::string_view event = get_text_between(text, ": Submitted from ", "\n");
  const std::string_view before_event = get_text_before(text, ": Submitted from ");
  const std::string_view status = find_value(header, ", Status <");
  std::string_view command = get_text_after(line, "Command <");
  command = command.substr(0, command.rfind('>'));
  QueuedJob job{.id = std::string(get_text_before(header, ">")),
                .user = std::string(find_value(header, ", User <")),
                .name = std::string(coalesce_values(find_value(header, ", Job Name <"), command)),
                .phase = contains_word(status, "PEND PSUSP")  ? JobPhase::pending
                         : contains_word(status, "DONE EXIT") ? JobPhase::ended
                                                              : JobPhase::running,
                .submit = parse_listed_time(before_event.substr(before_event.rfind('\n') + 1)),
                .is_completed = status == "DONE",
                .is_held = status == "PSUSP",
                .dependency = std::string(find_value(event, "Dependency Condition <")),
                .comment = std::string(find_value(header, "Job Description <")),
                .script = std::string(command)};
  job.is_array = job.id.contains('[');
  job.is_blocked = text.contains("Dependency condition invalid or never satisfied");
  if (job.is_array) job.name.resize(std::min(job.name.rfind('['), job.name.size()));
  std::ranges::replace(job.script, ';', '\n');
  set_arguments(header, event, text, site, job);
  return job;
}

Result<std::vector<QueuedJob>> list_jobs(const QueueQuery& query, const Config& config) {
  const auto result = run_subprocess(
      {.arguments = {"bjobs", "-a", "-UF", "-u", query.user.empty() ? "all" : query.user},
       .environment = {"LC_ALL=C"},
       .timeout = kListingTimeout});
  if (!result) return propagate_error(result);
  if (result->exit_code != 0 && !result->error_output.contains("job found")) {
    return make_command_error("bjobs", *result);
  }
  const SiteRules site = read_site_rules(get_environment_variable, config);
  const std::string output = '\n' + result->output;
  constexpr std::string_view kJobStart = "\nJob <";
  std::vector<QueuedJob> jobs;
  for (std::string_view rest = get_text_after(output, kJobStart); !rest.empty();
       rest = get_text_after(rest, kJobStart))
    jobs.push_back(parse_job(get_text_before(rest, kJobStart), site));
  return jobs;
}

QueuedJobDetails read_details(const QueueQuery& /*query*/, const QueuedJob& job) {
  return {.script = job.script.empty() ? std::nullopt : std::optional(job.script)};
}

}  // namespace

constinit const QueueReader kQueueReader{list_jobs, read_details};

}  // namespace jobfit::lsf
