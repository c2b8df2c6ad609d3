#include "model/stage_list.hpp"

#include <gmock/gmock.h>

#include "model/measurement_aggregation.hpp"

namespace jobfit {
namespace {

using testing::ElementsAre;
using testing::Field;

Stage make_stage(std::string name, double start, double end, int peak_mib) {
  return {.name = std::move(name),
          .start = Seconds(start),
          .end = Seconds(end),
          .duration = Seconds(end - start),
          .peak = kMiB * peak_mib,
          .cpu_time = Seconds(end - start)};
}

// A record of one command that runs for 10 s from `start_seconds`.
Measurement make_record(const std::string& name, int start_seconds, int peak_mib) {
  Measurement record{.id = name + std::to_string(peak_mib),
                     .host = "a",
                     .start = Instant(std::chrono::seconds(start_seconds)),
                     .elapsed = Seconds(10),
                     .coverage = Coverage::complete,
                     .exit_code = 0,
                     .peak = {.value = kMiB * peak_mib},
                     .stages = {make_stage(name, 0, 10, peak_mib)}};
  record.timeline.add_point({record.elapsed, {.anonymous = record.peak.value}});
  return record;
}

TEST(StageList, MergesTheRunsOfALoop) {
  std::vector<Stage> stages;
  for (int index = 0; index < 3; ++index)
    add_stage(stages, make_stage("gzip", index * 2, index * 2 + 1, 10 + index));
  EXPECT_EQ(stages.size(), 3);
  add_stage(stages, make_stage("gzip", 6, 7, 5));
  ASSERT_EQ(stages.size(), 1);
  EXPECT_EQ(stages[0].run_count, 4);
  EXPECT_EQ(stages[0].peak, kMiB * 12);
  EXPECT_EQ(stages[0].duration, Seconds(4));
  EXPECT_EQ(stages[0].end, Seconds(7));
  EXPECT_EQ(compute_cores_in_use(stages[0]), 1);
}

TEST(StageList, StaysBoundedAndKeepsTheLargestAndLongestStages) {
  std::vector stages{make_stage("large", 0, 1, 900), make_stage("long", 1, 5000, 1)};
  for (int index = 0; index < 2000; ++index)
    add_stage(stages, make_stage(std::to_string(index), 5000 + index, 5001 + index, 2));
  EXPECT_EQ(stages.size(), kMaxStageCount);
  EXPECT_EQ(stages[0].name, "large");
  EXPECT_EQ(stages[1].name, "long");
  int run_count = 0;
  for (const Stage& stage : stages) run_count += stage.run_count;
  EXPECT_EQ(run_count, 2002);
}

TEST(StageList, ShiftsTheStagesOfSequentialRecords) {
  std::vector records{make_record("align", 100, 50), make_record("sort", 110, 400)};
  records[1].stages.clear();  // As in a record from before stages existed.
  records[1].name = "sort";
  const Measurement total = aggregate_measurements(records).total;
  EXPECT_THAT(total.stages, ElementsAre(Field(&Stage::name, "align"), Field(&Stage::name, "sort")));
  EXPECT_EQ(total.stages[1].start, Seconds(10));
  EXPECT_EQ(total.stages[1].peak, kMiB * 400);
}

TEST(StageList, SumsTheRanksOfOneLaunch) {
  std::vector<Measurement> records;
  for (const int peak_mib : {101, 400, 100, 102}) {
    records.push_back(make_record("solve", 100, peak_mib));
    records.back().rank = {static_cast<int>(records.size()) - 1, 4, "launch"};
  }
  const std::vector<Stage> stages = aggregate_measurements(records).total.stages;
  ASSERT_EQ(stages.size(), 1);
  EXPECT_EQ(stages[0].peak, kMiB * 703);
  EXPECT_EQ(compute_cores_in_use(stages[0]), 4);
  const RankSummary ranks = summarize_ranks(stages[0]).value();
  EXPECT_EQ(ranks.largest.index, 1);
  EXPECT_EQ(ranks.largest.peak, kMiB * 400);
  EXPECT_EQ(ranks.median_peak, kMiB * 101);
}

TEST(StageList, ContinuesAStageThatTwoObserversSaw) {
  std::vector stages{make_stage("align", 0, 10, 50), make_stage("sort", 10, 20, 400)};
  continue_stages(stages, std::vector{make_stage("sort", 0, 30, 300)}, Seconds(10));
  ASSERT_EQ(stages.size(), 2);
  EXPECT_EQ(stages[1].duration, Seconds(30));
  EXPECT_EQ(stages[1].cpu_time, Seconds(30));
  EXPECT_EQ(stages[1].peak, kMiB * 400);
}

}  // namespace
}  // namespace jobfit
