#include "schedulers/job_control.hpp"

#include "base/string_scanning.hpp"
#include "schedulers/lsf/site.hpp"

namespace jobfit::lsf {
namespace {

// bmod takes one ID. It changes a running job only if LSB_MOD_ALL_JOBS is set, and never its -n.
std::vector<CommandLine> make_update_commands(const JobTarget& target,
                                              std::span<const std::string> options,
                                              JobPhase /*phase*/) {
  std::vector<CommandLine> commands;
  commands.reserve(target.ids.size());
  for (const std::string& id : target.ids)
    commands.push_back(make_command_line({"bmod"}, options, {&id, 1}));
  return commands;
}

RequeueCommands make_requeue_commands(const JobTarget& target, std::span<const std::string> options,
                                      JobPhase phase) {
  return {{make_command_line({"brequeue", "-H", phase == JobPhase::ended ? "-e" : "-r"}, {},
                             target.ids)},
          lsf::make_update_commands(target, options, JobPhase::pending),
          {make_command_line({"bresume"}, {}, target.ids)}};
}

// The dependency is an expression such as "done(12) && ended(13[4])". A blocked job gets it even if
// it is unchanged, because volclava tests a failed dependency again only once bmod has set it.
std::vector<std::string> rewrite_dependency(const DependentJob& job,
                                            const DependencyUpdate& update) {
  std::string expression(job.dependency);
  bool names_rerun_job = false;
  for (const auto& [killed_id, rerun_id] : update.rerun_ids) {
    for (const char* condition : {"done", "ended"}) {
      const std::string term = fmt("{}({})", condition, killed_id);
      const size_t offset = expression.find(term);
      if (offset == std::string::npos) continue;
      expression.replace(offset, term.size(), fmt("{}({})", condition, rerun_id));
      names_rerun_job = true;
    }
  }
  if (!names_rerun_job || (expression == job.dependency && !job.is_blocked)) return {};
  return {"-w", expression};
}

// -b has a resolution of one minute: "month:day:hour:minute". A time that has passed when the
// command runs means next year. volclava reads -bn as a time in 2106, so the job would never start.
std::vector<std::string> make_begin_options(Seconds delay) {
  constexpr Seconds kMinDelay{15};
  if (delay <= Seconds() && !is_volclava()) return {"-bn"};
  delay = std::max(delay, kMinDelay);
  std::string time = format_local_time(ceil<std::chrono::minutes>(now() + delay)).substr(5);
  std::ranges::replace_if(time, [](char c) { return !is_digit(c); }, ':');
  return {"-b", time};
}

}  // namespace

constinit const JobControl kJobControl{
    .make_update_commands = make_update_commands,
    .make_requeue_commands = make_requeue_commands,
    .rewrite_dependency = rewrite_dependency,
    .make_begin_options = make_begin_options,
    .has_probe_conflict =
        [](const Submission& submission) {
          return submission.find_option("-b") != nullptr || submission.find_option("-K") != nullptr;
        },
    .range_prefix = "[",
};

}  // namespace jobfit::lsf
