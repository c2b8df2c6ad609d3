#pragma once

// Sizes simulated jobs as take-over does, with a predictor that learns from the simulated attempts.

#include <map>
#include <unordered_map>

#include "analysis/predict/online_model.hpp"
#include "analysis/simulate/request_sizer.hpp"
#include "analysis/simulate/take_over.hpp"

namespace jobfit::simulate {

class LearningSizer final : public RequestSizer {
 public:
  // `workload` was made from `jobs`. Those that ended before its first submission train the
  // predictor at once. The arguments must outlive the sizer.
  LearningSizer(std::span<const RecordedJob> jobs, const Workload& workload,
                const TakeOverSettings& settings);

  JobSizing size_job(JobIndex job, Timestamp now) override;
  bool resizes_waiting_jobs() const override {
    return settings_.decision_time == predict::DecisionTime::start;
  }
  // Whether an attempt of the job's user has ended since `sizing_time`.
  bool is_outdated(JobIndex job, Timestamp sizing_time, Timestamp now) override;
  void on_attempt_start(const Attempt& attempt) override;
  void on_attempt_end(const Attempt& attempt) override;

  // The sizing with which each job of the workload started.
  std::span<const JobSizing> first_sizings() const { return first_sizings_; }

 private:
  using SiblingKey = std::tuple<std::string_view, FeatureHash, std::optional<Bytes>>;

  const RecordedJob& get_recorded_job(JobIndex job) const {
    return jobs_[workload_.jobs[job].recorded_index];
  }
  SiblingKey get_sibling_key(JobIndex job) const;
  std::vector<predict::RunningSibling> list_running_siblings(JobIndex job, Timestamp now) const;
  void train_until(Timestamp now);

  std::span<const RecordedJob> jobs_;
  const Workload& workload_;
  const TakeOverSettings& settings_;
  predict::OnlineModel model_;
  std::unordered_map<std::string, Timestamp> last_end_by_user_;
  std::map<SiblingKey, std::map<JobIndex, Timestamp>> start_times_by_sibling_key_;
  // The last result of size_job, until the model changes.
  std::optional<std::pair<JobIndex, JobSizing>> cached_sizing_;
  std::vector<JobSizing> first_sizings_;
};

}  // namespace jobfit::simulate
