#include "schedulers/job_control.hpp"

#include "base/string_scanning.hpp"
#include "model/array_id.hpp"

namespace jobfit::slurm {
namespace {

// One argument can have 128 KiB.
constexpr size_t kMaxDependencyLength = 120'000;

// scontrol's name for each option of sbatch.
constexpr auto kFieldNames = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"--mem", "MinMemoryNode"},
    {"--mem-per-cpu", "MinMemoryCPU"},
    {"--mincpus", "MinCPUsNode"},
    {"--comment", "Comment"},
    {"--begin", "StartTime"},
    {"--dependency", "Dependency"},
});

CommandLine make_scontrol_command(const JobTarget& target, const CommandLine& arguments) {
  CommandLine command{"scontrol"};
  if (!target.cluster.empty()) command.push_back("--clusters=" + target.cluster);
  command.append_range(arguments);
  return command;
}

std::vector<CommandLine> make_update_commands(const JobTarget& target,
                                              std::span<const std::string> options,
                                              JobPhase /*phase*/) {
  CommandLine command = make_scontrol_command(target, {"update", "JobId=" + join(target.ids, ",")});
  for (std::string_view value : options) {
    const std::string_view key = consume_until(value, '=');
    const auto* const field =
        std::ranges::find(kFieldNames, key, [](const auto& entry) { return entry.first; });
    if (field == kFieldNames.end()) continue;
    // scontrol takes a number of MiB.
    const auto size = parse_bytes(value, kMiB);
    command.push_back(size && key.starts_with("--mem")
                          ? fmt("{}={}", field->second, round_up(*size, kMiB).count() >> 20)
                          : fmt("{}={}", field->second, value));
  }
  return {command};
}

RequeueCommands make_requeue_commands(const JobTarget& target, std::span<const std::string> options,
                                      JobPhase /*phase*/) {
  const std::string ids = join(target.ids, ",");
  return {{make_scontrol_command(target, {"requeuehold", ids})},
          slurm::make_update_commands(target, options, JobPhase::pending),
          {make_scontrol_command(target, {"release", ids})}};
}

// One clause as squeue prints it: "afterok:12_*(unfulfilled)".
struct Clause {
  std::string_view type, target, state;
};

// The clause that replaces `clause`. It is empty if `clause` is satisfied, and absent if it is
// kept.
std::optional<std::string> rewrite_clause(std::string_view dependent_id, const Clause& clause,
                                          const DependencyUpdate& update) {
  if (clause.type != "afterok" && clause.type != "afterany" && clause.type != "aftercorr")
    return std::nullopt;
  const std::string_view number = get_leading_digits(clause.target);
  const bool is_whole_array = clause.target.ends_with("_*");
  if (is_whole_array && clause.type != "aftercorr") {
    const auto incomplete = update.incomplete_ids.find(number);
    if (incomplete == update.incomplete_ids.end()) return std::nullopt;
    std::string ids;
    bool is_moved = false;
    for (const std::string& id : incomplete->second) {
      const auto rerun = update.rerun_ids.find(id);
      is_moved |= rerun != update.rerun_ids.end() && rerun->second != id;
      ids += ":" + (rerun == update.rerun_ids.end() ? id : rerun->second);
    }
    // Slurm never resets an array's highest exit code, so afterok must name the elements.
    if (clause.type == "afterany" && !is_moved) return std::nullopt;
    return ids.empty() ? "" : fmt("{}{}", clause.type, ids);
  }
  const auto rerun =
      update.rerun_ids.find(is_whole_array ? fmt("{}_{}", number, get_index_list(dependent_id))
                                           : std::string(clause.target));
  if (rerun == update.rerun_ids.end()) return std::nullopt;
  if (rerun->first != rerun->second)
    return fmt("{}:{}", is_whole_array ? "afterok" : clause.type, rerun->second);
  // Slurm tests a failed clause again only after the dependency is set anew.
  if (clause.state != "failed") return std::nullopt;
  return fmt("{}:{}", clause.type, is_whole_array ? number : clause.target);
}

std::vector<std::string> rewrite_dependency(const DependentJob& job,
                                            const DependencyUpdate& update) {
  const bool is_disjunction = job.dependency.contains('?');
  std::vector<std::string> clauses;
  bool is_changed = false;
  for (std::string_view text : split(job.dependency, is_disjunction ? '?' : ',')) {
    const std::string_view state = get_text_between(text, "(", ")");
    text = get_text_before(text, "(");
    const auto rewritten = rewrite_clause(
        job.id, {get_text_before(text, ":"), get_text_after(text, ":"), state}, update);
    if (rewritten && rewritten->empty() && is_disjunction) return {"--dependency="};
    // In a disjunction, any one of several IDs would satisfy a clause.
    if (!rewritten || (is_disjunction && std::ranges::count(*rewritten, ':') > 1)) {
      consume_suffix(text, "_*");
      clauses.emplace_back(text);
      continue;
    }
    is_changed = true;
    if (!rewritten->empty()) clauses.push_back(*rewritten);
  }
  const std::string value = join(clauses, is_disjunction ? "?" : ",");
  if (!is_changed || value.size() > kMaxDependencyLength) return {};
  return {"--dependency=" + value};
}

std::vector<std::string> make_begin_options(Seconds delay) {
  return {delay > Seconds() ? fmt("--begin=now+{:.0f}", delay.count()) : "--begin=now"};
}

}  // namespace

constinit const JobControl kJobControl{
    .make_update_commands = make_update_commands,
    .make_requeue_commands = make_requeue_commands,
    .rewrite_dependency = rewrite_dependency,
    .make_begin_options = make_begin_options,
    .has_probe_conflict =
        [](const Submission& submission) {
          return submission.find_option("--begin") != nullptr ||
                 submission.find_option("--wait") != nullptr;
        },
    .range_prefix = "_[",
    .comment_option = "--comment",
};

}  // namespace jobfit::slurm
