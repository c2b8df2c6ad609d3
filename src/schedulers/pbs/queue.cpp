#include "schedulers/queue.hpp"

#include <ranges>

#include "base/command_error.hpp"
#include "base/string_scanning.hpp"
#include "model/array_id.hpp"
#include "schedulers/submit_command.hpp"

namespace jobfit::pbs {
namespace {

constexpr size_t kMaxIdsPerCall = 2000;
constexpr std::string_view kJobStart = "\nJob Id: ";

// The attributes of one job in the output of qstat -f, whose wrapped lines have been joined.
class JobAttributes {
 public:
  explicit JobAttributes(std::string_view text) {
    id_ = trim(consume_until(text, '\n'));
    while (!text.empty()) {
      const std::string_view line = trim(consume_until(text, '\n'));
      values_.emplace_back(get_text_before(line, " = "), get_text_after(line, " = "));
    }
  }

  std::string_view id() const { return id_; }
  std::string_view operator[](std::string_view key) const {
    const auto found = std::ranges::find(values_, key, &Attribute::first);
    return found == values_.end() ? "" : found->second;
  }

 private:
  using Attribute = std::pair<std::string_view, std::string_view>;
  std::string_view id_;
  std::vector<Attribute> values_;
};

void set_arguments(const JobAttributes& attributes, QueuedJob& job) {
  job.arguments = {"-q", std::string(attributes["queue"])};
  // PBS Pro derives the job's other resources from its select statement.
  for (const std::string_view resource :
       split_words(attributes["Resource_List.select"].empty()
                       ? "nodes procs ncpus mem pmem vmem pvmem walltime naccesspolicy"
                       : "select place walltime")) {
    if (const auto value = attributes[fmt("Resource_List.{}", resource)]; !value.empty())
      job.arguments.append_range(CommandLine{"-l", fmt("{}={}", resource, value)});
  }
  // Torque would apply a new size to a job that has started, but it rejects a Join_Path.
  job.update_options = {"-j", std::string(coalesce_values(attributes["Join_Path"], "n"))};
  if (!attributes["L_Request"].empty()) job.unchangeable_reason = "qalter cannot change its -L";
  if (equal_ignoring_case(attributes["interactive"], "true"))
    job.unchangeable_reason = "it is interactive";
}

void set_script_path(const JobAttributes& attributes, Scheduler scheduler, QueuedJob& job) {
  const auto words =
      split_words(coalesce_values(attributes["Submit_arguments"], attributes["submit_args"]));
  const std::vector<std::string> arguments(words.begin(), words.end());
  const std::string file = make_hook_input(scheduler, arguments).file;
  if (!file.empty())
    job.script_path = Path(find_list_value(attributes["Variable_List"], "PBS_O_WORKDIR")) / file;
}

// PBS Pro changes the waiting elements of an array through its parent, and Torque one by one.
std::optional<QueuedJob> parse_job(const JobAttributes& attributes, Scheduler scheduler) {
  const std::string_view state = attributes["job_state"];
  const bool is_parent = attributes.id().contains("[]");
  QueuedJob job{.id = std::string(attributes.id()),
                .user = std::string(get_text_before(attributes["Job_Owner"], "@")),
                .name = std::string(attributes["Job_Name"]),
                .phase = contains_word(state, "Q H W B") ? JobPhase::pending
                         : contains_word(state, "C F X") ? JobPhase::ended
                                                         : JobPhase::running,
                .is_array = attributes.id().contains('['),
                .submit = parse_listed_time(attributes["ctime"]),
                .is_held = state == "H",
                .is_requeueable = !equal_ignoring_case(attributes["Rerunable"], "false"),
                .dependency = std::string(attributes["depend"])};
  job.is_completed = job.phase == JobPhase::ended &&
                     coalesce_values(attributes["Exit_status"], attributes["exit_status"]) == "0";
  if (is_parent) job.element_count = count_indexes(attributes["array_indices_remaining"]);
  if (job.element_count == 0 || (job.is_array && !is_parent && job.phase == JobPhase::pending &&
                                 scheduler == Scheduler::pbs_pro))
    return std::nullopt;
  if (const std::string suffix = fmt("-{}", attributes["job_array_id"]);
      job.is_array && job.name.ends_with(suffix))
    job.name.resize(job.name.size() - suffix.size());
  for (const std::string_view variable : split(attributes["Variable_List"], ',')) {
    if (variable.starts_with("JOBFIT_")) job.variables += fmt("{},", variable);
  }
  set_arguments(attributes, job);
  return job;
}

Result<> run_qstat(const QueueQuery& query, std::span<const std::string> ids,
                   std::vector<QueuedJob>& jobs) {
  const auto result =
      run_subprocess({.arguments = make_command_line({"qstat", "-f", "-t"}, {}, ids),
                      .environment = {"LC_ALL=C"},
                      .timeout = kListingTimeout});
  if (!result) return propagate_error(result);
  // qstat also fails if one of `ids` has left the queue.
  if (result->exit_code != 0 && result->output.empty() &&
      !contains_ignoring_case(result->error_output, "job")) {
    return make_command_error("qstat", *result);
  }
  std::string output;
  for (std::string_view line : split(result->output, '\n'))
    (output += consume_prefix(line, "\t") ? "" : "\n") += line;
  for (std::string_view rest = get_text_after(output, kJobStart); !rest.empty();
       rest = get_text_after(rest, kJobStart)) {
    const JobAttributes attributes(get_text_before(rest, kJobStart));
    auto job = parse_job(attributes, query.scheduler);
    if (!job) continue;
    if (!jobs.empty() && get_leading_digits(jobs.back().id) == get_leading_digits(job->id)) {
      job->script_path = jobs.back().script_path;
    } else {
      set_script_path(attributes, query.scheduler, *job);
    }
    jobs.push_back(std::move(*job));
  }
  return {};
}

// qstat -f ignores -u.
Result<std::vector<QueuedJob>> list_jobs(const QueueQuery& query, const Config& /*config*/) {
  std::vector<QueuedJob> jobs;
  if (query.user.empty())
    return run_qstat(query, {}, jobs).transform([&] { return std::move(jobs); });
  const auto selected =
      capture_output({.arguments = {"qselect", "-u", query.user}, .timeout = kListingTimeout});
  if (!selected) return propagate_error(selected);
  std::set<std::string> ids;
  for (const std::string_view id : split_words(*selected)) {
    if (!starts_with_digit(id)) continue;
    ids.insert(id.contains('[') ? fmt("{}[]{}", get_leading_digits(id), get_text_after(id, "]"))
                                : std::string(id));
  }
  const std::vector id_list(std::from_range, ids);
  for (const auto batch : std::views::chunk(id_list, kMaxIdsPerCall)) {
    if (const auto listed = run_qstat(query, batch, jobs); !listed) return propagate_error(listed);
  }
  return jobs;
}

// Only root on the server can read its copy of the script.
QueuedJobDetails read_details(const QueueQuery& /*query*/, const QueuedJob& job) {
  return {.script = read_unmodified_script(job.script_path, job.submit)};
}

}  // namespace

constinit const QueueReader kQueueReader{list_jobs, read_details};

}  // namespace jobfit::pbs
