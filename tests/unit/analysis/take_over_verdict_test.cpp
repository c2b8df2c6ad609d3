#include "analysis/simulate/take_over_verdict.hpp"

#include <gmock/gmock.h>

namespace jobfit::simulate {
namespace {

using enum TakeOverAdvice;
using testing::Contains;
using testing::ElementsAre;

// Jobs that request 10 GiB and use 2 GiB.
struct JobSet {
  std::string user;
  int count = 0;
  double planned_gib = 3;
  Seconds run_time{3600};
  bool has_peak = true;
};

TakeOverVerdict decide_for_jobs(const std::vector<JobSet>& sets, const HookPolicy& hook = {},
                                const std::optional<QueueComparison>& queues = {}) {
  PlanScore total;
  ScoresByLabel scores_by_user;
  for (const JobSet& set : sets) {
    const DemandEstimate demand{.required = kGiB * 2, .completed_allocation = kGiB * 10};
    const RecordedJob job = make_recorded_job(
        {.elapsed = set.run_time, .memory = {.request = kGiB * 10}, .state = State::completed},
        set.has_peak ? demand : DemandEstimate());
    const JobPlan plan{{{kGiB * set.planned_gib, kGiB * set.planned_gib}}};
    for (int i = 0; i < set.count; ++i) {
      total.add_plan(job, plan, nullptr);
      scores_by_user[set.user].add_plan(job, plan, nullptr);
    }
  }
  return decide_take_over(total, scores_by_user, queues, hook);
}

QueueComparison make_queues(Seconds take_over_delay) {
  return {.job_count = 100,
          .modes = {{.delay = {.mean = Seconds(1000)}},
                    {.delay = {.mean = take_over_delay}},
                    {.delay = {.mean = take_over_delay}}}};
}

TEST(TakeOverVerdict, RequiresSavingsWithinBothFailureBounds) {
  const auto verdict = decide_for_jobs({{"ann", 99}, {"ann", 1, 1}});
  EXPECT_EQ(verdict.advice, turn_on);
  EXPECT_THAT(verdict.settings, ElementsAre("hook.mode = \"take_over\""));
  EXPECT_EQ(decide_for_jobs({{"ann", 98}, {"ann", 2, 1}}).advice, do_not_turn_on);
  EXPECT_EQ(decide_for_jobs({{"ann", 199}, {"ann", 1, 1, Seconds(36000)}}).advice, do_not_turn_on);
  EXPECT_EQ(decide_for_jobs({{"ann", 100, 9.9}}).advice, do_not_turn_on);
  EXPECT_THAT(decide_for_jobs({{"ann", 100, 12}}).reason, testing::HasSubstr("25.0% more"));
}

TEST(TakeOverVerdict, ListsOnlyUsersWithEvidenceOfBenefit) {
  const auto verdict = decide_for_jobs(
      {{"ann", 80}, {"a\"b\n", 30}, {"few", 19}, {"", 50}, {"killed", 20, 1}, {"raised", 20, 11}},
      {.groups = {"bio"}});
  EXPECT_EQ(verdict.advice, turn_on_for_users);
  EXPECT_THAT(verdict.settings,
              ElementsAre("hook.mode = \"take_over\"", R"(hook.users = ["a\u0022b\u000A", "ann"])",
                          "hook.groups = []"));
}

TEST(TakeOverVerdict, CannotTellFromFewJobsOrFewPeaks) {
  EXPECT_EQ(decide_for_jobs({{"ann", 99}}).advice, cannot_tell);
  EXPECT_EQ(decide_for_jobs({{"ann", 100}, {.count = 101, .has_peak = false}}).advice, cannot_tell);
}

TEST(TakeOverVerdict, KeptLimitRequiresSimulation) {
  const HookPolicy hook{.is_limit_kept = true};
  EXPECT_EQ(decide_for_jobs({{"ann", 100}}, hook).advice, cannot_tell);
  EXPECT_THAT(decide_for_jobs({{"ann", 100}}, hook, make_queues(Seconds(500))).settings,
              Contains("hook.keep_limit = true"));
}

TEST(TakeOverVerdict, RefusesLongerDelay) {
  EXPECT_EQ(decide_for_jobs({{"ann", 100}}, {}, make_queues(Seconds(1100))).advice, turn_on);
  EXPECT_EQ(decide_for_jobs({{"ann", 100}}, {}, make_queues(Seconds(2000))).advice, do_not_turn_on);
}

}  // namespace
}  // namespace jobfit::simulate
