#include "services/agent/oom_score_adjuster.hpp"

#include "base/text.hpp"
#include "services/agent/process_control.hpp"

namespace jobfit {

OomScoreAdjuster::OomScoreAdjuster(ProcFs& proc, Path state_file)
    : proc_(proc), state_file_(std::move(state_file)) {
  const std::string text = read_file(state_file_).value_or("");
  for (std::string_view line : split(text, '\n')) {
    const auto pid = parse_number<pid_t>(consume_word(line));
    const auto start_time = parse_number<std::uint64_t>(consume_word(line));
    const auto original = parse_number<int>(consume_word(line));
    const auto written = parse_number<int>(consume_word(line));
    if (pid && start_time && original && written && is_alive(proc_, {*pid, *start_time}))
      recovered_changes_[{*pid, *start_time}] = {*original, *written};
  }
}

// A process that was forked since the last adjustment has inherited its parent's raised value.
int OomScoreAdjuster::find_original(const Changes& changes, ProcessId process, int current) {
  if (const auto known = changes.find(process); known != changes.end())
    return known->second.written == current ? known->second.original : current;
  for (const auto& [id, change] : changes) {
    if (change.written == current && change.original != current) return change.original;
  }
  return current;
}

void OomScoreAdjuster::adjust_job(const std::shared_ptr<const JobView>& job, int adjustment) {
  JobState& state = jobs_[job->serial];
  for (const JobView::Member& member : job->members) {
    if (auto change = recovered_changes_.extract(member.id))
      state.changes.insert(std::move(change));
  }
  if (adjustment == 0 ? state.changes.empty()
                      : adjustment == state.adjustment && state.adjusted_view.lock() == job)
    return;
  Changes changes;
  for (const JobView::Member& member : job->members) {
    const int current = read_oom_score_adj(proc_, member.id.pid);
    const int original = find_original(state.changes, member.id, current);
    const int target = adjustment == 0 ? original : std::max(original, adjustment);
    if (target != current) write_oom_score_adj(proc_, member.id, target);
    if (adjustment != 0) changes[member.id] = {original, target};
  }
  const bool has_changed = changes != state.changes;
  state = {adjustment, job, std::move(changes)};
  if (has_changed) save_state();
}

void OomScoreAdjuster::remove_job(std::int64_t serial) {
  const auto job = jobs_.extract(serial);
  if (job && !job.mapped().changes.empty()) save_state();
}

void OomScoreAdjuster::save_state() {
  std::string text;
  const auto append_changes = [&](const Changes& changes) {
    for (const auto& [id, change] : changes)
      text += fmt("{} {} {} {}\n", id.pid, id.start_time, change.original, change.written);
  };
  append_changes(recovered_changes_);
  for (const auto& [serial, state] : jobs_) append_changes(state.changes);
  const auto write_state = [file = state_file_, text] {
    std::ignore = make_directory(file.parent_path(), 0700);
    std::ignore = replace_file(file, text, 0600, Sync::no);
    return true;
  };
  save_queue_.enqueue_task({write_state, Bytes(std::ssize(text)), "state"});
}

}  // namespace jobfit
