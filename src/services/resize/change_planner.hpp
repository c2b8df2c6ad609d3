#pragma once

// Turns the decisions for one user's jobs into changes.

#include "services/resize/job_facts.hpp"

namespace jobfit {

struct JobPlan {
  std::optional<PlannedChange> change;  // Without its IDs.
  std::string reason;                   // Why there is no change.
  bool is_blocked = false;              // See ResizeDecision.

  bool is_raise() const {
    return change && change->change.request >= change->change.previous_request;
  }
};

class ChangePlanner {
 public:
  ChangePlanner(const UserPassContext& context, const JobFacts& facts)
      : context_(context), facts_(facts) {}

  // Without `details` a plan assumes that the script permits it, so it must not be executed.
  JobPlan plan_waiting_job(const QueuedJob& job, const QueuedJobDetails* details) const;
  JobPlan plan_running_job(const QueuedJob& job, const QueuedJobDetails* details) const;
  JobPlan plan_killed_job(const QueuedJob& job, const Sibling& killed,
                          const QueuedJobDetails& details) const;

  // Whether a running job's reservation can be lowered below its limit at this site.
  bool can_shrink_jobs() const;

 private:
  // A job's current request, and the values that its ResizeInput refers to.
  struct SizedJob {
    const QueuedJob& job;
    Submission current;
    RequestOrigin origin;
    std::vector<predict::RunningSibling> running_siblings;
    HookConstraints constraints;
  };

  SizedJob describe_job(const QueuedJob& job, const QueuedJobDetails* details) const;
  HookConstraints find_constraints(const SizedJob& sized, const QueuedJobDetails* details) const;
  ResizeInput make_input(const SizedJob& sized) const;
  bool can_keep_limit(const SizedJob& sized) const;
  PlannedChange make_change(const SizedJob& sized, ChangeKind kind,
                            const MemoryRequest& memory_request, std::string reason) const;

  const UserPassContext& context_;
  const JobFacts& facts_;
};

}  // namespace jobfit
