#pragma once

#include "analysis/simulate/workload.hpp"

namespace jobfit::simulate {

enum class AttemptResult { finished, limit_kill, guard_kill };
constexpr auto get_enum_names(AttemptResult) {
  return std::array{"finished", "limit_kill", "guard_kill"};
}

// One simulated run of a job.
struct Attempt {
  JobIndex job = 0;
  int number = 0;         // From 0.
  Timestamp queued_time;  // The job's submission, or the end of its previous attempt.
  Timestamp start_time;
  Timestamp end_time;
  JobSizing sizing;
  AttemptResult result{};
};

// Supplies the simulated jobs' requests. Successive calls have non-decreasing times.
class RequestSizer {
 public:
  virtual ~RequestSizer() = default;

  // For the first attempt of `job`.
  virtual JobSizing size_job(JobIndex job, Timestamp now) = 0;

  // Whether waiting jobs are sized again when `is_outdated`.
  virtual bool resizes_waiting_jobs() const { return false; }
  virtual bool is_outdated(JobIndex /*job*/, Timestamp /*sizing_time*/, Timestamp /*now*/) {
    return false;
  }

  // The end time and the result are not known yet.
  virtual void on_attempt_start(const Attempt& /*attempt*/) {}
  virtual void on_attempt_end(const Attempt& /*attempt*/) {}
};

// Gives each job its element of `sizings` or, if `sizings` is empty, its owner's request.
class FixedSizer final : public RequestSizer {
 public:
  explicit FixedSizer(const Workload& workload, std::span<const JobSizing> sizings = {})
      : workload_(workload), sizings_(sizings) {}

  JobSizing size_job(JobIndex job, Timestamp /*now*/) override {
    return sizings_.empty() ? JobSizing{workload_.jobs[job].owner_request} : sizings_[job];
  }

 private:
  const Workload& workload_;
  std::span<const JobSizing> sizings_;
};

}  // namespace jobfit::simulate
