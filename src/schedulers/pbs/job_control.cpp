#include "schedulers/job_control.hpp"

#include "base/string_scanning.hpp"
#include "model/job_id.hpp"

namespace jobfit::pbs {
namespace {

// A running job's mem is also its limit.
std::vector<CommandLine> make_update_commands(const JobTarget& target,
                                              std::span<const std::string> options,
                                              JobPhase phase) {
  if (phase != JobPhase::pending) return {};
  return {make_command_line({"qalter"}, options, target.ids)};
}

// qrerun needs an operator, and a job that is still running.
RequeueCommands make_requeue_commands(const JobTarget& target, std::span<const std::string> options,
                                      JobPhase phase) {
  if (phase != JobPhase::running) return {};
  return {
      {make_command_line({"qhold"}, {}, target.ids), make_command_line({"qrerun"}, {}, target.ids)},
      pbs::make_update_commands(target, options, JobPhase::pending),
      {make_command_line({"qrls"}, {}, target.ids)}};
}

// The dependency is "afterok:12.server@server:13.server,afteranyarray:14[].server".
std::vector<std::string> rewrite_dependency(const DependentJob& job,
                                            const DependencyUpdate& update) {
  std::vector<std::string> clauses;
  bool is_changed = false;
  for (std::string_view targets : split(job.dependency, ',')) {
    const std::string_view type = consume_until(targets, ':');
    if (!type.starts_with("after")) continue;  // The server maintains the `before` clauses.
    std::string clause(type);
    for (const std::string_view target : split(targets, ':')) {
      std::string id(get_text_before(target, "@"));
      for (const auto& [killed_id, rerun_id] : update.rerun_ids) {
        if (killed_id == rerun_id || !matches_job_id(target, killed_id)) continue;
        if (target.contains("[]") && type.starts_with("afterany")) {
          id += fmt(":{}[]", get_leading_digits(rerun_id));
          is_changed = true;
        } else if (!target.contains("[]") && (type == "afterok" || type == "afterany")) {
          id = rerun_id;
          is_changed = true;
        }
      }
      clause += ":" + id;
    }
    clauses.push_back(std::move(clause));
  }
  if (!is_changed) return {};
  return {"-W", "depend=" + join(clauses, ",")};
}

}  // namespace

constinit const JobControl kTorqueJobControl{
    .make_update_commands = make_update_commands,
    .make_requeue_commands = make_requeue_commands,
    .rewrite_dependency = rewrite_dependency,
    .make_begin_options =
        [](Seconds delay) {
          return std::vector<std::string>{
              "-a", format_posix_time(floor<std::chrono::seconds>(now() + delay))};
        },
    .has_probe_conflict =
        [](const Submission& submission) { return submission.find_option("-a") != nullptr; },
};

// PBS Pro changes only a whole array.
constinit const JobControl kProJobControl{
    .make_update_commands = make_update_commands,
    .make_requeue_commands = make_requeue_commands,
    .rewrite_dependency = rewrite_dependency,
    .make_throttle_options =
        [](std::int64_t count) {
          return std::vector<std::string>{"-W", fmt("max_run_subjobs={}", count)};
        },
    .has_probe_conflict =
        [](const Submission& submission) {
          return submission.get_value("-J").contains('%') ||
                 std::ranges::any_of(submission.options, [](const SubmitOption& option) {
                   return option.key == "-W" && (option.value.contains("max_run_subjobs") ||
                                                 option.value.contains("block="));
                 });
        },
};

}  // namespace jobfit::pbs
