#include "analysis/predict/predict.hpp"

#include <gmock/gmock.h>

#include <random>

#include "analysis/predict/replay.hpp"
#include "analysis/predict/retry_sequence.hpp"
#include "analysis/sizing/recommendation.hpp"

namespace jobfit::predict {
namespace {

using testing::AllOf;
using testing::Ge;
using testing::HasSubstr;
using testing::Le;

auto is_between(Bytes min, Bytes max) { return AllOf(Ge(min), Le(max)); }

JobAttempt make_job(Bytes request, const std::string& name = "align") {
  return {.scheduler = Scheduler::slurm,
          .name = name,
          .user = "ada",
          .cores = {.allocation = 4},
          .memory = {.request = request}};
}

JobAttempt with_usage(JobAttempt job, Bytes peak, State state = State::completed,
                      Seconds elapsed = Seconds(3600)) {
  job.reported_peak = peak;
  job.state = state;
  job.elapsed = elapsed;
  return job;
}

JobAttempt with_input(JobAttempt job, Bytes size) {
  job.input_size = size;
  return job;
}

DemandEstimate estimate_demand(const JobAttempt& job) {
  const JobRecord record{job};
  return jobfit::estimate_demand({record}, classify_termination({record}).verdict);
}

std::optional<Recommendation> recommend_from_prediction(const Prediction& prediction,
                                                        const JobAttempt& job) {
  return recommend_resources({.job = job, .nodes = {}, .prediction = &prediction});
}

// Trains a model on jobs that run sequentially.
class Predictor : public testing::Test {
 protected:
  void record_runs(JobAttempt job, int count = 1) {
    for (int i = 0; i < count; ++i) {
      job.id = std::to_string(++job_count_);
      job.end = Timestamp(std::chrono::hours(2 * job_count_));
      const TrainingExample example =
          make_training_example(job, make_outcome(job, estimate_demand(job)).value());
      model_.get_user_history(job.user).add_example(example);
      model_.update_site_model(job.user, example, std::nullopt);
    }
  }
  Prediction predict_job(const JobAttempt& job, Policy policy = Policy::safe) const {
    return predict_requests(job, model_.get_user_view(job.user), {.policy = policy});
  }
  Prediction predict_job(const JobAttempt& job, const PredictionOptions& options) const {
    return predict_requests(job, model_.get_user_view(job.user), options);
  }
  Bytes predict_limit(const JobAttempt& job, Policy policy = Policy::safe) const {
    return predict_job(job, policy).get_limit(0);
  }

  const JobAttempt align_ = make_job(kGiB * 32);
  Model model_;
  int job_count_ = 0;
};

TEST_F(Predictor, KeepsTheRequestUntilThereIsEnoughHistory) {
  EXPECT_EQ(predict_limit(align_), kGiB * 32);
  record_runs(with_usage(align_, kGiB), 2);
  EXPECT_EQ(predict_limit(align_), kGiB * 32);
  EXPECT_THAT(explain_prediction(predict_job(align_)), HasSubstr("too little history"));
  EXPECT_EQ(predict_limit(make_job(kGiB * 8, "other")), kGiB * 8);
  record_runs(with_usage(align_, kGiB), 3);
  EXPECT_THAT(predict_limit(align_), is_between(kGiB * 1.01, kGiB * 2));
  EXPECT_EQ(explain_prediction(predict_job(align_)),
            "The last 5 jobs of this name needed 1.0 GiB, overhead included.");
}

TEST_F(Predictor, SuggestsNothingWithNeitherHistoryNorARequest) {
  EXPECT_EQ(recommend_from_prediction(predict_job({.name = "new"}), {}), std::nullopt);
}

TEST_F(Predictor, RaisesARequestThatJobsOverrun) {
  record_runs(with_usage(make_job(kGiB), kGiB * 5), 6);
  EXPECT_THAT(predict_limit(make_job(kGiB)), is_between(kGiB * 5, kGiB * 8));
  EXPECT_EQ(predict_job(make_job(kGiB)).recent_runs.overrun_count, 6);
}

TEST_F(Predictor, RequestsLessUnderTheLeanPolicy) {
  for (int i = 0; i < 60; ++i) record_runs(with_usage(align_, kGiB * (i % 10 == 0 ? 12 : 2)));
  EXPECT_THAT(predict_limit(align_), is_between(kGiB * 12, kGiB * 20));
  const Prediction lean = predict_job(align_, Policy::lean);
  EXPECT_THAT(lean.get_limit(0), is_between(kGiB * 2, kGiB * 3));
  EXPECT_THAT(lean.retry_sequence, testing::Contains(is_between(kGiB * 12, kGiB * 16)));
  EXPECT_NEAR(lean.kill_probability.value(), 0.1, 0.06);
}

TEST_F(Predictor, TracksDriftInBothDirections) {
  record_runs(with_usage(align_, kGiB * 2), 300);
  record_runs(with_usage(align_, kGiB * 6), 2);
  EXPECT_GE(predict_limit(align_), kGiB * 6);
  record_runs(with_usage(align_, kGiB), 70);
  EXPECT_LE(predict_limit(align_), kGiB * 1.5);
}

TEST_F(Predictor, ScalesWithTheInputEvenBeyondTheRequest) {
  for (int i = 0; i < 30; ++i) {
    const Bytes input = kGiB * (1 + i % 6);
    record_runs(with_usage(with_input(align_, input), input * 3));
  }
  EXPECT_THAT(predict_limit(with_input(align_, kGiB * 2)), is_between(kGiB * 6, kGiB * 8));
  EXPECT_THAT(predict_limit(with_input(align_, kGiB * 20)), is_between(kGiB * 60, kGiB * 90));
  EXPECT_GE(predict_limit(align_), kGiB * 18);
}

TEST_F(Predictor, LearnsFromNamesThatDifferInTheirNumbers) {
  for (int i = 0; i < 9; ++i)
    record_runs(with_usage(make_job(kGiB * 32, fmt("sample_{}", i)), kGiB));
  EXPECT_LE(predict_limit(make_job(kGiB * 32, "sample_712")), kGiB * 2);
}

TEST_F(Predictor, TreatsAKillAsALowerBound) {
  record_runs(with_usage(align_, kGiB), 50);
  JobAttempt killed = with_usage(make_job(kGiB * 2), kMiB * 900, State::out_of_memory);
  killed.memory.original_request = align_.memory.request;
  record_runs(killed);
  for (const Policy policy : {Policy::safe, Policy::lean})
    EXPECT_GE(predict_limit(align_, policy), kGiB * 3.9);
  EXPECT_EQ(predict_job(align_).basis, Basis::last_kill);
}

TEST_F(Predictor, DownweightsEarlyCrashes) {
  record_runs(with_usage(align_, kMiB * 40, State::failed, Seconds(3)), 40);
  EXPECT_EQ(predict_limit(align_), kGiB * 32);
  record_runs(with_usage(align_, kGiB * 9), 4);
  record_runs(with_usage(align_, kMiB * 40, State::failed, Seconds(3)), 20);
  EXPECT_GE(predict_limit(align_, Policy::lean), kGiB * 9);
}

TEST_F(Predictor, NeverShrinksARequestOnALowerBound) {
  JobAttempt launcher = align_;
  launcher.measured_peak = kMiB * 5;
  launcher.coverage = Coverage::partial;
  launcher.state = State::completed;
  record_runs(launcher, 20);
  record_runs(with_usage(align_, kGiB, State::timeout), 5);
  EXPECT_GE(predict_limit(align_, Policy::lean), kGiB * 32);
}

TEST_F(Predictor, SizesLimitFromEnforcedAndRequestFromRequiredMemory) {
  JobAttempt forking = with_usage(align_, kMiB * 1705);
  forking.measured_peak = kMiB * 100;
  forking.coverage = Coverage::complete;
  forking.enforced = EnforcedMetric::rss_sum;
  record_runs(forking, 10);
  EXPECT_GE(recommend_from_prediction(predict_job(align_), align_)->memory_request.request,
            kMiB * 1705);
  EXPECT_THAT(explain_prediction(predict_job(align_)),
              HasSubstr("the scheduler may count up to 1.7 GiB"));
  const MemoryRequest lsf =
      recommend_from_prediction(predict_job(align_), {.scheduler = Scheduler::lsf})->memory_request;
  EXPECT_THAT(lsf.request, is_between(kMiB * 100, kMiB * 256));
  EXPECT_GE(lsf.limit, kMiB * 1705);
}

TEST_F(Predictor, ExcludesReclaimableCacheUnderACgroup) {
  JobAttempt writer = with_usage(align_, kGiB * 20);
  writer.measured_peak = writer.enforced_peak = kGiB;
  writer.coverage = Coverage::complete;
  writer.enforced = EnforcedMetric::cgroup_charge;
  record_runs(writer, 10);
  EXPECT_THAT(predict_limit(align_), is_between(kGiB, kGiB * 1.5));
}

TEST_F(Predictor, DoesNotRaiseARequestThatCacheAlwaysFills) {
  JobAttempt writer = with_usage(align_, kGiB * 32);
  writer.memory.limit = writer.memory.request;
  record_runs(writer, 30);
  EXPECT_EQ(predict_limit(align_), kGiB * 32);
}

TEST_F(Predictor, RetainsARareJobAfterALargeBurst) {
  record_runs(with_usage(align_, kGiB), 5);
  for (int i = 0; i < 5000; ++i)
    record_runs(with_usage(make_job(kGiB * 32, fmt("burst_{}", i)), kGiB * 20));
  EXPECT_EQ(predict_job(align_).recent_runs.completed_count, 5);
  EXPECT_LT(model_.get_user_view("ada").examples.size(), 600);
}

TEST_F(Predictor, DoesNotRaiseARequestBecauseJobsWithLargerRequestsUsedMore) {
  for (int i = 0; i < 20; ++i)
    record_runs(with_usage(make_job(kGiB * 200, fmt("array_{}", i)), kGiB * 150));
  for (const Policy policy : {Policy::safe, Policy::lean})
    EXPECT_LE(predict_limit(make_job(kGiB * 30, "array_99"), policy), kGiB * 30);
}

TEST_F(Predictor, RaisesARequestThatSimilarNamesOutgrew) {
  for (int i = 0; i < 5; ++i)
    record_runs(
        with_usage(make_job(kGiB * 4, fmt("sample_{}", i)), kGiB * 4, State::out_of_memory));
  EXPECT_GE(predict_limit(make_job(kGiB * 4, "sample_99")), kGiB * 8);
}

TEST_F(Predictor, LearnsNothingFromTheKillsOfUnrelatedJobs) {
  for (size_t i = 1; i < 20; ++i) {
    JobAttempt killed =
        with_usage(make_job(kGiB * 4, std::string(i, 'k')), {}, State::out_of_memory);
    killed.reported_peak.reset();
    record_runs(killed);
  }
  const Prediction prediction = predict_job(make_job(kGiB * 4, "new"));
  EXPECT_EQ(prediction.get_limit(0), kGiB * 4);
  EXPECT_EQ(prediction.basis, Basis::too_little_history);
}

TEST_F(Predictor, SeparatesJobsWithoutNamesByTheirRequests) {
  record_runs(with_usage(make_job(kGiB * 2, ""), kGiB), 20);
  record_runs(with_usage(make_job(kGiB * 100, ""), kGiB * 70), 20);
  EXPECT_THAT(predict_limit(make_job(kGiB * 2, "")), is_between(kGiB, kGiB * 2));
  EXPECT_THAT(predict_limit(make_job(kGiB * 100, "")), is_between(kGiB * 70, kGiB * 90));
}

TEST_F(Predictor, KeepsTheRequestWhereEarlierRunsMispredictedLaterOnes) {
  record_runs(with_usage(align_, kGiB), 5);
  record_runs(with_usage(align_, kGiB * 8));
  record_runs(with_usage(align_, kGiB), 5);
  const Prediction prediction = predict_job(align_);
  EXPECT_EQ(prediction.get_limit(0), kGiB * 32);
  EXPECT_THAT(explain_prediction(prediction), HasSubstr("far more than those before them"));
  record_runs(with_usage(align_, kGiB * 8), 30);
  EXPECT_THAT(predict_limit(align_), is_between(kGiB * 8, kGiB * 12));
}

TEST_F(Predictor, LowersOnlyTheReservationUnderAKeptLimit) {
  for (int i = 0; i < 60; ++i) record_runs(with_usage(align_, kGiB * (i % 10 == 0 ? 12 : 2)));
  const Prediction prediction = predict_job(align_, {.is_limit_kept = true});
  EXPECT_TRUE(prediction.is_limit_kept);
  EXPECT_EQ(prediction.get_limit(0), kGiB * 32);
  EXPECT_THAT(prediction.required, is_between(kGiB * 2, kGiB * 3));
}

TEST_F(Predictor, TreatsRunningSiblingsAsLowerBounds) {
  const auto predict_with_sibling = [&](Seconds elapsed, std::optional<Bytes> peak) {
    const std::vector siblings(8, RunningSibling{elapsed, peak});
    return predict_job(align_, {.running_siblings = siblings}).get_limit(0);
  };
  EXPECT_EQ(predict_with_sibling(Seconds(60), kGiB), kGiB * 32);
  EXPECT_GT(predict_with_sibling(Seconds(60), kGiB * 31), kGiB * 40);
  record_runs(with_usage(align_, kGiB * 2), 8);
  EXPECT_THAT(predict_with_sibling(Seconds(3000), kGiB * 2), is_between(kGiB * 2, kGiB * 4));
  EXPECT_GE(predict_with_sibling(Seconds(3000), kGiB * 6), kGiB * 9);
  // The jobs that have ended ran for an hour, so they are not like these.
  EXPECT_GE(predict_with_sibling(Seconds(20000), std::nullopt), kGiB * 24);
}

std::vector<JobAttempt> make_random_jobs(std::mt19937& random, int count) {
  std::lognormal_distribution<double> noise(0, 0.5);
  std::vector<JobAttempt> jobs;
  for (int i = 0; i < count; ++i) {
    const int kind = static_cast<int>(random() % 6);
    JobAttempt job = with_usage(make_job(kGiB * 16, std::string(1 + kind, 'a')),
                                kGiB * (1 + kind) * noise(random));
    job.id = std::to_string(i);
    job.user = std::string(1 + random() % 3, 'u');
    job.submit = Timestamp(std::chrono::minutes(i / 2));
    job.elapsed = Seconds(60 * (random() % 40));
    job.end = *job.submit + duration_cast<std::chrono::seconds>(*job.elapsed);
    jobs.push_back(job);
  }
  return jobs;
}

std::vector<std::vector<Bytes>> replay_jobs(const std::vector<JobAttempt>& jobs, Policy policy) {
  Replay replay({.policy = policy});
  std::vector<std::vector<Bytes>> sequences;
  sequences.reserve(jobs.size());
  for (const JobAttempt& job : jobs)
    sequences.push_back(
        replay.replay_job(make_replay_job(job, estimate_demand(job))).retry_sequence);
  return sequences;
}

TEST_F(Predictor, LaterCompletedRunResolvesAKill) {
  const JobAttempt small = make_job(kGiB * 4);
  record_runs(with_usage(small, kGiB * 4, State::out_of_memory));
  EXPECT_TRUE(predict_job(small).repeats_kill);
  EXPECT_FALSE(predict_job(make_job(kGiB * 6)).repeats_kill);
  record_runs(with_usage(make_job(kGiB * 9), kGiB * 5), 3);
  EXPECT_THAT(predict_limit(small), is_between(kGiB * 5, kGiB * 7.5));
}

TEST(Replay, PredictionsDoNotDependOnFutureOutcomes) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    std::mt19937 random(seed);
    const auto policy = seed % 2 == 0 ? Policy::safe : Policy::lean;
    std::vector<JobAttempt> jobs = make_random_jobs(random, 600);
    const auto before = replay_jobs(jobs, policy);
    const size_t cutoff_index = 101 + 2 * (random() % 200);
    for (JobAttempt& job : jobs) {
      if (job.end < jobs[cutoff_index].submit) continue;
      job = with_usage(job, kGiB * 70, State::out_of_memory, Seconds(1));
      job.end = std::max(jobs[cutoff_index].submit, job.submit);
    }
    const auto after = replay_jobs(jobs, policy);
    EXPECT_TRUE(std::ranges::equal(std::span(before).first(cutoff_index + 1),
                                   std::span(after).first(cutoff_index + 1)));
    EXPECT_NE(before.back(), after.back());
  }
}

TEST(Replay, SafePolicyHasALowKillRateOutOfSample) {
  std::mt19937 random(7);
  Replay replay({.policy = Policy::safe});
  BacktestComparison comparison;
  for (const JobAttempt& job : make_random_jobs(random, 4000)) {
    const ReplayJob replay_job = make_replay_job(job, estimate_demand(job));
    comparison.add_job(replay_job, replay.replay_job(replay_job));
  }
  EXPECT_LE(comparison.suggested.kill_count, 80);
  EXPECT_LT(comparison.suggested.wasted_gib_hours, comparison.requested.wasted_gib_hours * 0.8);
}

TEST(Replay, StatedRiskMatchesObservedKills) {
  std::mt19937 random(3);
  Replay replay({.policy = Policy::lean});
  BacktestComparison comparison;
  for (const JobAttempt& job : make_random_jobs(random, 2000)) {
    const ReplayJob replay_job = make_replay_job(job, estimate_demand(job));
    comparison.add_job(replay_job, replay.replay_job(replay_job));
  }
  const BacktestMetrics& metrics = comparison.suggested;
  ASSERT_GT(metrics.observed_kill_count, 100);
  EXPECT_NEAR(metrics.predicted_kill_count / static_cast<double>(metrics.observed_kill_count), 1,
              0.3);
}

TEST(Replay, NeverRaisesARequestThatNoJobOutgrew) {
  for (unsigned seed = 0; seed < 4; ++seed) {
    std::mt19937 random(seed);
    std::vector<JobAttempt> jobs = make_random_jobs(random, 300);
    for (JobAttempt& job : jobs) {
      job.name += job.id;  // Each is the first of its name, and has related names.
      job.memory.request = *job.reported_peak * (1.01 + static_cast<double>(random() % 8));
    }
    const auto sequences = replay_jobs(jobs, seed % 2 == 0 ? Policy::safe : Policy::lean);
    for (const auto& [job, sequence] : std::views::zip(jobs, sequences))
      ASSERT_LE(sequence.front(), job.memory.request) << "seed " << seed << ", job " << job.id;
  }
}

TEST(RetrySequence, IsOptimalAmongAllSubsets) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::vector<CandidateRequest> candidates;
    CandidateRequest candidate{Bytes(), 1, 1};
    while (candidates.size() < 9) {
      candidate.size += kMiB * (1 + random() % 500);
      candidate.exceedance_probability *= static_cast<double>(random() % 101) / 100;
      candidate.exceedance_time_share *= static_cast<double>(random() % 101) / 100;
      candidates.push_back(candidate);
    }
    candidates.back() = {candidate.size};
    const KillPenalty kill_penalty{kMiB * (random() % 3000), kMiB * (random() % 3000)};
    const auto compute_cost = [&](const std::vector<CandidateRequest>& sequence) {
      double total = 0;
      double remaining_share = 1;
      for (const CandidateRequest& step : sequence) {
        total += step.size / kMiB * std::exchange(remaining_share, step.exceedance_time_share) +
                 kill_penalty.per_kill / kMiB * step.exceedance_probability +
                 kill_penalty.per_time_share / kMiB * step.exceedance_time_share;
      }
      return total;
    };
    const double optimal_cost = compute_cost(optimize_retry_sequence(candidates, kill_penalty));
    for (unsigned subset_mask = 256; subset_mask < 512; ++subset_mask) {
      std::vector<CandidateRequest> other;
      for (size_t i = 0; i < candidates.size(); ++i) {
        if ((subset_mask >> i & 1) != 0) other.push_back(candidates[i]);
      }
      ASSERT_LE(optimal_cost, compute_cost(other) + 1e-6);
    }
  }
}

}  // namespace
}  // namespace jobfit::predict
