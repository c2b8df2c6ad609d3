#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include "base/string_scanning.hpp"
#include "base/subprocess.hpp"
#include "schedulers/pbs/backend.hpp"
#include "schedulers/pbs/task_options.hpp"
#include "schedulers/pbs/termination.hpp"
#include "schedulers/rewrite.hpp"
#include "schedulers/submit_command.hpp"

namespace jobfit::pbs {
namespace {

// Torque's submit filter. It receives the arguments of qsub and edits the script.
Result<HookResponse> run_submit_filter(const SubmitHookContext& context) {
  const auto& [arguments, script, config, handle_request] = context;
  SubmitInput input = make_hook_input(Scheduler::torque, arguments);
  input.script = script;
  HookRequest request{parse_submission(std::move(input), get_environment_variable, config)};
  const Submission& submission = request.submission;
  // qsub's command line overrides the filtered script.
  const auto is_on_command_line = [&](size_t option) {
    return submission.options[option].source == OptionSource::command_line;
  };
  const SubmitOption* tasks = submission.find_option("-L");
  if (std::ranges::any_of(submission.memory, is_on_command_line, &MemoryTerm::option) ||
      (tasks != nullptr && tasks->source == OptionSource::command_line)) {
    request.read_only_reason = "a filter cannot override qsub's command line";
  }
  auto response = handle_request(request, config);
  if (response) response->rejection_status = 255;
  if (!response || response->changes.empty()) return response;
  std::vector<OptionChange> changes = response->changes;
  changes.push_back(make_variable_change(submission, response->mark_assignment).value());
  script = apply_edits(script, make_script_edits(submission, changes));
  return response;
}

// Switches permanently to `user`, so that no job-controlled path is accessed as root.
Result<> drop_privileges(const std::string& user) {
  const passwd* account = getpwnam(user.c_str());
  if (account == nullptr) return make_error("unknown user {}", user);
  if (account->pw_uid == geteuid()) return {};
  setenv("HOME", account->pw_dir, 1);
  unsetenv("XDG_DATA_HOME");
  const uid_t uid = account->pw_uid;
  const gid_t gid = account->pw_gid;
  if (initgroups(user.c_str(), gid) == 0 && setgid(gid) == 0 && setuid(uid) == 0) return {};
  return make_errno_error("cannot switch to user {}", user);
}

void set_request_evidence(const Submission& submission, JobRecord& record) {
  Evidence& evidence = record.evidence;
  const auto address_space_term =
      std::ranges::find_if(submission.memory, &MemoryTerm::limits_address_space);
  if (address_space_term != submission.memory.end())
    evidence.address_space_limit = address_space_term->total();
  const SubmitOption* option = submission.find_option("select");
  const bool has_job_wide_term = !submission.memory.empty() &&
                                 (option == nullptr || submission.memory[0].limits_address_space);
  if (has_job_wide_term) {
    evidence.request_form = submission.options[submission.memory[0].option].key;
  } else if (option != nullptr) {
    evidence.request_form = "select=" + option->value;
  }
  // As in the accounting log, only a request for address space counts as a limit on it.
  if (record.job.memory.limit == evidence.address_space_limit &&
      address_space_term != submission.memory.begin())
    record.job.memory.limit.reset();
}

// Torque's epilogue does not receive the job's -L options, which exclude mem and nodes in its
// resource list `requested`. Returns "" if the job has none or qstat fails.
std::string query_task_options(const std::string& job_id, std::string_view requested) {
  if (requested.contains("mem=") || requested.contains("nodes=")) return {};
  const std::string listing =
      capture_output({.arguments = {"qstat", "-f", "-1", job_id}, .timeout = Seconds(5)})
          .value_or("");
  return format_task_options(get_text_between(listing, "\n    L_Request = ", "\n"));
}

// The epilogue
Result<std::optional<EndedJob>> read_ended_job(const EndHookContext& context) {
  enum ArgumentIndex { id, user, group, name, session, requested, used, queue, account, status };
  if (context.arguments.size() <= used)
    return make_error("the epilogue hook requires at least 7 arguments");
  const auto get_argument = [&](size_t index) {
    return index < context.arguments.size() && context.arguments[index] != "null"
               ? context.arguments[index]
               : "";
  };
  if (const auto result = drop_privileges(get_argument(user)); !result)
    return propagate_error(result);

  const std::string usage = get_argument(used);
  const bool is_pro =
      get_argument(requested).contains("select=") || get_argument(requested).contains("place=");
  const std::string task_options =
      is_pro ? "" : query_task_options(get_argument(id), get_argument(requested));
  SubmitInput input{.scheduler = is_pro ? Scheduler::pbs_pro : Scheduler::torque,
                    .arguments = {"-l", get_argument(requested)}};
  for (const std::string_view word : split_words(task_options)) input.arguments.emplace_back(word);
  const Submission submission =
      parse_submission(std::move(input), get_environment_variable, context.config);
  JobRecord record{make_job_attempt(submission)};
  JobAttempt& job = record.job;
  job.id = get_argument(id);
  job.name = get_argument(name);
  job.queue = get_argument(queue);
  job.account = get_argument(account);
  job.elapsed = parse_duration(find_list_value(usage, "walltime"));
  job.cpu_time = parse_duration(find_list_value(usage, "cput"));
  const auto get_used_size = [&](std::string_view resource) {
    const Bytes size = parse_bytes(find_list_value(usage, resource), kByte).value_or(Bytes());
    return size > Bytes() ? std::optional(size) : std::nullopt;
  };
  job.reported_peak = get_used_size("mem");
  record.evidence.address_space = get_used_size("vmem");
  set_request_evidence(submission, record);
  if (!task_options.empty()) {
    record.evidence.request_form = task_options;
    record.evidence.task_count = submission.resources.tasks;
  }
  set_termination(record, {.status = parse_number<int>(get_argument(status))});
  // An epilogue's standard streams are the job's.
  record.evidence.output_path = "/proc/self/fd/1";
  record.evidence.error_path = "/proc/self/fd/2";
  return EndedJob{std::move(record)};
}

}  // namespace

constinit const HookProtocol kTorqueHooks{run_submit_filter, read_ended_job};
constinit const HookProtocol kProHooks{.read_ended_job = read_ended_job};

}  // namespace jobfit::pbs
