#include "measure/sampler.hpp"

#include <gmock/gmock.h>

#include "fake_proc.hpp"

namespace jobfit {
namespace {

// Each test runs for a current kernel, and for one without smaps_rollup, RssAnon or
// CONFIG_PROC_CHILDREN.
class SamplerTest : public testing::TestWithParam<bool> {
 protected:
  double sample_required_mib() {
    sampler.collect_sample(time += Seconds(1));
    return sampler.latest().usage.required() / kMiB;
  }
  // Takes `count` samples, each at the time that the previous one requested.
  void sample_on_schedule(int count = 1) {
    for (int i = 0; i < count; ++i) delay = sampler.collect_sample(time += delay);
  }
  Peak get_peak() {
    Measurement measurement;
    sampler.fill_measurement(measurement);
    return measurement.peak;
  }
  void finish_with_reaped(int faulted_mib, int max_rss_mib) {
    reaped = {.faults = (kMiB * faulted_mib).count() / get_page_size().count(),
              .max_rss = kMiB * max_rss_mib};
    sampler.collect_final_sample(time += delay);
  }
  double peak_mib() const { return sampler.peak().value / kMiB; }

  FakeProc fake_proc{GetParam()};
  ProcFs proc{fake_proc.path()};
  ReapedUsage reaped;
  Sampler sampler{proc,
                  {.root = {1, [](pid_t) { return false; }, [this] { return reaped; }},
                   .get_reaped_io = [] { return std::nullopt; }}};
  Seconds time{};
  Seconds delay{0.002};
};

INSTANTIATE_TEST_SUITE_P(NewAndOldKernels, SamplerTest, testing::Bool());

TEST_P(SamplerTest, SumsUnforkedProcessesExcludingFilePages) {
  fake_proc.set_process(10, {.anonymous = 100, .file = 3, .faulted = 100, .exclusive = 100});
  fake_proc.set_process(11,
                        {.ppid = 10, .anonymous = 50, .file = 2, .faulted = 50, .exclusive = 50});
  fake_proc.set_process(99, {.ppid = 7, .anonymous = 999});
  EXPECT_EQ(sample_required_mib(), 150);
  EXPECT_EQ(sampler.latest().usage.rss_sum, kMiB * 155);
}

TEST_P(SamplerTest, CountsCopyOnWritePagesOnceUntilCopied) {
  fake_proc.set_process(10, {.anonymous = 100, .faulted = 100, .exclusive = 100});
  sample_required_mib();
  fake_proc.set_process(10, {.anonymous = 100, .faulted = 100, .map_count = 2});
  fake_proc.set_process(
      11, {.ppid = 10, .fork_no_exec = true, .anonymous = 100, .file = 0, .map_count = 2});
  EXPECT_EQ(sample_required_mib(), 100);

  fake_proc.set_process(10, {.anonymous = 100, .faulted = 100, .exclusive = 40, .map_count = 2});
  fake_proc.set_process(11, {.ppid = 10,
                             .fork_no_exec = true,
                             .anonymous = 100,
                             .file = 0,
                             .faulted = 40,
                             .exclusive = 40,
                             .map_count = 2});
  EXPECT_EQ(sample_required_mib(), 140);
  fake_proc.remove_process(11);
  EXPECT_EQ(sample_required_mib(), 100);
  EXPECT_EQ(peak_mib(), 140);
}

TEST_P(SamplerTest, IgnoresFaultsWithoutGrowth) {
  fake_proc.set_process(10, {.anonymous = 100, .faulted = 100, .map_count = 2});
  for (int faulted = 0; faulted < 2000; faulted += 200) {
    fake_proc.set_process(11, {.ppid = 10,
                               .fork_no_exec = true,
                               .anonymous = 100,
                               .file = 0,
                               .faulted = faulted,
                               .map_count = 2});
    sample_required_mib();
  }
  EXPECT_EQ(peak_mib(), 100);
}

TEST_P(SamplerTest, ChargesInheritedPagesToChildAfterParentExits) {
  fake_proc.set_process(10, {.anonymous = 100, .faulted = 100, .map_count = 2});
  fake_proc.set_process(
      11, {.ppid = 10, .fork_no_exec = true, .anonymous = 100, .file = 0, .map_count = 2});
  sample_required_mib();
  fake_proc.remove_process(10);
  fake_proc.set_process(11, {.fork_no_exec = true, .anonymous = 100, .file = 0, .exclusive = 100});
  EXPECT_EQ(sample_required_mib(), 100);
}

TEST_P(SamplerTest, DetectsSpikeFromVmHwmButIgnoresMappedFile) {
  fake_proc.set_process(10, {.anonymous = 10, .faulted = 10, .exclusive = 10});
  sample_required_mib();
  fake_proc.set_process(10, {.anonymous = 10, .vm_hwm = 111, .faulted = 110, .exclusive = 10});
  sample_required_mib();
  EXPECT_EQ(peak_mib(), 110);
  EXPECT_EQ(sampler.peak().basis, PeakBasis::high_water);

  fake_proc.set_process(10, {.anonymous = 10, .vm_hwm = 1611, .faulted = 210, .exclusive = 10});
  sample_required_mib();
  EXPECT_EQ(peak_mib(), 110);
  EXPECT_GE(sampler.peak().upper_bound, kMiB * 1600);
}

TEST_P(SamplerTest, EstimatesUnsampledProcessFromFaultsAndMaxRss) {
  fake_proc.set_process(10, {.anonymous = 10, .faulted = 10, .exclusive = 10});
  sample_required_mib();
  fake_proc.set_process(10,
                        {.anonymous = 10, .faulted = 10, .child_faulted = 300, .exclusive = 10});
  sample_required_mib();
  fake_proc.remove_process(10);
  reaped = {.faults = (kMiB * 310).count() / get_page_size().count(), .max_rss = kMiB * 200};
  sampler.collect_final_sample(time + Seconds(1));
  EXPECT_EQ(peak_mib(), 210);
}

TEST_P(SamplerTest, CountsCopiesOfForksThatExitBetweenSamples) {
  fake_proc.set_process(10, {.anonymous = 100, .faulted = 100, .map_count = 3});
  for (const pid_t pid : {11, 12})
    fake_proc.set_process(pid,
                          {.ppid = 10, .fork_no_exec = true, .anonymous = 100, .map_count = 3});
  sample_on_schedule(10);
  for (const pid_t pid : {11, 12, 10}) fake_proc.remove_process(pid);
  finish_with_reaped(100 + 2 * 30, 101);
  EXPECT_NEAR(peak_mib(), 160, 1);
  EXPECT_EQ(get_peak().lower_bound, kMiB * 100);
  EXPECT_GE(get_peak().upper_bound, kMiB * 160);
}

TEST_P(SamplerTest, ResolvesChurnFromOldestMemberUntilPagesAreCopied) {
  fake_proc.set_process(10, {.anonymous = 100, .faulted = 100, .map_count = 2});
  FakeProcess child{.ppid = 10, .fork_no_exec = true, .anonymous = 100, .file = 0, .map_count = 2};
  for (int round = 0; round < 6; ++round) {
    child.faulted += 200;
    child.exclusive = round < 3 ? 0 : 50;  // A read of the child's smaps would raise the peak.
    fake_proc.set_process(11, child);
    EXPECT_EQ(sample_required_mib(), 100);
  }
  EXPECT_LT(get_peak().upper_bound, kMiB * 102);
  child.faulted += 200;
  fake_proc.set_process(11, child);
  fake_proc.set_process(10, {.anonymous = 100, .faulted = 100, .exclusive = 50, .map_count = 2});
  EXPECT_EQ(sample_required_mib(), 150);
}

TEST_P(SamplerTest, UpperBoundIncludesSpikesBelowEarlierHighWaterMarks) {
  const auto set_worker = [&](pid_t pid, int faulted, int vm_hwm) {
    fake_proc.set_process(pid, {.anonymous = 1, .vm_hwm = vm_hwm, .faulted = faulted});
  };
  for (const pid_t pid : {10, 11}) set_worker(pid, 1, 0);
  sample_required_mib();
  for (const pid_t pid : {10, 11}) {
    set_worker(pid, 101, 102);
    sample_required_mib();
  }
  EXPECT_LT(get_peak().upper_bound, kMiB * 104);
  for (const pid_t pid : {10, 11}) set_worker(pid, 181, 102);
  sample_required_mib();
  EXPECT_GE(get_peak().upper_bound, kMiB * 162);
  EXPECT_LT(get_peak().upper_bound, kMiB * 165);
}

TEST_P(SamplerTest, LateSampleIsMissedUsageOnlyIfProcessesFaultedMeanwhile) {
  fake_proc.set_process(10, {.anonymous = 10, .faulted = 10});
  sample_on_schedule(3);
  time += Seconds(5);
  sample_on_schedule();
  EXPECT_FALSE(sampler.has_missed_usage());
  fake_proc.set_process(10, {.anonymous = 10, .faulted = 10, .child_faulted = 400});
  time += Seconds(5);
  sample_on_schedule();
  EXPECT_TRUE(sampler.has_missed_usage());
  EXPECT_GE(get_peak().upper_bound, kMiB * 410);
}

class HiddenParentTest : public SamplerTest {
 protected:
  // Samples two children of 100 MiB under a hidden parent, until they have been reaped.
  HiddenParentTest() {
    fake_proc.set_process(10, {.anonymous = 2, .faulted = 2});
    sample_on_schedule();
    fake_proc.hide_process(10);
    for (const pid_t pid : {11, 12})
      fake_proc.set_process(pid, {.ppid = 10, .anonymous = 100, .faulted = 100});
    sample_on_schedule();
    for (const pid_t pid : {11, 12}) fake_proc.remove_process(pid);
    sample_on_schedule(2);
    fake_proc.remove_process(10);
  }
};

INSTANTIATE_TEST_SUITE_P(NewAndOldKernels, HiddenParentTest, testing::Bool());

TEST_P(HiddenParentTest, MeasuresDescendants) {
  finish_with_reaped(202, 101);
  EXPECT_EQ(peak_mib(), 202);
  EXPECT_LT(get_peak().upper_bound, kMiB * 205);
  EXPECT_FALSE(sampler.has_missed_usage());
}

TEST_P(HiddenParentTest, ReportsUnsampledFaultsAsMissedUsage) {
  finish_with_reaped(202 + 90, 101);
  EXPECT_GE(get_peak().upper_bound, kMiB * 292);
  EXPECT_TRUE(sampler.has_missed_usage());
}

}  // namespace
}  // namespace jobfit
