#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "analysis/usage/timeline_analysis.hpp"
#include "measurement_fixtures.hpp"
#include "model/measurement_aggregation.hpp"

namespace jobfit {
namespace {

TEST(TimelineAnalysis, EstimatesTheLeakRate) {
  const auto leak =
      find_leak(make_curve_measurement([](double t) { return 500 + 1000 * t; }).timeline);
  ASSERT_TRUE(leak);
  EXPECT_NEAR(leak->per_second / kMiB, 1, 0.05);
  EXPECT_TRUE(find_leak(make_curve_measurement([](double t) {
                          return 1000 * t + 100 * std::fmod(t * 30, 1);
                        }).timeline));
  EXPECT_TRUE(
      find_leak(make_curve_measurement([](double t) { return t < 0.98 ? 1000 * t : 1; }).timeline));
}

TEST(TimelineAnalysis, FindsALeakInSparseSamples) {
  Timeline sparse;
  for (const double time : {0.5, 2.0, 3.4, 5.3, 6.4, 7.9, 9.2, 11.1, 12.3, 12.9}) {
    sparse.add_point({Seconds(time), {.anonymous = kMiB * 15 * time}, kMiB * 15 * time});
  }
  EXPECT_NEAR(find_leak(sparse).value().per_second / kMiB, 15, 1);
}

TEST(TimelineAnalysis, PlateausStepsAndSawteethAreNotLeaks) {
  for (const double knee : {0.1, 0.3, 0.5, 0.7, 0.85}) {
    EXPECT_FALSE(find_leak(
        make_curve_measurement([=](double t) { return 1000 * std::min(t, knee); }).timeline))
        << knee;
    EXPECT_FALSE(
        find_leak(make_curve_measurement([=](double t) { return t < knee ? 100 : 900; }).timeline))
        << knee;
  }
  EXPECT_FALSE(find_leak(
      make_curve_measurement([](double t) { return 1000 * (1 - std::exp(-4 * t)); }).timeline));
  for (const int cycle_count : {2, 3, 5, 8, 40}) {
    const auto sawtooth = [=](double t) {
      return 200 + 600 * std::fmod(t * cycle_count * 0.999, 1);
    };
    EXPECT_FALSE(find_leak(make_curve_measurement(sawtooth).timeline)) << cycle_count;
    EXPECT_FALSE(find_spike(make_curve_measurement(sawtooth).timeline)) << cycle_count;
  }
}

TEST(TimelineAnalysis, FindsASpikeOnlyIfItIsBrief) {
  EXPECT_EQ(find_spike(make_curve_measurement([](double t) {
                         return t > 0.5 && t < 0.51 ? 900 : 100;
                       }).timeline)
                .value()
                .median,
            kMiB * 100);
  EXPECT_FALSE(
      find_spike(make_curve_measurement([](double t) { return t > 0.6 ? 900 : 100; }).timeline));
}

Measurement make_rank(int index, std::string host, const std::function<double(double)>& curve) {
  Measurement record = make_curve_measurement(curve);
  record.id = std::to_string(index);
  record.host = std::move(host);
  record.rank = {index, 2, "step-0"};
  return record;
}

TEST(Aggregation, SumsRanksOnlyWhereTheyOverlap) {
  const std::vector ranks{make_rank(0, "a", [](double t) { return t < 0.4 ? 900 : 100; }),
                          make_rank(1, "b", [](double t) { return t > 0.6 ? 800 : 100; })};
  const AggregatedMeasurement total = aggregate_measurements(ranks);
  EXPECT_EQ(total.total.peak.value, kMiB * 1000);
  EXPECT_EQ(total.total.coverage, Coverage::complete);
  EXPECT_EQ(total.hosts.back().peak, kMiB * 800);
}

TEST(Aggregation, CountsSharedMemoryOncePerHost) {
  const auto make_sharing_rank = [](int index, const char* host) {
    Measurement record = make_rank(index, host, [](double) { return 0; });
    record.timeline = {};
    record.timeline.add_point({record.elapsed, {.anonymous = kMiB, .shared = kMiB * 50}});
    return record;
  };
  EXPECT_EQ(
      aggregate_measurements(std::vector{make_sharing_rank(0, "a"), make_sharing_rank(1, "a")})
          .total.peak.value,
      kMiB * 52);
  EXPECT_EQ(
      aggregate_measurements(std::vector{make_sharing_rank(0, "a"), make_sharing_rank(1, "b")})
          .total.peak.value,
      kMiB * 102);
}

TEST(Aggregation, SeparateCommandsShareNoMemory) {
  std::vector records{make_constant_measurement(0), make_constant_measurement(0)};
  records[1].id = "second";
  for (Measurement& record : records)
    record.timeline.add_point({record.elapsed, {.shared = kMiB * 100}});
  EXPECT_EQ(aggregate_measurements(records).total.peak.value, kMiB * 200);
}

TEST(Aggregation, ARestartedAgentNeitherLosesNorDoublesAPeak) {
  std::vector records{make_curve_measurement([](double t) { return t < 0.5 ? 900 : 100; }),
                      make_curve_measurement([](double) { return 300; }, Seconds(2000))};
  records[0].coverage = Coverage::unfinished;
  records[1].id = "second";
  for (Measurement& record : records) {
    record.by_agent = true;
    record.exit_code.reset();
  }
  const Measurement total_measurement = aggregate_measurements(records).total;
  EXPECT_EQ(total_measurement.peak.value, kMiB * 900);
  EXPECT_EQ(total_measurement.elapsed, Seconds(2000));
  EXPECT_EQ(total_measurement.coverage, Coverage::partial);
}

TEST(Aggregation, ALargerWrapperPeakRaisesEveryValueThatSizingReads) {
  std::vector records{make_constant_measurement(500), make_constant_measurement(900)};
  records[0].id = "agent";
  records[0].by_agent = true;
  records[1].coverage = Coverage::partial;
  const AggregatedMeasurement measured = aggregate_measurements(records);
  EXPECT_EQ(get_max_node_peak(measured), kMiB * 900);
  EXPECT_EQ(compute_enforced_peak(measured.total, EnforcedMetric::rss_sum), kMiB * 900);
}

TEST(Aggregation, ShortMeasurementIsPartialUnlessItMatchesTheReportedPeak) {
  const std::vector records{make_constant_measurement(1000)};
  const auto compute_coverage = [&](double seconds, Bytes reported) {
    JobAttempt job{.elapsed = Seconds(seconds), .reported_peak = reported};
    return attach_measurements(job, records).total.coverage;
  };
  EXPECT_EQ(compute_coverage(7200, kGiB * 15), Coverage::partial);
  EXPECT_EQ(compute_coverage(7200, kGiB), Coverage::complete);
  EXPECT_EQ(compute_coverage(1050, kGiB * 15), Coverage::complete);
}

TEST(Aggregation, DoesNotSumSequentialStepsOrNestedWrappers) {
  std::vector records{make_constant_measurement(100), make_constant_measurement(300)};
  records[1].id = "second";
  records[1].start += std::chrono::milliseconds(1'000'100);
  EXPECT_EQ(aggregate_measurements(records).total.peak.value, kMiB * 300);
  records[1].start = records[0].start;
  EXPECT_EQ(aggregate_measurements(records).total.peak.value, kMiB * 400);
  records[0].parent_id = "second";
  EXPECT_EQ(aggregate_measurements(records).total.peak.value, kMiB * 300);
}

TEST(Aggregation, MissingRankGivesPartialCoverage) {
  std::vector ranks{make_rank(0, "a", [](double) { return 1; }),
                    make_rank(1, "a", [](double) { return 1; })};
  ranks[0].rank->count = ranks[1].rank->count = 3;
  EXPECT_EQ(aggregate_measurements(ranks).total.coverage, Coverage::partial);
  EXPECT_EQ(aggregate_measurements(std::span(ranks).first(1)).total.coverage, Coverage::partial);
}

}  // namespace
}  // namespace jobfit
