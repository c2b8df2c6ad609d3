#include <gmock/gmock.h>

#include "analysis/explain/explanation.hpp"
#include "analysis/verdict/host_evidence.hpp"
#include "analysis/verdict/related_runs.hpp"
#include "measurement_fixtures.hpp"

namespace jobfit {
namespace {

using testing::Contains;
using testing::Field;
using testing::HasSubstr;
using testing::Not;

auto has_finding(const char* code) { return Contains(Field(&Finding::code, code)); }

JobRecord make_lsf_kill(Bytes reported) {
  return {.job = {.scheduler = Scheduler::lsf,
                  .id = "1",
                  .elapsed = Seconds(1000),
                  .memory = {.request = kGiB * 16, .limit = kGiB * 18},
                  .reported_peak = reported,
                  .state = State::out_of_memory},
          .evidence = {.reason = "TERM_MEMLIMIT", .killed_for = LimitKind::memory}};
}

MemoryRequest recommend_request(const JobRecord& record, const Explanation& explanation) {
  return recommend_resources({.job = record.job, .nodes = {}, .demand = &explanation.demand})
      .value()
      .memory_request;
}

// Annotates `kill` with one completed run of the same job.
void add_completed_rerun(JobRecord& kill, Bytes peak) {
  kill.job.name = "solve";
  JobAttempt rerun = kill.job;
  rerun.id = "2";
  rerun.state = State::completed;
  rerun.reported_peak = peak;
  RelatedRunIndex index;
  index.add_job(kill.job);
  index.add_job(rerun);
  index.add_job(rerun);
  index.annotate_record(kill);
}

JobRecord make_sigkill_record(Bytes reported, State state = State::failed) {
  return {.job = {.scheduler = Scheduler::pbs_pro,
                  .id = "1",
                  .memory = {.request = kGiB},
                  .reported_peak = reported,
                  .state = state,
                  .exit_code = 137}};
}

TEST(Verdict, PollingKillIsOnlyProbableWithoutAMeasurement) {
  const JobRecord record = make_lsf_kill(kGiB * 19);
  EXPECT_EQ(classify_termination({record}).verdict, Verdict::out_of_memory);
  EXPECT_EQ(classify_termination({record}).confidence, Confidence::probable);
  EXPECT_THAT(explain_termination({record}).next_steps, Contains(HasSubstr("jobfit run")));

  const Measurement leak = make_curve_measurement([](double t) { return 18'500 * t; });
  const Explanation explanation = explain_termination({record, &leak});
  EXPECT_EQ(explanation.confidence, Confidence::sure);
  EXPECT_THAT(explanation.findings, has_finding("leak"));
  EXPECT_GT(recommend_request(record, explanation).request, kGiB * 25);
}

TEST(Verdict, GrowthThatMatchesBytesReadIsNotALeakAfterAKill) {
  const JobRecord record = make_lsf_kill(kGiB * 19);
  Measurement loading = make_curve_measurement([](double t) { return 18'500 * t; });
  loading.exit_code = 137;
  EXPECT_THAT(explain_termination({record, &loading}).findings, has_finding("leak"));
  loading.bytes_read = kGiB * 15;
  EXPECT_THAT(explain_termination({record, &loading}).findings, has_finding("still_growing"));
  EXPECT_THAT(explain_termination({record, &loading}).findings, testing::Not(has_finding("leak")));
}

TEST(Verdict, MeasurementExplainsAnInflatedReportedPeak) {
  Measurement forks = make_constant_measurement(13 * 1024);
  forks.max_process_count = 32;
  forks.maximums.rss_sum = kGiB * 412;
  forks.job = JobContext{};
  JobRecord record = make_lsf_kill(kGiB * 412);
  attach_measurements(record.job, {&forks, 1});
  const Explanation explanation = explain_termination({record, &forks});
  EXPECT_EQ(explanation.verdict, Verdict::miscounted);
  EXPECT_EQ(explanation.confidence, Confidence::sure);
  EXPECT_THAT(explanation.evidence,
              Contains(HasSubstr("399 GiB of shared memory that was counted again")));
  const MemoryRequest memory_request = recommend_request(record, explanation);
  EXPECT_EQ(memory_request.request, kGiB * 16);
  EXPECT_GT(memory_request.limit, kGiB * 412);
}

TEST(Verdict, UnfinishedMeasurementWithoutInflationIsNotAMiscount) {
  Measurement early = make_constant_measurement(2000);
  early.coverage = Coverage::unfinished;
  early.exit_code.reset();
  const JobRecord record = make_lsf_kill(kGiB * 40);
  EXPECT_EQ(classify_termination({record, &early}).verdict, Verdict::out_of_memory);
}

TEST(Verdict, DetectsAMiscountFromIndicators) {
  JobRecord record = make_lsf_kill(kGiB * 400);
  EXPECT_EQ(classify_termination({record}).verdict, Verdict::out_of_memory);
  EXPECT_EQ(classify_termination({.record = record, .host_memory = kGiB * 256}).verdict,
            Verdict::miscounted);

  JobRecord with_rerun = record;
  add_completed_rerun(with_rerun, kGiB * 12);
  EXPECT_EQ(with_rerun.evidence.completed_rerun_count, 1);
  EXPECT_EQ(classify_termination({with_rerun}).verdict, Verdict::miscounted);

  record.evidence.average_memory = kGiB * 12;
  record.evidence.process_count = 34;
  EXPECT_EQ(classify_termination({record}).verdict, Verdict::miscounted);
  EXPECT_EQ(classify_termination({record}).confidence, Confidence::probable);
  record.evidence.process_count = 3;
  add_completed_rerun(record, kGiB * 12);
  EXPECT_EQ(classify_termination({record}).verdict, Verdict::out_of_memory);
}

TEST(Verdict, Exit137OnTorqueIsProbablyMemory) {
  JobRecord record = make_sigkill_record(kGiB / 2);
  record.job.scheduler = Scheduler::torque;
  EXPECT_EQ(classify_termination({record}).verdict, Verdict::out_of_memory);
  EXPECT_EQ(classify_termination({record}).confidence, Confidence::probable);
}

TEST(Verdict, Exit137IsMemoryOnlyAtTheLimit) {
  EXPECT_EQ(classify_termination({make_sigkill_record(kGiB)}).verdict, Verdict::out_of_memory);
  EXPECT_EQ(classify_termination({make_sigkill_record(kGiB / 2)}).verdict, Verdict::failed);
  EXPECT_EQ(classify_termination({make_sigkill_record(kGiB / 2)}).confidence, Confidence::unsure);
  EXPECT_EQ(classify_termination({make_sigkill_record(kGiB, State::cancelled)}).verdict,
            Verdict::cancelled);
  EXPECT_EQ(classify_termination({make_sigkill_record(kGiB, State::timeout)}).verdict,
            Verdict::time_limit);
}

TEST(Verdict, HostOomRequiresUsageWithinTheRequest) {
  const OomKill kill{.scope = OomScope::host, .victim = {.name = "a"}, .job_id = "1"};
  const JobRecord within_request = make_sigkill_record(kGiB / 2);
  EXPECT_EQ(find_oom_kill(within_request, {&kill, 1}), &kill);
  EXPECT_EQ(classify_termination({within_request, nullptr, &kill}).verdict,
            Verdict::host_out_of_memory);
  EXPECT_EQ(explain_termination({within_request, nullptr, &kill}).needs_new_request, false);
  EXPECT_EQ(classify_termination({make_sigkill_record(kGiB * 9), nullptr, &kill}).verdict,
            Verdict::out_of_memory);
}

TEST(Findings, OverRequestRequiresACompletePeak) {
  JobRecord record{.job = {.scheduler = Scheduler::lsf,
                           .elapsed = Seconds(1000),
                           .cpu_time = Seconds(7900),
                           .cores = {.allocation = 32},
                           .nodes = 4,
                           .memory = {.request = kGiB * 64},
                           .reported_peak = kGiB,
                           .state = State::completed},
                   .evidence = {.swap = kGiB * 30}};
  for (const char* code : {"over_requested", "idle_cores", "idle_nodes", "swap_is_address_space"}) {
    EXPECT_THAT(explain_termination({record}).findings, has_finding(code));
  }
  record.job.state = State::cancelled;
  EXPECT_THAT(explain_termination({record}).findings, Not(has_finding("over_requested")));
  record.evidence.task_cores_used = 3.9;
  record.evidence.task_cores_dedicated = 1;
  EXPECT_THAT(explain_termination({record}).findings, has_finding("cpu_overuse"));
}

}  // namespace
}  // namespace jobfit
