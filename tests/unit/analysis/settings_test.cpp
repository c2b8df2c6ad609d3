#include <gmock/gmock.h>

#include <cmath>

#include "analysis/explain/explanation.hpp"
#include "analysis/explain/findings.hpp"
#include "analysis/usage/growth_trend.hpp"
#include "analysis/usage/timeline_analysis.hpp"
#include "measurement_fixtures.hpp"

namespace jobfit {
namespace {

using testing::HasSubstr;

std::optional<Finding> find_finding(const Measurement& measurement, std::string_view code) {
  const auto findings = collect_memory_findings(measurement);
  const auto found = std::ranges::find(findings, code, &Finding::code);
  return found == findings.end() ? std::nullopt : std::optional(*found);
}

Measurement make_job_run(int peak_mib, Bytes limit, MemorySetting setting) {
  Measurement measurement = make_constant_measurement(peak_mib);
  measurement.job = {.scheduler = Scheduler::slurm,
                     .id = "1",
                     .request = limit,
                     .host_request = limit,
                     .host_limit = limit,
                     .enforced = EnforcedMetric::cgroup_charge};
  measurement.cgroup.emplace();
  setting.peak = measurement.peak.value;
  measurement.stages = {{setting.program, {}, measurement.elapsed, {}, setting.peak}};
  measurement.settings = {std::move(setting)};
  return measurement;
}

Bytes recommend_request(const Measurement& measurement) {
  const LoadedAttempt attempt = make_loaded_attempt(aggregate_measurements({&measurement, 1}));
  const DemandEstimate demand = explain_termination(make_termination_context(attempt)).demand;
  return recommend_resources({.job = attempt.job, .nodes = {}, .demand = &demand})
      .value()
      .memory_request.request;
}

MemorySetting make_default_heap() {
  return {.kind = SettingKind::default_heap, .program = "java", .fraction = 0.25};
}

TEST(MemorySettings, ADefaultHeapKeepsWhatTheJvmHeld) {
  const Measurement run = make_job_run(700, kGiB * 4, make_default_heap());
  EXPECT_EQ(recommend_request(run), kGiB * 4);
  EXPECT_THAT(find_finding(run, "java_heap").value().fix,
              HasSubstr("`-Xmx1g` with a request of 1280M"));
  EXPECT_EQ(recommend_request(make_job_run(512, kGiB * 64, make_default_heap())), kGiB * 3);
}

TEST(MemorySettings, AFailureWithAFullDefaultHeapDoublesTheRequest) {
  Measurement run = make_job_run(230, kMiB * 800, make_default_heap());
  run.exit_code = 1;
  EXPECT_EQ(recommend_request(run), kMiB * 1600);
  EXPECT_THAT(find_finding(run, "java_heap").value().fix,
              HasSubstr("`-Xmx624m` with a request of 800M"));
  run.settings[0].peak = kMiB * 40;
  EXPECT_EQ(recommend_request(run), kMiB * 800);
}

TEST(MemorySettings, AHeapBoundsAReductionAndRaisesOnlyAfterAKill) {
  const MemorySetting heap{.kind = SettingKind::heap, .program = "java", .size = kGiB * 8};
  EXPECT_EQ(recommend_request(make_job_run(600, kGiB * 16, heap)), kGiB * 9);
  Measurement run = make_job_run(1024, kGiB * 2, heap);
  EXPECT_EQ(recommend_request(run), kGiB * 2);
  run = make_job_run(2048, kGiB * 2, heap);
  run.exit_code = 137;
  run.signal = 9;
  run.cgroup = {.oom_kills = 1, .limit_caused_oom = true};
  EXPECT_EQ(recommend_request(run), kGiB * 9);
}

TEST(MemorySettings, AKilledSortIsOfferedASmallerBuffer) {
  Measurement run =
      make_job_run(2048, kGiB * 2,
                   {.kind = SettingKind::default_buffer, .program = "samtools", .thread_count = 4});
  run.exit_code = 137;
  run.signal = 9;
  run.cgroup = {.oom_kills = 1, .limit_caused_oom = true};
  EXPECT_THAT(find_finding(run, "buffer_setting").value().fix,
              HasSubstr("`samtools sort -m 128M` with a request of 704M"));
}

TEST(MemorySettings, AMappedFileIsKeptButNeverRaisesARequest) {
  const MemorySetting file{.kind = SettingKind::mapped_file, .program = "a", .size = kMiB * 600};
  EXPECT_EQ(recommend_request(make_job_run(40, kGiB * 4, file)), kMiB * 704);
  EXPECT_EQ(recommend_request(make_job_run(40, kMiB * 640, file)), kMiB * 640);
}

TEST(ShortStage, GivesTheSavingOfASplit) {
  const auto make_run = [](double fraction, int rest_mib) {
    Measurement run =
        make_curve_measurement([=](double t) { return t <= fraction ? 8000 : rest_mib; });
    const Seconds boundary = run.elapsed * fraction + Seconds(0.5);
    run.stages = {{"index", {}, boundary, boundary, kMiB * 8000},
                  {"align", boundary, run.elapsed, run.elapsed - boundary, kMiB * rest_mib}};
    return run;
  };
  EXPECT_THAT(find_finding(make_run(0.1, 900), "short_stage").value().fix,
              HasSubstr("with 9G, and the rest with 992M, to save 80%"));
  EXPECT_FALSE(find_finding(make_run(0.6, 900), "short_stage"));
  EXPECT_FALSE(find_finding(make_run(0.1, 6000), "short_stage"));
}

TEST(Leak, IsNotReportedWhereGrowthFollowsTheBytesRead) {
  const auto make_run = [](const std::function<double(double)>& read_mib) {
    Measurement run = make_curve_measurement([](double t) { return 50 + 1000 * t; });
    std::vector points(std::from_range, run.timeline.points());
    for (TimelinePoint& point : points)
      point.bytes_read = kMiB * read_mib(point.time / run.elapsed);
    run.timeline = Timeline::from_points(std::move(points));
    run.bytes_read = kMiB * read_mib(1);
    return run;
  };
  EXPECT_FALSE(find_finding(make_run([](double t) { return 80 * t; }), "leak"));
  EXPECT_TRUE(find_finding(make_run([](double) { return 5000; }), "leak"));
  EXPECT_TRUE(find_finding(make_run([](double t) { return 5 + t; }), "leak"));
}

TEST(Leak, IsNotReportedForAJvmThatFillsItsHeap) {
  Measurement run = make_curve_measurement([](double t) { return 50 + 1000 * t; });
  run.settings = {make_default_heap()};
  run.settings[0].peak = run.peak.value;
  EXPECT_FALSE(find_finding(run, "leak"));
}

TEST(Leak, IsFoundUnderASawtooth) {
  for (const int tooth_count : {5, 6, 8, 12, 40}) {
    const auto make_timeline = [&](double leak_until) {
      return make_curve_measurement([=](double t) {
               return 100 + 200 * std::min(t, leak_until) +
                      600 * std::fmod(t * tooth_count * 0.999, 1);
             })
          .timeline;
    };
    const auto leak = find_leak(make_timeline(1));
    ASSERT_TRUE(leak) << tooth_count;
    EXPECT_NEAR(leak->per_second / kMiB, 0.2, 0.05) << tooth_count;
    EXPECT_NEAR(estimate_time_to_reach(make_timeline(1), kMiB * 1100).value().count(), 1000, 250);
    EXPECT_FALSE(find_leak(make_timeline(0.5))) << tooth_count;
  }
}

}  // namespace
}  // namespace jobfit
