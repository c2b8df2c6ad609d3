#include "analysis/sizing/recommendation.hpp"

#include <gmock/gmock.h>

#include <random>

#include "analysis/sizing/retry.hpp"

namespace jobfit {
namespace {

using testing::HasSubstr;

NodeSizes make_nodes(std::vector<std::string> lines = {"count=90 cores=32 memory=128G",
                                                       "count=10 cores=64 memory=512G"}) {
  return NodeSizes::parse_lines(lines).value();
}

Recommendation recommend_on_slurm(const DemandEstimate& demand) {
  return recommend_resources(
             {.job = {.scheduler = Scheduler::slurm}, .nodes = make_nodes(), .demand = &demand})
      .value();
}

predict::Prediction make_prediction(std::vector<Bytes> steps, Bytes max_demand) {
  const Bytes first = steps.front();
  return {.basis = predict::Basis::similar_jobs,
          .retry_sequence = std::move(steps),
          .required = first,
          .recent_runs = {
              .completed_count = 9, .max_required = max_demand, .max_enforced = max_demand}};
}

TEST(Recommendation, IsNotTrimmedBelowAnAttemptThatThePredictionLacks) {
  const DemandEstimate demand{.required = kGiB * 127, .completed_allocation = kGiB * 200};
  const auto prediction = make_prediction({kGiB * 128}, kGiB * 100);
  const auto result = recommend_resources({.job = {.scheduler = Scheduler::slurm},
                                           .nodes = make_nodes(),
                                           .demand = &demand,
                                           .prediction = &prediction});
  EXPECT_GE(result.value().memory_request.request, demand.required);
}

TEST(Recommendation, CoversTheDemandAndNeverShrinksOnALowerBound) {
  std::mt19937 random(3);
  const auto random_size = [&] {
    return kMiB * std::exp(std::uniform_real_distribution(0.0, 13.0)(random));
  };
  const NodeSizes nodes = make_nodes();
  for (int i = 0; i < 5000; ++i) {
    const Bytes request = random_size();
    const JobAttempt job{.scheduler = static_cast<Scheduler>(random() % 5),
                         .nodes = 1 + static_cast<int>(random() % 3),
                         .memory = {.request = request}};
    DemandEstimate demand{.required = random_size(), .enforced = random_size()};
    (random() % 2 == 0 ? demand.completed_allocation : demand.retained_allocation) = request;
    if (demand.retained_allocation && random() % 2 == 0) demand.killed_at = request;
    if (demand.retained_allocation && random() % 4 == 0) demand.miscounted_usage = random_size();
    // No prediction may override `demand`.
    const Bytes predicted = random_size();
    const auto prediction = make_prediction({predicted}, predicted);

    const MemoryRequest result =
        recommend_resources({.job = job,
                             .nodes = nodes,
                             .demand = &demand,
                             .prediction = random() % 2 == 0 ? &prediction : nullptr})
            .value()
            .memory_request;
    ASSERT_GE(result.request, demand.required) << i;
    ASSERT_GE(result.limit, std::max(demand.enforced, demand.miscounted_usage)) << i;
    ASSERT_EQ(result.limit > result.request, job.scheduler == Scheduler::lsf) << i;
    ASSERT_GE(result.request, demand.retained_allocation) << i;
    ASSERT_GT(result.request, demand.killed_at) << i;
  }
}

TEST(Recommendation, TrimsHeadroomForSmallerNodesButNeverTheDemand) {
  for (int gib = 1; gib < 600; ++gib) {
    const Recommendation result =
        recommend_on_slurm({.required = kGiB * gib, .completed_allocation = Bytes()});
    EXPECT_GE(result.memory_request.request, kGiB * gib * 1.03);
    EXPECT_EQ(result.fitting_node_count, gib <= 120 ? 100 : (gib <= 482 ? 10 : 0)) << gib;
  }
}

TEST(Recommendation, FitsAPredictionToTheNodesToo) {
  const auto prediction = make_prediction({kGiB * 128}, kGiB * 115);
  EXPECT_EQ(recommend_resources({.job = {}, .nodes = make_nodes(), .prediction = &prediction})
                ->memory_request.request,
            kGiB * 120);
}

TEST(Recommendation, ShortensTheStepAfterAKillOnlyForTheLargestNode) {
  const auto recommend_after_kill = [](int gib) {
    return recommend_on_slurm({.retained_allocation = kGiB * gib, .killed_at = kGiB * gib});
  };
  EXPECT_EQ(recommend_after_kill(100).memory_request.request, kGiB * 152);
  EXPECT_EQ(recommend_after_kill(400).memory_request.request, kGiB * 488);
  EXPECT_EQ(recommend_after_kill(488).fitting_node_count, 0);
}

TEST(Recommendation, KeepsTheRequestOfALowerBoundRegardlessOfNodes) {
  EXPECT_EQ(recommend_on_slurm({.required = kGiB, .retained_allocation = kGiB * 128})
                .memory_request.request,
            kGiB * 128);
}

TEST(Recommendation, StaysWithinTheSiteBounds) {
  const auto recommend = [](Bytes request, Bytes predicted, const NodeSizes& nodes = {}) {
    const auto prediction = make_prediction({predicted}, predicted);
    const SiteBounds bounds{
        .min_request = kGiB * 2, .min_fraction = 0.25, .max_request = kGiB * 64};
    return recommend_resources({.job = {.memory = {.request = request}},
                                .nodes = nodes,
                                .prediction = &prediction,
                                .site_bounds = bounds,
                                .must_fit = true})
        ->memory_request.request;
  };
  EXPECT_EQ(recommend(kGiB * 4, kMiB * 100), kGiB * 2);
  EXPECT_EQ(recommend(kGiB * 40, kMiB * 100), kGiB * 10);
  EXPECT_EQ(recommend(kGiB, kMiB * 100), kGiB);
  EXPECT_EQ(recommend(kGiB * 4, kGiB * 90), kGiB * 64);
  EXPECT_EQ(recommend(kGiB * 100, kGiB * 90), kGiB * 90);
  EXPECT_EQ(recommend(kGiB * 4, kGiB * 90, make_nodes({"memory=32G usable=30G"})), kGiB * 30);
}

TEST(Retry, FollowsThePredictedStepsThenDoublesUpToTheLargestNode) {
  const auto prediction = make_prediction({kGiB, kGiB * 3}, kGiB);
  const NodeSizes nodes = make_nodes({"memory=12G usable=10G"});
  const DemandEstimate demand;
  std::vector<Bytes> limits;
  Result<RetryState> attempt = RetryState{{kGiB, kGiB}};
  while ((attempt = plan_retry(
              *attempt, {.job = {}, .nodes = nodes, .demand = &demand, .prediction = &prediction},
              {.max_retry_count = 9}))) {
    limits.push_back(attempt->memory_request.limit);
  }
  EXPECT_THAT(limits, testing::ElementsAre(kGiB * 3, kGiB * 6, kGiB * 10));
  EXPECT_THAT(attempt.error().message, HasSubstr("no node accepts a request above 10"));
}

TEST(Retry, RepeatsAMiscountOnceThenRaisesOnlyTheLimit) {
  const JobAttempt job{.scheduler = Scheduler::lsf};
  const NodeSizes nodes;
  const DemandEstimate demand{.miscounted_usage = kGiB * 40};
  const SizingInput sizing{.job = job, .nodes = nodes, .demand = &demand};
  RetryPolicy policy{.max_retry_count = 2};
  const RetryState second = plan_retry({{kGiB * 4, kGiB * 5}}, sizing, policy).value();
  EXPECT_EQ(second.memory_request.limit, kGiB * 5);
  const RetryState third = plan_retry(second, sizing, policy).value();
  EXPECT_EQ(third.memory_request.request, kGiB * 4);
  EXPECT_EQ(third.memory_request.limit, kGiB * 44);
  EXPECT_THAT(plan_retry(third, sizing, policy).error().message, HasSubstr("limit of 2 retries"));
  policy.may_exceed_miscount = false;
  EXPECT_THAT(plan_retry(second, sizing, policy).error().message,
              HasSubstr("clear_miscount is false"));
}

TEST(Retry, DoesNotRepeatAKillFarBelowTheRequest) {
  const DemandEstimate demand{.retained_allocation = kGiB, .killed_at = kMiB * 200};
  EXPECT_THAT(plan_retry({{kGiB, kGiB}}, {.job = {}, .nodes = {}, .demand = &demand},
                         {.max_retry_count = 1})
                  .error()
                  .message,
              HasSubstr("would not help"));
}

}  // namespace
}  // namespace jobfit
