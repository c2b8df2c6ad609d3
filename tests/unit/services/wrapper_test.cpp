#include <gmock/gmock.h>

#include <csignal>

#include "schedulers/backend.hpp"
#include "services/execution_context.hpp"
#include "services/wrapper/checkpointer.hpp"
#include "services/wrapper/signal_forwarder.hpp"

namespace jobfit {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(SignalForwarder, ForwardsOnlySignalsThatProbeDidNotReceive) {
  SignalForwarder forwarder;
  forwarder.on_wrapper_signal({SIGUSR1, 5}, Seconds(0));
  forwarder.on_probe_signal({SIGTERM, 5}, Seconds(0.01));
  forwarder.on_wrapper_signal({SIGTERM, 5}, Seconds(0.02));
  forwarder.on_wrapper_signal({SIGUSR2, 5}, Seconds(0.03));
  forwarder.on_probe_signal({SIGUSR2, 6}, Seconds(0.04));
  EXPECT_THAT(forwarder.pop_due_signals(Seconds(0.05)), IsEmpty());
  EXPECT_THAT(forwarder.pop_due_signals(Seconds(1)),
              ElementsAre(SignalInfo{SIGUSR1, 5}, SignalInfo{SIGUSR2, 5}));
  forwarder.on_wrapper_signal({SIGUSR2, 6}, Seconds(2));
  EXPECT_THAT(forwarder.pop_due_signals(Seconds(3)), ElementsAre(SignalInfo{SIGUSR2, 6}));
}

int count_hourly_checkpoints(int rank_count, double growth_factor) {
  CheckpointSchedule schedule(1, rank_count);
  CheckpointSchedule::Progress progress{.peak = kMiB, .limit = kGiB};
  int count = 0;
  for (int tick = 0; tick < 36'000; ++tick) {
    progress.peak = progress.peak * growth_factor;
    if (!schedule.is_due(progress, Seconds(tick / 10.0))) continue;
    schedule.record_save(progress, Seconds(tick / 10.0));
    ++count;
  }
  return count;
}

TEST(CheckpointSchedule, BoundsCheckpointCountForAnyGrowth) {
  EXPECT_NEAR(count_hourly_checkpoints(1, 1), 70, 10);
  EXPECT_LT(count_hourly_checkpoints(1, 1.001), 160);
  EXPECT_LT(count_hourly_checkpoints(6400, 1.001), 25);
}

JobContext make_job_context(std::map<std::string, std::string> variables,
                            const KernelLimits& limits = {}) {
  variables.emplace("SLURM_CONF", "/nonexistent");
  const Environment environment = [&](const char* name) {
    return variables.contains(name) ? std::optional(variables[name]) : std::nullopt;
  };
  return apply_kernel_limits(detect_current_job(environment, Config()).value(), limits);
}

TEST(ExecutionContext, ComputesSlurmRequestAsJobTotal) {
  const JobContext job = make_job_context({{"SLURM_JOB_ID", "9"},
                                           {"SLURM_ARRAY_JOB_ID", "7"},
                                           {"SLURM_ARRAY_TASK_ID", "0"},
                                           {"SLURM_JOB_CPUS_PER_NODE", "8(x2),4"},
                                           {"SLURM_CPUS_ON_NODE", "4"},
                                           {"SLURM_JOB_NUM_NODES", "3"},
                                           {"SLURM_MEM_PER_CPU", "100"}},
                                          {.address_space = kTiB});
  EXPECT_EQ(job.id, "7_0");
  EXPECT_EQ(job.request, kMiB * 2000);
  EXPECT_EQ(job.host_limit, kMiB * 400);
}

TEST(ExecutionContext, DerivesPbsAndGridEngineRequestFromLimit) {
  const JobContext torque = make_job_context(
      {{"PBS_JOBID", "5.head"}, {"PBS_NP", "2"}, {"PBS_NUM_NODES", "1"}}, {true, kGiB});
  EXPECT_EQ(std::tie(torque.scheduler, torque.request, torque.enforced),
            std::tuple(Scheduler::torque, kGiB, EnforcedMetric::cgroup_charge));
  const JobContext grid_engine =
      make_job_context({{"JOB_ID", "5"}, {"SGE_TASK_ID", "3"}}, {.address_space = kGiB});
  EXPECT_EQ(std::tie(grid_engine.id, grid_engine.request, grid_engine.enforced),
            std::tuple("5.3", kGiB, EnforcedMetric::address_space));
}

TEST(ExecutionContext, KeepsLsfLimitSeparateFromRequest) {
  const JobContext job =
      make_job_context({{"LSB_JOBID", "5"},
                        {"LSB_DJOB_NUMPROC", "4"},
                        {"LSB_MCPU_HOSTS", "h 4"},
                        {"LSB_JOBNAME", "app --token=secret"},
                        {"LSB_EFFECTIVE_RSRCREQ", "select[mem>9] rusage[tmp=1:mem=1GB/task]"}},
                       {.rss = kGiB * 5});
  EXPECT_EQ(std::tie(job.request, job.host_limit, job.name), std::tuple(kGiB * 4, kGiB * 5, ""));
}

}  // namespace
}  // namespace jobfit
