#pragma once

// What a pass knows about one user's jobs: earlier changes, records and the predictor's model.

#include "analysis/resize/resize_policy.hpp"
#include "services/resize/user_pass.hpp"
#include "store/user_model.hpp"

namespace jobfit {

// How a job came by its current request.
struct RequestOrigin {
  std::optional<MemoryRequest> original;  // Absent if the current request is the owner's.
  std::optional<Bytes> input_size;
  bool has_kept_limit = false;     // Its SizingMark has one.
  bool is_owner_override = false;  // The owner has replaced a request that jobfit had set.
};

class JobFacts {
 public:
  // `selected` points into `jobs`.
  JobFacts(const UserPassContext& context, std::span<const QueuedJob> jobs,
           std::span<const QueuedJob* const> selected);

  const SiblingsById& siblings() const { return siblings_; }
  const Sibling* find_sibling(const QueuedJob& job) const;

  // The logged changes that cover `job`, oldest first.
  std::vector<const RequestChange*> find_changes(const QueuedJob& job) const;
  std::span<const RequestChange> get_array_changes(const QueuedJob& job) const {
    return changes_.get_changes(job.id);
  }
  void add_change(const RequestChange& change) { changes_.add_change(change); }

  // Whether any job with the name pattern of `job` has ended or is running.
  bool has_evidence(const QueuedJob& job) const;

  // Jobs with equal keys get the same decision, until their scripts are read.
  std::string make_decision_key(const QueuedJob& job) const;

  RequestOrigin find_origin(const QueuedJob& job, const Submission& current) const;
  ArrayOutcomes count_outcomes(const QueuedJob& job) const;
  std::vector<predict::RunningSibling> find_running_siblings(const QueuedJob& job,
                                                             Bytes original_request) const;
  predict::UserModelView get_model_view() const {
    return {user_model_.user_history.examples(), *user_model_.site};
  }

  // Records the original request and the kept limit of the jobs of `change`, which are among
  // `jobs`.
  void write_submission_notes(const RequestChange& change);

 private:
  SiblingQuery make_sibling_query(std::span<const QueuedJob* const> selected) const;
  void add_sibling(Sibling& sibling);
  std::optional<JobAttempt> read_submission_note(std::string_view id) const;

  struct RunningJob {
    std::optional<Bytes> original_request;
    predict::RunningSibling sibling;
  };

  const UserPassContext& context_;
  ResizeState::UserState& state_;
  std::map<std::string_view, const QueuedJob*> first_job_by_number_;
  std::map<std::string, std::string, std::less<>> note_name_by_number_;
  mutable std::map<std::string_view, std::optional<JobAttempt>> notes_;  // Read on first use.
  ChangesByJob changes_;
  SiblingsById siblings_;
  UserModel user_model_;
  std::set<FeatureHash> known_names_;
  std::set<FeatureHash> known_patterns_;
  std::multimap<FeatureHash, RunningJob> running_by_pattern_;
  std::span<const QueuedJob> jobs_;
};

// The usage of a running job so far, if the scheduler or a measurement has it.
std::optional<Bytes> get_running_peak(const Sibling& sibling);

}  // namespace jobfit
