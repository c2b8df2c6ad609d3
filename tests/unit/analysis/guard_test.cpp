#include <gmock/gmock.h>

#include <random>

#include "analysis/guard/cpu_and_login_policy.hpp"

namespace jobfit {
namespace {

JobHostUsage make_job(double required, std::optional<double> reserved) {
  return {.required = kGiB * required,
          .reserved = reserved.transform([](double size) { return kGiB * size; })};
}

std::optional<size_t> select_victim_index(double available, std::vector<JobHostUsage> jobs,
                                          double non_job_growth = 0) {
  return select_memory_victim(
             {{kGiB * 64, kGiB * available}, kGiB * non_job_growth, std::move(jobs)}, {})
      .transform([](const Victim& victim) { return victim.index; });
}

TEST(MemoryGuard, SelectsLargestExcessOnlyInAShortage) {
  const std::vector jobs{make_job(40, 48), make_job(3, 1), make_job(18, 12)};
  EXPECT_EQ(select_victim_index(3, jobs), 2);
  EXPECT_EQ(select_victim_index(4, jobs), std::nullopt);
}

TEST(MemoryGuard, SkipsOnlyJobAndJobWithoutReservation) {
  EXPECT_EQ(select_victim_index(1, {make_job(60, 2)}), std::nullopt);
  EXPECT_EQ(select_victim_index(1, {make_job(58, std::nullopt), make_job(1, 2)}), std::nullopt);
}

TEST(MemoryGuard, SelectsNoJobWhenADaemonCausesTheShortage) {
  EXPECT_EQ(select_victim_index(1, {make_job(8, 8), make_job(4.001, 4)}), std::nullopt);
  EXPECT_EQ(select_victim_index(3, {make_job(8, 8), make_job(7, 4)}, 40), std::nullopt);
}

TEST(MemoryGuard, SelectsAVictimAmongManySmallExcesses) {
  std::vector jobs(30, make_job(2, 1.4));
  jobs[7] = make_job(2.1, 1.4);
  EXPECT_EQ(select_victim_index(1, jobs), 7);
}

// Jobs start, grow and end at random, and a daemon may leak. A victim is removed immediately.
class SimulatedHost {
 public:
  explicit SimulatedHost(unsigned seed) : random_(seed) {
    host_.memory.total = kGiB * std::exp2(draw_uniform(0, 11));
    if (draw_uniform(0, 1) < 0.2) policy_.limit_percent = draw_uniform(0, 50);
    if (draw_uniform(0, 1) < 0.2) daemon_growth_ = host_.memory.total * draw_uniform(0, 0.03);
  }

  // Returns whether a job was terminated.
  bool simulate_step() {
    const Bytes total = host_.memory.total;
    if (draw_uniform(0, 1) < 0.3) {
      JobHostUsage& new_job = host_.jobs.emplace_back();
      const Bytes size = total * draw_uniform(0.01, 0.3);
      if (draw_uniform(0, 1) < 0.9) new_job.reserved = size;
      target_sizes_.push_back(size * (draw_uniform(0, 1) < 0.3
                                          ? draw_uniform(1, 5)
                                          : std::min(draw_uniform(0.2, 1.4), 1.0)));
    }
    if (!host_.jobs.empty() && draw_uniform(0, 1) < 0.1) remove_job(random_() % host_.jobs.size());
    host_.non_job_growth += daemon_growth_;
    Bytes available = total - host_.non_job_growth;
    for (size_t i = 0; i < target_sizes_.size(); ++i) {
      Bytes& required = host_.jobs[i].required;
      required = std::min(required + target_sizes_[i] * draw_uniform(0, 0.3), target_sizes_[i]);
      available -= required;
    }
    host_.memory = {total, clamp_to_zero(available),
                    clamp_to_zero(host_.memory.available - available)};
    const auto victim = select_memory_victim(host_, policy_);
    check_oom_scores();
    if (victim) check_victim(*victim);
    if (victim) remove_job(victim->index);
    return victim.has_value();
  }

 private:
  double draw_uniform(double min, double max) {
    return std::uniform_real_distribution(min, max)(random_);
  }

  void remove_job(size_t index) {
    host_.jobs.erase(host_.jobs.begin() + static_cast<std::ptrdiff_t>(index));
    target_sizes_.erase(target_sizes_.begin() + static_cast<std::ptrdiff_t>(index));
  }

  void check_victim(const Victim& victim) const {
    const JobHostUsage& victim_job = host_.jobs.at(victim.index);
    ASSERT_TRUE(victim_job.reserved && victim_job.required > *victim_job.reserved);
    if (victim.cause == GuardCause::limit) return;
    ASSERT_GT(host_.jobs.size(), 1);
    ASSERT_LT(host_.memory.available, policy_.get_min_available(host_.memory.total) * 2);
    ASSERT_EQ(compute_oom_score_adjustments(host_, policy_).at(victim.index), 1000);
    for (const JobHostUsage& other : host_.jobs) {
      ASSERT_TRUE(!other.reserved ||
                  other.required - *other.reserved <= victim_job.required - *victim_job.reserved);
    }
  }

  void check_oom_scores() const {
    for (const auto& [usage, adjustment] :
         std::views::zip(host_.jobs, compute_oom_score_adjustments(host_, policy_))) {
      ASSERT_TRUE(adjustment == 0 || (usage.reserved && usage.required > *usage.reserved));
    }
  }

  std::mt19937 random_;
  MemoryPolicy policy_;
  HostSnapshot host_;
  std::vector<Bytes> target_sizes_;
  Bytes daemon_growth_;
};

TEST(MemoryGuard, NeverSelectsAJobWithinItsReservationInSimulation) {
  int kill_count = 0;
  for (unsigned seed = 0; seed < 10'000; ++seed) {
    SimulatedHost host(seed);
    for (int step = 0; step < 50; ++step) kill_count += host.simulate_step() ? 1 : 0;
    ASSERT_FALSE(HasFailure()) << "seed " << seed;
  }
  EXPECT_GT(kill_count, 10'000);
}

TEST(CpuGuard, SelectsAVictimOnlyOnAnOverloadedHost) {
  const std::vector<JobHostUsage> jobs{{.cores_used = 8, .cores = 8},
                                       {.cores_used = 5, .cores = 1}};
  EXPECT_EQ(select_cpu_victim(jobs, 33, 16)->index, 1);
  EXPECT_FALSE(select_cpu_victim(jobs, 32, 16));
  EXPECT_FALSE(select_cpu_victim(std::span(jobs).last(1), 33, 16));
}

TEST(LoginLimits, CpuTimeLimitSkipsExemptAndIdleProcesses) {
  const LoginLimits limits{.cpu_time = std::chrono::hours(2), .exempt_programs = {"rsync"}};
  std::vector<LoginProcess> processes{{"tmux: server", kMiB, 1, Seconds(9e4)},
                                      {"rsync", kMiB, 1, Seconds(9e4)},
                                      {"idle", kMiB, 0, Seconds(9e4)},
                                      {"solver", kMiB, 1, Seconds(7000)}};
  EXPECT_FALSE(select_login_victim(processes, kGiB, limits));
  processes.back().cpu_time = Seconds(7300);
  EXPECT_EQ(select_login_victim(processes, kGiB, limits)->index, 3);
}

TEST(LoginLimits, UsageOfExemptProcessesIsNotCounted) {
  const LoginLimits limits{.cores = 2, .memory = kGiB * 16, .exempt_programs = {"rsync"}};
  std::vector<LoginProcess> processes{
      {"emacs", kGiB * 20}, {"rsync", kMiB, 4}, {"slurmctld", kGiB, 8}, {"R", kGiB * 2, 1}};
  EXPECT_FALSE(select_login_victim(processes, kGiB * 23, limits));
  processes.back().memory = kGiB * 17;
  EXPECT_EQ(select_login_victim(processes, kGiB * 38, limits)->index, 3);
}

TEST(LoginLimits, ExemptionDependsOnTheExecutable) {
  const LoginLimits limits{.exempt_programs = {"rsync", "/apps/editors/", "/home/a/bin/mux"}};
  const auto is_path_exempt = [&](std::string path, bool is_user_owned) {
    return is_exempt({.name = "vim", .executable = std::move(path), .is_user_owned = is_user_owned},
                     limits);
  };
  EXPECT_TRUE(is_path_exempt("/usr/bin/vim.basic", false));
  EXPECT_TRUE(is_path_exempt("/usr/bin/rsync", false));
  EXPECT_TRUE(is_path_exempt("/apps/editors/code", false));
  EXPECT_TRUE(is_path_exempt("/home/a/bin/mux", true));
  EXPECT_TRUE(is_path_exempt("", false));
  EXPECT_FALSE(is_path_exempt("/home/a/vim", true));
  EXPECT_FALSE(is_path_exempt("/usr/bin/python3", false));
  EXPECT_FALSE(is_path_exempt("/usr/bin/shuf", false));
}

TEST(EscalationTracker, AdvancesOneStepPerIntervalAndResets) {
  EscalationTracker tracker(Seconds(10));
  EXPECT_EQ(tracker.record_violation("a", Seconds(0)), GuardStep::warn);
  EXPECT_EQ(tracker.record_violation("a", Seconds(6)), std::nullopt);
  EXPECT_EQ(tracker.record_violation("a", Seconds(12)), GuardStep::confine);
  EXPECT_EQ(tracker.record_violation("a", Seconds(30)), GuardStep::warn);
}

}  // namespace
}  // namespace jobfit
