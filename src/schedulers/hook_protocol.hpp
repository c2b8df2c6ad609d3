#pragma once

#include "model/job_record.hpp"
#include "schedulers/syntax.hpp"

namespace jobfit {

// Disables resizing if it appears in a script comment or in any option.
inline constexpr std::string_view kOptOutMarker = "jobfit:keep";

struct HookResponse {
  std::vector<OptionChange> changes;
  std::string mark_assignment;  // NAME=value for the job's environment, if there are changes.
  std::vector<std::string> messages;
  bool rejects_job = false;
  int rejection_status = 0;  // The exit status with which the hook rejects a job.
};

struct HookRequest {
  Submission submission;
  std::string user;                   // Empty for the current user.
  std::string read_only_reason;       // Why the hook cannot change the request, or empty.
  std::string commands;               // Script text that is too inexact for line-based lint rules.
  bool has_unreadable_limit = false;  // The job's memory limit could not be read.
};

struct EndedJob {
  JobRecord record;
  std::optional<Path> output_path;  // Absent if it is the hook's standard output.
};

struct SubmitHookContext {
  std::span<const std::string> arguments;
  std::string& script;  // From standard input, for a hook that filters it.
  const Config& config;
  std::function_ref<Result<HookResponse>(const HookRequest&, const Config&)> handle_request;
};

struct EndHookContext {
  std::span<const std::string> arguments;
  const Config& config;
  // The job that this process belongs to, from its variables and its cgroup.
  std::function_ref<Result<JobRecord>()> read_current_job;
};

// How a scheduler calls hooks. After an error the job must proceed unchanged.
struct HookProtocol {
  // Reads a submission and applies the response of `handle_request`. Null if the scheduler's hook
  // is a script that calls `jobfit hook options`.
  Result<HookResponse> (*run_submit_hook)(const SubmitHookContext& context);
  Result<std::optional<EndedJob>> (*read_ended_job)(const EndHookContext& context);
};

}  // namespace jobfit
