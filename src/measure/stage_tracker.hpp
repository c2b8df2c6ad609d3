#pragma once

#include <map>
#include <unordered_map>

#include "measure/anonymous_memory_tracker.hpp"

namespace jobfit {

// Divides the usage of a process tree among its commands, and finds their memory settings.
//
// Shells and launchers belong to no stage. Any other process that they start is a command, and its
// descendants belong to its stage. /proc is read only for a new command or a growing process.
class StageTracker {
 public:
  explicit StageTracker(ProcFs& proc) : proc_(proc) {}

  // Call after each refresh of `tree`. `required` is the usage of the whole tree at `time`.
  void record_sample(const ProcessTree& tree, const AnonymousMemoryTracker& anonymous,
                     Bytes required, Seconds time);

  // See TimelinePoint::bytes_read.
  Bytes bytes_read() const { return bytes_read_; }

  // Sets the stages and settings of `measurement`, whose peak must already be set.
  void fill_measurement(const ProcessTree& tree, Measurement& measurement);

 private:
  struct Run {
    Stage stage;
    Seconds exited_cpu_time{};  // Of the commands that a shell or launcher has reaped.
    // These are sums over the members at the latest sample.
    int process_count = 0;
    Seconds cpu_time{};
    Bytes charged;
    Bytes shmem;
    std::map<int, Bytes> charged_by_rank;
  };
  struct Member {
    Run* run = nullptr;       // Null for a shell or a launcher.
    bool is_command = false;  // Its parent is not in `run`.
    std::optional<int> rank_index;
    std::optional<MemorySetting> setting;
    std::uint64_t generation = 0;  // Of the latest pass in which the process was alive.
    Seconds cpu_time{};            // Includes reaped children, less initial_cpu_time.
    Seconds initial_cpu_time{};    // Spent by the children of an earlier image, before exec.
    Bytes max_mapped;              // File and shared pages.

    Bytes file_level;  // Raised in steps as mapped file pages become resident.
    Seconds cpu_time_at_level{};
    Seconds cpu_time_at_mapping{};

    Bytes footprint_at_io;
    Bytes bytes_read;
    Seconds io_time{};
  };

  void update_members(const ProcessTree& tree);
  void remove_exited_members();
  Member* add_member(const Process& process, const ProcessTree& tree);
  bool identify_member(const Process& process, const Member* parent, Member& member);
  void update_member(const Process& process, Member& member);
  void update_mapped_file(const Process& process, Member& member);
  void update_bytes_read(const Process& process, Member& member);
  void update_peaks(const AnonymousMemoryTracker& anonymous, Bytes required);
  Stage make_stage(const Run& run) const;

  ProcFs& proc_;
  std::unordered_map<const Process*, Member> members_;  // The keys are never dereferenced.
  std::map<std::string, Run> runs_;                     // The stages that are running, by name.
  std::vector<Stage> stages_;
  std::vector<MemorySetting> settings_;
  std::uint64_t generation_ = 0;
  Seconds time_{};
  Bytes required_;
  Bytes bytes_read_;
};

}  // namespace jobfit
