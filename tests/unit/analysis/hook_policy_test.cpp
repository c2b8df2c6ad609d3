#include "analysis/sizing/hook_policy.hpp"

#include <gmock/gmock.h>

namespace jobfit {
namespace {

predict::Prediction make_prediction(std::vector<Bytes> retry_sequence, int overrun_count = 0) {
  const Bytes first = retry_sequence.front();
  return {.basis = predict::Basis::similar_jobs,
          .retry_sequence = std::move(retry_sequence),
          .required = first,
          .recent_runs = {.completed_count = 9,
                          .min_required = first,
                          .max_required = first,
                          .median_required = first,
                          .overrun_count = overrun_count}};
}

HookDecision decide_action(const JobAttempt& job, const predict::Prediction& prediction,
                           const HookPolicy& policy, const HookConstraints& constraints) {
  const auto recommendation =
      recommend_resources({.job = job, .nodes = {}, .prediction = &prediction});
  return decide_hook_action(job, prediction, recommendation.value(), policy, constraints);
}

std::optional<Bytes> get_new_request(std::optional<Bytes> request, Bytes predicted,
                                     const HookPolicy& policy,
                                     const HookConstraints& constraints = {}) {
  return decide_action({.memory = {.request = request}}, make_prediction({predicted}), policy,
                       constraints)
      .memory_request.transform(
          [](const MemoryRequest& memory_request) { return memory_request.request; });
}

TEST(HookPolicy, ChangesOnlyWhatItsModeAllows) {
  EXPECT_EQ(get_new_request(std::nullopt, kGiB, {.mode = HookMode::advise}), std::nullopt);
  EXPECT_EQ(get_new_request(std::nullopt, kGiB, {.mode = HookMode::fill}), kGiB);
  EXPECT_EQ(get_new_request(kGiB * 8, kGiB, {.mode = HookMode::fill}), std::nullopt);
  EXPECT_EQ(get_new_request(kGiB * 8, kGiB, {.mode = HookMode::take_over}), kGiB);
  EXPECT_EQ(get_new_request(kGiB * 8, kGiB * 7.9, {.mode = HookMode::take_over}), std::nullopt);
  EXPECT_EQ(get_new_request(kGiB * 8, kGiB, {.mode = HookMode::take_over}, {.has_opted_out = true}),
            std::nullopt);
}

TEST(HookPolicy, RejectsRepeatedOverrunsUnlessTheHookRaisesTheRequest) {
  const JobAttempt job{.memory = {.request = kGiB}};
  HookPolicy policy{.refuse_after_overruns = 3};
  EXPECT_FALSE(decide_action(job, make_prediction({kGiB * 4}, 2), policy, {}).is_rejected);
  EXPECT_TRUE(decide_action(job, make_prediction({kGiB * 4}, 3), policy, {}).is_rejected);
  policy.mode = HookMode::take_over;
  EXPECT_FALSE(decide_action(job, make_prediction({kGiB * 4}, 3), policy, {}).is_rejected);
  EXPECT_TRUE(decide_action(job, make_prediction({kGiB * 4}, 3), policy, {.has_opted_out = true})
                  .is_rejected);
}

TEST(HookPolicy, CoversTheConfiguredUsersAndGroups) {
  const HookPolicy policy{.users = {"ada"}, .groups = {"bio"}, .except_users = {"eve"}};
  const std::vector<std::string> bio_groups{"staff", "bio"};
  EXPECT_TRUE(policy.covers_user("ada", {}));
  EXPECT_TRUE(policy.covers_user("bob", bio_groups));
  EXPECT_FALSE(policy.covers_user("bob", {}));
  EXPECT_FALSE(policy.covers_user("eve", bio_groups));
}

}  // namespace
}  // namespace jobfit
