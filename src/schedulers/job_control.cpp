#include "schedulers/job_control.hpp"

#include "base/text.hpp"

namespace jobfit {

const JobControl& get_job_control(Scheduler scheduler) {
  // In the order of Scheduler.
  static constexpr std::array kControls{&lsf::kJobControl, &pbs::kTorqueJobControl,
                                        &pbs::kProJobControl, &slurm::kJobControl,
                                        &gridengine::kJobControl};
  static_assert(kControls.size() == get_enum_names(Scheduler()).size());
  return *kControls[std::to_underlying(scheduler)];
}

std::vector<CommandLine> make_update_commands(const JobTarget& target,
                                              std::span<const std::string> options,
                                              JobPhase phase) {
  if (phase == JobPhase::ended || target.ids.empty()) return {};
  return get_job_control(target.scheduler).make_update_commands(target, options, phase);
}

RequeueCommands make_requeue_commands(const JobTarget& target, std::span<const std::string> options,
                                      JobPhase phase) {
  if (phase == JobPhase::pending || target.ids.empty()) return {};
  return get_job_control(target.scheduler).make_requeue_commands(target, options, phase);
}

CommandLine make_command_line(CommandLine command, std::span<const std::string> options,
                              std::span<const std::string> ids) {
  command.append_range(options);
  command.append_range(ids);
  return command;
}

std::string format_posix_time(Timestamp time) {
  std::string digits = format_local_time(time);
  std::erase_if(digits, [](char c) { return !is_digit(c); });
  return fmt("{}.{:02}", digits, time.time_since_epoch().count() % 60);
}

}  // namespace jobfit
