#include "measure/anonymous_memory_tracker.hpp"

#include <algorithm>

namespace jobfit {
namespace {

bool is_uncertain(const ForkGroup& group) {
  return group.get_uncertainty() > group.get_total() / 1000;
}

std::optional<ForkGroup::SmapsReading> read_member_smaps(ProcFs& proc, const Process& process) {
  const auto stat = proc.read_stat(process.pid);
  const auto smaps = proc.read_smaps(process.memory_tid);
  const auto counters = proc.read_status(process.memory_tid);
  if (!stat || !smaps || !counters) return std::nullopt;
  return ForkGroup::SmapsReading{*smaps, stat->faults, counters->footprint()};
}

}  // namespace

AnonymousMemoryTracker::Totals AnonymousMemoryTracker::update_totals(const ProcessTree& tree,
                                                                     Seconds time) {
  Totals totals;
  std::vector<const Process*> parents;
  for (const Process& process : tree.processes()) {
    if (process.is_new() && process.stat.fork_no_exec)
      parents.push_back(tree.find_process(process.stat.ppid));
  }
  for (ForkGroup& group : groups_) {
    if (std::ranges::any_of(parents,
                            [&](const Process* parent) { return group.has_member(parent); }))
      group.invalidate_smaps();
  }
  for (ForkGroup& group : groups_) totals.exited_copies += group.update_members(tree, time);
  std::erase_if(groups_, [](const ForkGroup& group) { return group.members().empty(); });
  for (const Process& process : tree.processes()) {
    if (process.is_new()) assign_group(process, tree.find_process(process.stat.ppid));
  }
  for (const ForkGroup& group : groups_) {
    totals.total += group.get_total();
    totals.swapped += group.get_swapped();
    totals.uncertainty += group.get_uncertainty();
    if (!is_uncertain(group)) continue;
    totals.expected_growth += group.get_expected_growth();
    totals.walk_size += group.get_rss_sum();
  }
  return totals;
}

// A forked process joins its parent's group. If the parent has exited or called exec, the group is
// identified by `start_stack`.
void AnonymousMemoryTracker::assign_group(const Process& process, const Process* parent) {
  auto group = groups_.end();
  if (const std::uint64_t start_stack = process.stat.start_stack; process.stat.fork_no_exec) {
    group = std::ranges::find_if(groups_, [&](const ForkGroup& candidate) {
      return candidate.has_member(parent) && (start_stack == 0 || candidate.start_stack() == 0 ||
                                              candidate.start_stack() == start_stack);
    });
    if (group == groups_.end())
      group = std::ranges::find(groups_, start_stack, &ForkGroup::start_stack);
  }
  if (group == groups_.end()) {
    groups_.emplace_back(process);
  } else {
    group->add_child(process, parent);
  }
}

void AnonymousMemoryTracker::read_smaps(ProcFs& proc, Seconds ratio_expiry) {
  for (ForkGroup& group : groups_) {
    if (!is_uncertain(group)) continue;
    if (group.can_resolve_from_oldest()) {
      const auto reading = read_member_smaps(proc, *group.members().front().process);
      if (reading && group.apply_oldest_smaps(*reading)) continue;
    }
    std::vector<std::optional<ForkGroup::SmapsReading>> readings;
    for (const ForkGroup::Member& member : group.members()) {
      readings.push_back(read_member_smaps(proc, *member.process));
    }
    group.apply_smaps(readings, ratio_expiry);
  }
}

std::vector<ProgramMemoryUsage> AnonymousMemoryTracker::get_program_usage() const {
  std::vector<ProgramMemoryUsage> programs;
  for (const ForkGroup& group : groups_) {
    for (const ForkGroup::Member& member : group.members()) {
      const std::string& name = member.process->stat.comm;
      if (programs.empty() || programs.back().name != name) programs.push_back({.name = name});
      ++programs.back().process_count;
      programs.back().required += member.charged;
    }
  }
  return programs;
}

}  // namespace jobfit
