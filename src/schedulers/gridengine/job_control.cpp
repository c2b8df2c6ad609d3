#include "schedulers/job_control.hpp"

#include <ranges>

#include "base/string_scanning.hpp"

namespace jobfit::gridengine {
namespace {

// Joins the -l options into one, in which the last value of each resource counts.
std::vector<std::string> merge_resource_options(std::span<const std::string> options) {
  std::vector<std::string> merged;
  std::map<std::string_view, std::string_view> resource_by_name;
  for (size_t index = 0; index < options.size(); ++index) {
    if (options[index] != "-l" || index + 1 == options.size()) {
      merged.push_back(options[index]);
      continue;
    }
    const std::string_view resource = options[++index];
    resource_by_name[get_text_before(resource, "=")] = resource;
  }
  const std::vector<std::string> resources(
      std::from_range,
      std::views::values(resource_by_name) |
          std::views::transform([](std::string_view text) { return std::string(text); }));
  if (!resources.empty()) merged.append_range(CommandLine{"-l", join(resources, ",")});
  return merged;
}

// qalter changes a whole job. Its running tasks keep the limits with which they started.
std::vector<CommandLine> make_update_commands(const JobTarget& target,
                                              std::span<const std::string> options,
                                              JobPhase phase) {
  if (phase != JobPhase::pending) return {};
  std::set<std::string> numbers;
  for (const std::string& id : target.ids) numbers.emplace(get_leading_digits(id));
  return {make_command_line({"qalter"}, merge_resource_options(options),
                            std::vector(std::from_range, numbers))};
}

RequeueCommands make_requeue_commands(const JobTarget& target, std::span<const std::string> options,
                                      JobPhase phase) {
  if (phase != JobPhase::running) return {};
  return {{make_command_line({"qhold"}, {}, target.ids),
           make_command_line({"qmod", "-rj"}, {}, target.ids)},
          gridengine::make_update_commands(target, options, JobPhase::pending),
          {make_command_line({"qrls"}, {}, target.ids)}};
}

// The dependency is the job numbers of -hold_jid. They are satisfied by any exit status.
std::vector<std::string> rewrite_dependency(const DependentJob& job,
                                            const DependencyUpdate& update) {
  std::vector<std::string> numbers(
      std::from_range, split(job.dependency, ',') |
                           std::views::transform([](auto number) { return std::string(number); }));
  const size_t old_count = numbers.size();
  for (const auto& [killed_id, rerun_id] : update.rerun_ids) {
    if (std::ranges::contains(numbers, get_leading_digits(killed_id)) &&
        !std::ranges::contains(numbers, get_leading_digits(rerun_id)))
      numbers.emplace_back(get_leading_digits(rerun_id));
  }
  if (numbers.size() == old_count) return {};
  return {"-hold_jid", join(numbers, ",")};
}

}  // namespace

constinit const JobControl kJobControl{
    .make_update_commands = make_update_commands,
    .make_requeue_commands = make_requeue_commands,
    .rewrite_dependency = rewrite_dependency,
    .make_throttle_options =
        [](std::int64_t count) { return std::vector<std::string>{"-tc", std::to_string(count)}; },
    .has_probe_conflict =
        [](const Submission& submission) {
          return submission.find_option("-tc") != nullptr ||
                 submission.get_value("-sync").starts_with('y');
        },
};

}  // namespace jobfit::gridengine
