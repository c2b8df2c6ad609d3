#include "measure/stage_tracker.hpp"

#include <unistd.h>

#include <ranges>

#include "base/format.hpp"
#include "base/text.hpp"
#include "measure/command_name.hpp"
#include "measure/setting_parser.hpp"
#include "model/stage_list.hpp"

namespace jobfit {
namespace {

// These only start other commands.
constexpr std::string_view kLaunchers =
    "jobfit time timeout env nice nohup flock xargs parallel make conda mamba micromamba srun "
    "slurmstepd mpirun mpiexec mpirun.openmpi mpiexec.openmpi mpirun.mpich mpiexec.mpich "
    "mpiexec.hydra hydra_pmi_proxy orterun orted prterun prted singularity apptainer starter "
    "starter-suid sge_shepherd";

// Shared libraries alone are rarely this large.
constexpr Bytes kMinMappedFileSize = kMiB * 64;
constexpr Seconds kMinRereadTime{0.3};
constexpr Bytes kMinLoadedSize = kMiB * 16;

// `name` is from get_command_name. A launcher may be a script: "perl parallel".
bool starts_commands(std::string_view name) {
  const std::string_view program = consume_word(name);
  return is_shell_program(program) || contains_word(program, kLaunchers) ||
         (!name.empty() && contains_word(trim(name), kLaunchers));
}

// The time from the start of the oldest process of `tree` to that of `process`.
Seconds compute_start_offset(const Process& process, const ProcessTree& tree) {
  const std::uint64_t oldest =
      std::min(tree.processes().front().stat.start_time, process.stat.start_time);
  return Seconds(static_cast<double>(oldest == 0 ? 0 : process.stat.start_time - oldest) /
                 static_cast<double>(sysconf(_SC_CLK_TCK)));
}

// The samples miss a peak between them. It belongs to the largest stage that was running.
void attribute_peak(const Peak& peak, std::vector<Stage>& stages) {
  Stage* largest = nullptr;
  Bytes unattributed = peak.value;
  for (Stage& stage : stages) {
    stage.peak = std::min(stage.peak, peak.value);
    if (stage.start >= peak.time || stage.end < peak.time) continue;
    unattributed -= stage.peak;
    if (largest == nullptr || stage.peak > largest->peak) largest = &stage;
  }
  const bool is_attributed = std::ranges::any_of(
      stages, [&](const Stage& stage) { return stage.peak > peak.value * 0.98; });
  if (largest != nullptr && peak.basis == PeakBasis::high_water && !is_attributed)
    largest->peak += clamp_to_zero(unattributed);
}

}  // namespace

void StageTracker::record_sample(const ProcessTree& tree, const AnonymousMemoryTracker& anonymous,
                                 Bytes required, Seconds time) {
  time_ = time;
  if (std::exchange(required_, required) == required && !tree.has_changed()) return;
  update_members(tree);
  for (const Process& process : tree.processes()) {
    if (process.current && !members_.contains(&process)) add_member(process, tree);
  }
  update_peaks(anonymous, required);
}

void StageTracker::update_members(const ProcessTree& tree) {
  ++generation_;
  for (Run& run : runs_ | std::views::values) {
    run.process_count = 0;
    run.cpu_time = {};
  }
  for (const Process& process : tree.processes()) {
    if (const auto found = members_.find(&process); found != members_.end())
      update_member(process, found->second);
  }
  remove_exited_members();
}

void StageTracker::remove_exited_members() {
  std::erase_if(members_, [&](const auto& entry) {
    const Member& member = entry.second;
    if (member.generation == generation_) return false;
    if (member.is_command) member.run->exited_cpu_time += member.cpu_time;
    if (member.setting) add_setting(settings_, *member.setting);
    return true;
  });
  for (Run& run : runs_ | std::views::values) {
    run.stage.cpu_time = std::max(run.stage.cpu_time, run.exited_cpu_time + run.cpu_time);
    if (run.process_count == 0) add_stage(stages_, make_stage(run));
  }
  std::erase_if(runs_, [](const auto& entry) { return entry.second.process_count == 0; });
}

// Returns null if the process cannot be identified yet.
StageTracker::Member* StageTracker::add_member(const Process& process, const ProcessTree& tree) {
  const auto [entry, is_new] = members_.try_emplace(&process);
  Member& member = entry->second;
  if (!is_new) return &member;
  // After an exec, a parent follows its children in the list.
  const Process* const parent = tree.find_process(process.stat.ppid);
  if (!identify_member(process,
                       parent != nullptr && parent->current ? add_member(*parent, tree) : nullptr,
                       member)) {
    members_.erase(&process);
    return nullptr;
  }
  if (member.is_command && generation_ == 1) {
    // An observer's first sample may be long after the start of the tree.
    Seconds& start = member.run->stage.start;
    start = std::min(start, compute_start_offset(process, tree));
  } else if (process.previous_faults > 0) {
    member.initial_cpu_time = process.stat.child_cpu_time;
  }
  member.io_time = time_;
  update_member(process, member);
  return &member;
}

bool StageTracker::identify_member(const Process& process, const Member* parent, Member& member) {
  if (parent != nullptr) {
    member.run = parent->run;
    member.rank_index = parent->rank_index;
    if (process.stat.fork_no_exec) return true;
  }
  const std::string& comm = process.stat.comm;
  if (member.run != nullptr && !has_memory_setting(comm)) return true;

  const std::string command_line(proc_.read_text(fmt("{}/cmdline", process.pid)));
  if (command_line.empty() && process.is_new()) return false;  // Its exec is in progress.
  const std::vector<std::string_view> arguments = split(command_line, '\0');
  // A process that has overwritten its arguments with a title may show any of them there.
  const bool has_title = command_line.empty() || arguments[0].empty() || arguments[0].contains(' ');
  const std::string name = has_title ? comm : get_command_name(arguments);
  if (member.run == nullptr && (starts_commands(name) || starts_commands(comm))) return true;

  const std::string_view environment = proc_.read_text(fmt("{}/environ", process.pid));
  member.setting = parse_memory_setting(comm, arguments, environment);
  if (member.run != nullptr) return true;
  member.is_command = true;
  member.rank_index = parse_rank_index(environment);
  member.run = &runs_.try_emplace(name, Stage{.name = name, .start = time_}).first->second;
  return true;
}

void StageTracker::update_member(const Process& process, Member& member) {
  member.cpu_time = process.stat.cpu_time + process.stat.child_cpu_time - member.initial_cpu_time;
  if (process.current) member.generation = generation_;
  if (member.run == nullptr) return;
  update_mapped_file(process, member);
  if (!process.current) return;
  const MemoryCounters& counters = *process.current;
  Run& run = *member.run;
  ++run.process_count;
  run.cpu_time += member.cpu_time;
  // VmHWM has the peaks between samples, but also counts mapped pages.
  member.max_mapped = std::max(member.max_mapped, counters.file + counters.shmem);
  const Bytes peak = std::max(counters.footprint(), counters.vm_hwm - member.max_mapped);
  if (member.setting) member.setting->peak = std::max(member.setting->peak, peak);
  run.stage.peak = std::max(run.stage.peak, peak);
  update_bytes_read(process, member);
}

// Rereading a resident page leaves no trace in the counters. But one pass over a file maps new
// pages until its end, whereas a process that rereads it keeps computing after they stop growing.
void StageTracker::update_mapped_file(const Process& process, Member& member) {
  const Seconds cpu_time = process.stat.cpu_time;
  const Bytes file = process.current ? process.current->file : Bytes();
  const Seconds mapping_time = member.cpu_time_at_level - member.cpu_time_at_mapping;
  const bool has_grown = file > member.file_level * 1.05;
  if (!has_grown && member.file_level >= kMinMappedFileSize &&
      cpu_time - member.cpu_time_at_level > std::max(kMinRereadTime, mapping_time / 2)) {
    const Bytes previous_file = process.previous ? process.previous->file : Bytes();
    add_setting(settings_, {.kind = SettingKind::mapped_file,
                            .program = process.stat.comm,
                            .size = std::max({member.file_level, file, previous_file})});
  }
  if (has_grown || file < member.file_level / 2) {
    if (member.file_level < kMinMappedFileSize) member.cpu_time_at_mapping = cpu_time;
    member.file_level = file;
    member.cpu_time_at_level = cpu_time;
  }
}

void StageTracker::update_bytes_read(const Process& process, Member& member) {
  const Bytes footprint = process.current->footprint();
  member.footprint_at_io = std::min(member.footprint_at_io, footprint);
  if (footprint < std::max(kMinLoadedSize, member.footprint_at_io + kMiB) ||
      time_ - member.io_time < std::max(Seconds(0.1), time_ / 50)) {
    return;
  }
  const Bytes bytes_read = proc_.read_io(process.pid).value_or(IoCounters{}).read;
  bytes_read_ += clamp_to_zero(bytes_read - member.bytes_read);
  member.bytes_read = std::max(member.bytes_read, bytes_read);
  member.footprint_at_io = footprint;
  member.io_time = time_;
}

// Memory that is charged to no process, such as shared segments, goes to the largest stage.
void StageTracker::update_peaks(const AnonymousMemoryTracker& anonymous, Bytes required) {
  for (Run& run : runs_ | std::views::values) {
    run.charged = run.shmem = Bytes();
    for (Bytes& charged : run.charged_by_rank | std::views::values) charged = Bytes();
  }
  Bytes uncharged = required;
  anonymous.for_each_charge([&](const Process& process, Bytes charged) {
    uncharged -= charged;
    const auto found = members_.find(&process);
    if (found == members_.end() || found->second.run == nullptr) return;
    Run& run = *found->second.run;
    run.charged += charged;
    if (process.current) run.shmem = std::max(run.shmem, process.current->shmem);
    if (const auto& rank_index = found->second.rank_index)
      run.charged_by_rank[*rank_index] += charged;
  });
  auto runs = runs_ | std::views::values;
  const auto largest =
      std::ranges::max_element(runs, {}, [](const Run& run) { return run.charged + run.shmem; });
  if (largest != runs.end()) (*largest).charged += clamp_to_zero(uncharged);
  for (Run& run : runs) {
    run.stage.peak = std::max(run.stage.peak, run.charged);
    run.stage.max_process_count = std::max(run.stage.max_process_count, run.process_count);
    for (const auto& [index, charged] : run.charged_by_rank)
      update_rank_peak(run.stage.ranks, {index, charged});
  }
}

Stage StageTracker::make_stage(const Run& run) const {
  Stage stage = run.stage;
  stage.end = time_;
  stage.duration = stage.end - stage.start;
  if (stage.ranks.size() < 2) stage.ranks.clear();  // A batch script is also rank 0.
  return stage;
}

void StageTracker::fill_measurement(const ProcessTree& tree, Measurement& measurement) {
  if (generation_ > 0) update_members(tree);  // CPU time alone does not cause a pass.
  measurement.stages = stages_;
  for (const Run& run : runs_ | std::views::values) add_stage(measurement.stages, make_stage(run));
  attribute_peak(measurement.peak, measurement.stages);
  measurement.settings = settings_;
  for (const Member& member : members_ | std::views::values) {
    if (member.setting) add_setting(measurement.settings, *member.setting);
  }
}

}  // namespace jobfit
