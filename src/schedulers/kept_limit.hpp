#pragma once

// What it takes, under each scheduler, to lower a job's reservation and keep its owner's request as
// the limit.

#include "schedulers/backend.hpp"
#include "schedulers/sizing_mark.hpp"

namespace jobfit {

// The code of a finding that the scheduler would hold a job to its lowered reservation.
inline constexpr const char* kReservationEnforcedCode = "site_enforces_reservation";

// A function that is marked optional may be null.
struct KeptLimitSupport {
  // Optional: the scheduler's settings on this host that rule out kept limits. Fails if they cannot
  // be read. `cgroup_root` is the mount point of the memory controller, or empty.
  Result<std::vector<Finding>> (*find_site_blockers)(const Path& cgroup_root);
  // A clause that says why the reservation of `submission` must not be lowered, or "".
  std::string (*find_job_blocker)(const Submission& submission);
  // The option whose value carries the mark to the agent. If empty, the job's environment does.
  std::string_view comment_option;
  // Optional: the largest request on one host that the site would grant the job, if it has one.
  Result<std::optional<Bytes>> (*query_max_request)(const Allocation& allocation);
  // The complete options, for make_requeue_commands, that give the running `job` its `request`.
  Result<std::vector<std::string>> (*query_requeue_options)(const JobContext& job, Bytes request,
                                                            const Config& config);
  // A sentence on what lets root on a node requeue jobs. Empty if it always may.
  std::string_view requeue_permission;
};

// Sets the original request of `job` from `mark`, and a kept limit as its `host_limit` unless it
// has one. The job's owner can write any mark, so `max_request` caps both values.
void apply_sizing_mark(JobContext& job, const SizingMark& mark,
                       std::optional<Bytes> max_request = std::nullopt);

inline Finding make_reservation_enforced_finding(std::string evidence, std::string fix) {
  return {kReservationEnforcedCode, "The scheduler would stop a job at its lowered reservation.",
          std::move(evidence), std::move(fix)};
}

// `options` with `request` as their reservation, and without those that set no memory.
std::vector<std::string> replace_reservation(Scheduler scheduler, std::vector<std::string> options,
                                             Bytes request, const Config& config);

inline constexpr const char* kNotRequeueableClause = "it cannot be requeued";

}  // namespace jobfit
