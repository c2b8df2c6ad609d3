#include "analysis/explain/gpu_findings.hpp"

#include <gmock/gmock.h>

#include "analysis/usage/gpu_idleness.hpp"

namespace jobfit {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// A completed record of 1000 s, in a job with `gpu_count` GPUs, that held device `uuid` throughout.
Measurement make_record(int gpu_count, const char* uuid, double utilization, int start = 0) {
  const Seconds elapsed(1000);
  Measurement record{.id = std::string(uuid) + std::to_string(start),
                     .job = JobContext{.scheduler = Scheduler::slurm, .id = "1", .gpus = gpu_count},
                     .start = Instant(std::chrono::seconds(start)),
                     .elapsed = elapsed,
                     .coverage = Coverage::complete,
                     .exit_code = 0};
  record.gpu = {.devices = {{.uuid = uuid,
                             .memory = kGiB * 80,
                             .peak = kGiB * 4,
                             .held_time = elapsed,
                             .sampled_time = elapsed,
                             .busy_time = elapsed * utilization,
                             .active_time = elapsed}},
                .is_complete = true};
  return record;
}

LoadedAttempt make_attempt(const std::vector<Measurement>& records) {
  return make_loaded_attempt(aggregate_measurements(records));
}

std::vector<std::string> list_codes(const LoadedAttempt& attempt) {
  std::vector<std::string> codes;
  for (const Finding& finding : collect_gpu_findings(make_termination_context(attempt)))
    codes.push_back(finding.code);
  return codes;
}

TEST(GpuFindings, ConcurrentRecordsAddUpOnOneGpuAndSequentialOnesDoNot) {
  const GpuUsage concurrent =
      make_attempt({make_record(1, "a", 0.4), make_record(1, "a", 0.4, 1)}).job.measured_gpu_usage;
  EXPECT_EQ(concurrent.peak, kGiB * 8);
  EXPECT_NEAR(concurrent.utilization.value(), 0.8, 0.01);
  const GpuUsage sequential =
      make_attempt({make_record(1, "a", 0.4), make_record(1, "a", 0.4, 1000)})
          .job.measured_gpu_usage;
  EXPECT_EQ(sequential.peak, kGiB * 4);
  EXPECT_NEAR(sequential.utilization.value(), 0.4, 0.01);
}

TEST(GpuFindings, UnusedGpusAreCountedOverAllRecords) {
  const LoadedAttempt attempt = make_attempt({make_record(4, "a", 0.9), make_record(4, "b", 0.9)});
  EXPECT_EQ(attempt.job.measured_gpu_usage.unused_count, 2);
  EXPECT_TRUE(has_idle_gpus(attempt.job));
}

TEST(GpuFindings, IncompleteMeasurementGivesNoIdleGpus) {
  std::vector records{make_record(2, "a", 0.9), make_record(2, "b", 0.9)};
  records[1].gpu.reset();
  EXPECT_THAT(list_codes(make_attempt(records)), IsEmpty());
  for (const Coverage coverage : {Coverage::partial, Coverage::unfinished}) {
    records[0].coverage = coverage;
    const LoadedAttempt attempt = make_attempt({records[0]});
    EXPECT_EQ(attempt.job.measured_gpu_usage.peak, kGiB * 4);
    EXPECT_FALSE(has_idle_gpus(attempt.job));
  }
}

TEST(GpuFindings, OnlyGapsBetweenKernelsMeanWaitingForInput) {
  Measurement record = make_record(1, "a", 0.25);
  EXPECT_THAT(list_codes(make_attempt({record})), ElementsAre("gpu_input_bound"));
  record.gpu->devices[0].active_time = Seconds(260);
  EXPECT_THAT(list_codes(make_attempt({record})), IsEmpty());
}

TEST(GpuFindings, PreallocatedPeakSelectsNoSmallerGpu) {
  Measurement record = make_record(1, "a", 0.9);
  const auto fits_smaller_gpu = [&] {
    const LoadedAttempt attempt = make_attempt({record});
    const auto load_types = [] { return std::vector<GpuType>{{"t4", kGiB * 15}}; };
    return check_smaller_gpu(make_termination_context(attempt), load_types).has_value();
  };
  EXPECT_TRUE(fits_smaller_gpu());
  record.gpu->devices[0].is_preallocated = true;
  EXPECT_FALSE(fits_smaller_gpu());
  EXPECT_THAT(list_codes(make_attempt({record})), ElementsAre("gpu_preallocated"));
}

}  // namespace
}  // namespace jobfit
