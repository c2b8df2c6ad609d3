#include "schedulers/kept_limit.hpp"

#include <gmock/gmock.h>

#include "analysis/explain/explanation.hpp"
#include "analysis/guard/victim_selection.hpp"
#include "analysis/sizing/hook_policy.hpp"
#include "model/merge.hpp"
#include "model/usage.hpp"

namespace jobfit {
namespace {

MemoryRequest recommend_reservation(const JobAttempt& job, Bytes reservation,
                                    const RequestLowerBound& lower_bound = {}) {
  const predict::Prediction prediction{.basis = predict::Basis::similar_jobs,
                                       .retry_sequence = {kGiB * 16},
                                       .required = reservation,
                                       .is_limit_kept = true};
  return recommend_resources(
             {.job = job, .nodes = {}, .prediction = &prediction, .lower_bound = lower_bound})
      .value()
      .memory_request;
}

TEST(KeptLimit, RecommendationChangesOnlyTheReservation) {
  const JobAttempt job{.scheduler = Scheduler::slurm, .memory = {.request = kGiB * 16}};
  EXPECT_EQ(recommend_reservation(job, kGiB * 2).request, kGiB * 2);
  EXPECT_EQ(recommend_reservation(job, kGiB * 2).limit, kGiB * 16);
  const MemoryRequest bounded = recommend_reservation(job, kGiB * 2, {kGiB * 20, kGiB * 20});
  EXPECT_EQ(bounded.request, kGiB * 16);
  EXPECT_EQ(bounded.limit, kGiB * 16);
  const JobAttempt lowered{.memory = {.original_request = kGiB * 16, .request = kGiB * 4}};
  EXPECT_EQ(recommend_reservation(lowered, kGiB * 6).limit, kGiB * 16);
  const JobAttempt lsf_job{.scheduler = Scheduler::lsf,
                           .memory = {.request = kGiB * 16, .limit = kGiB * 20}};
  EXPECT_EQ(recommend_reservation(lsf_job, kGiB * 2).limit, kGiB * 20);
}

TEST(KeptLimit, CommentHoldsOneMarkBesideTheOwnersText) {
  const std::string first = append_sizing_mark("rule a", {.request = kGiB, .kept_limit = kGiB * 4});
  const std::string second = append_sizing_mark(first, {.request = kMiB, .kept_limit = kGiB});
  EXPECT_EQ(second, "rule a JOBFIT_SIZED=1048576:::1073741824");
  EXPECT_EQ(find_sizing_mark(second + " more").value().kept_limit, kGiB);
  EXPECT_FALSE(find_sizing_mark("rule a"));
}

TEST(KeptLimit, MarkCannotExceedTheMaximumOrLowerTheLimit) {
  const auto get_limit = [](Bytes claimed, int node_count) {
    JobContext job{.nodes = node_count, .host_request = kGiB * 2};
    apply_sizing_mark(job, {.original_request = claimed, .kept_limit = claimed}, kGiB * 8);
    return job.host_limit;
  };
  EXPECT_EQ(get_limit(kTiB, 1), kGiB * 8);
  EXPECT_EQ(get_limit(kGiB, 1), kGiB * 2);
  EXPECT_EQ(get_limit(kTiB, 2), std::nullopt);
}

TEST(KeptLimit, GuardEndsOneOfManySlightlyUnderestimatedElements) {
  HostSnapshot host{{kGiB * 64, kGiB * 2}};
  host.jobs.assign(30, {.required = kGiB * 2, .reserved = kGiB * 1.8, .kept_limit = kGiB * 8});
  host.jobs[7].required += kMiB;
  const Victim victim = select_memory_victim(host, {}).value();
  EXPECT_EQ(victim.index, 7);
  EXPECT_EQ(victim.cause, GuardCause::lowered_reservation);
  host.jobs[7].required = kGiB * 9;
  EXPECT_EQ(select_memory_victim(host, {}).value().cause, GuardCause::shortage);
}

TEST(KeptLimit, AllowanceAppliesToTheOwnersRequest) {
  const JobHostUsage job{
      .required = kGiB * 8.5, .reserved = kGiB, .kept_limit = kGiB * 8, .is_limit_held = true};
  EXPECT_TRUE(MemoryPolicy().exceeds_limit(job));
  EXPECT_FALSE(MemoryPolicy{.limit_percent = 10}.exceeds_limit(job));
}

TEST(KeptLimit, UseAboveALoweredReservationIsNoOverrun) {
  const JobAttempt accounted{
      .scheduler = Scheduler::slurm,
      .elapsed = Seconds(600),
      .memory = {.request = kGiB * 2, .allocation = kGiB * 2, .limit = kGiB * 2},
      .reported_peak = kGiB * 6,
      .state = State::completed};
  const JobAttempt noted{.memory = {.original_request = kGiB * 16, .limit = kGiB * 16}};
  for (auto [job, other] : {std::pair(accounted, noted), std::pair(noted, accounted)}) {
    merge_missing_fields(job, other);
    EXPECT_EQ(job.memory.limit, kGiB * 16);
    EXPECT_EQ(compute_memory_efficiency(job), 1);
    const JobRecord record{job};
    EXPECT_THAT(explain_termination({record}).findings, testing::IsEmpty());
  }
}

TEST(KeptLimit, TerminationWithinTheRequestIsNoEvidenceOfATooSmallRequest) {
  const JobRecord record{
      {.scheduler = Scheduler::slurm,
       .memory = {.original_request = kGiB * 16, .request = kGiB * 2, .limit = kGiB * 16},
       .measured_peak = kGiB * 6,
       .coverage = Coverage::complete,
       .state = State::cancelled}};
  const Measurement measurement{
      .actions = {{now(), GuardCause::lowered_reservation, GuardStep::terminate, true}}};
  const Explanation explanation = explain_termination({record, &measurement});
  EXPECT_EQ(explanation.verdict, Verdict::host_out_of_memory);
  EXPECT_EQ(explanation.demand.killed_at, std::nullopt);
  EXPECT_EQ(explanation.demand.retained_allocation, kGiB * 16);
  EXPECT_FALSE(explanation.needs_new_request);
}

}  // namespace
}  // namespace jobfit
