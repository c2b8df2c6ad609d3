#pragma once

#include "model/job_attempt.hpp"

namespace jobfit {

// The facts about a scheduler that scheduler-independent code depends on.
struct SchedulerTraits {
  // A job's limit can be above its request.
  bool has_separate_limit = false;
  // The scheduler may raise a job's core count before it records the count as requested.
  bool may_raise_requested_cores = false;
  // A record's limit is its allocation.
  bool limit_is_allocation = false;
  // The usual memory request is a limit on address space.
  bool requests_address_space = false;
  // A limit on address space has its own option, so it is never the job's request.
  bool has_separate_address_space_limit = false;
  // A request is for each slot, and a record may lack the slot count.
  bool requests_per_slot = false;
  // A record that states a memory kill without a usage value describes a kill by the kernel. Its
  // peak is the last sample before the kill.
  bool reports_kernel_kills = false;
  // The prefix of the reason that a record gives for a kill by the kernel. May be empty.
  std::string_view kernel_kill_reason;
  // The only trace of a kill by the kernel is exit status 137, with a peak from an earlier sample.
  bool omits_kernel_kills = false;
  // A request is also the RLIMIT_DATA of each process: one per core always, and a total on one
  // node.
  bool limits_process_data = false;
  // An exit status keeps only its low seven bits, and is 0 for some jobs that the scheduler ended.
  bool has_lossy_exit_status = false;
  // A record's swap value may be address space.
  bool reports_address_space_as_swap = false;
  // The listed memory of a node is what jobs may request, not what is installed.
  bool lists_usable_node_memory = false;
  // The listing of nodes names every queue.
  bool lists_all_queues = false;
  // A job's RLIMIT_AS or RLIMIT_RSS comes from its request, not from the submitter's shell.
  bool sets_address_space_rlimit = true;
  bool sets_resident_rlimit = true;
  // The names of a job's output files if its record has none, separated by spaces. %j is the job
  // ID and %x its name. They are relative to the job's working directory.
  std::string_view default_output_names;
  // Replaces the display name in a narrow column. May be empty.
  std::string_view abbreviation;
  // Completes "Ask your administrator to ..." after a miscounted kill.
  std::string_view miscount_fix = "enforce memory with cgroups";
};

// The default traits for a job of no scheduler, such as one from a trace.
const SchedulerTraits& get_traits(std::optional<Scheduler> scheduler);

}  // namespace jobfit
