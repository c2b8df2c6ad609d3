#include "analysis/simulate/queue_simulator.hpp"

#include <gmock/gmock.h>

#include "analysis/simulate/learning_sizer.hpp"
#include "analysis/simulate/node_search.hpp"

namespace jobfit::simulate {
namespace {

using std::chrono::seconds;
using testing::ElementsAre;

struct JobSpec {
  int submit_time = 0;
  int run_time = 100;
  int time_limit = 100;
  int cores = 1;
  int node_count = 1;
  double request_gib = 1;
  double peak_gib = 0.5;
  const char* user = "ann";
  const char* queue = "";
};

RecordedJob make_job(const JobSpec& spec) {
  const Timestamp start(seconds(spec.submit_time));
  const Bytes request = kGiB * spec.request_gib;
  RecordedJob job =
      make_recorded_job({.name = "align",
                         .user = spec.user,
                         .submit = start,
                         .start = start,
                         .end = start + seconds(spec.run_time),
                         .elapsed = Seconds(spec.run_time),
                         .wall_time = {.limit = Seconds(spec.time_limit)},
                         .cores = {.request = spec.cores},
                         .nodes = spec.node_count,
                         .memory = {.request = request},
                         .state = State::completed},
                        {.required = kGiB * spec.peak_gib, .completed_allocation = request});
  job.queue = spec.queue;
  return job;
}

struct PlacedAttempt : Attempt {
  std::vector<int> nodes;
};

struct Simulation {
  Simulation(const std::vector<JobSpec>& specs, const std::vector<std::string>& node_lines,
             const TimeWindow& window = {}) {
    for (const JobSpec& spec : specs) jobs.push_back(make_job(spec));
    settings.nodes = NodeSizes::parse_lines(node_lines).value();
    workload = make_workload(jobs, window, settings.nodes, {});
  }

  void run_sizer(RequestSizer& sizer) {
    const auto on_attempt = [&](const Attempt& attempt, std::span<const int> nodes) {
      attempts.push_back({attempt, {nodes.begin(), nodes.end()}});
    };
    delay = simulate_queue(workload, sizer, {.on_attempt = on_attempt}).value();
    std::ranges::stable_sort(attempts, {}, &Attempt::job);
  }

  void run_sizings(const std::vector<JobSizing>& sizings = {}) {
    FixedSizer sizer(workload, sizings);
    run_sizer(sizer);
  }

  void run_take_over(bool is_limit_kept, predict::DecisionTime decision_time) {
    settings.hook.is_limit_kept = is_limit_kept;
    settings.decision_time = decision_time;
    LearningSizer sizer(jobs, workload, settings);
    run_sizer(sizer);
  }

  std::vector<std::int64_t> list_start_times() const {
    std::vector<std::int64_t> times;
    times.reserve(attempts.size());
    for (const Attempt& attempt : attempts)
      times.push_back(attempt.start_time.time_since_epoch().count());
    return times;
  }

  std::vector<RecordedJob> jobs;
  TakeOverSettings settings{.hook = {.mode = HookMode::take_over}};
  Workload workload;
  std::vector<PlacedAttempt> attempts;  // By job, and then by number.
  QueueDelay delay;
};

constexpr const char* kOneNode = "cores=8 memory=100G usable=100G";

TEST(QueueSimulator, AttributesDelayToMemoryOrCores) {
  Simulation memory_bound({{.request_gib = 60}, {.request_gib = 60}}, {kOneNode});
  memory_bound.run_sizings();
  EXPECT_THAT(memory_bound.list_start_times(), ElementsAre(0, 100));
  EXPECT_EQ(memory_bound.delay.for_memory, Seconds(100));

  Simulation core_bound({{.cores = 5}, {.cores = 5}}, {kOneNode});
  core_bound.run_sizings();
  EXPECT_EQ(core_bound.delay.total, Seconds(100));
  EXPECT_EQ(core_bound.delay.for_memory, Seconds(0));
}

TEST(QueueSimulator, BackfillsByTimeLimitAndNotByRunTime) {
  Simulation simulation({{.cores = 4},
                         {.submit_time = 1, .cores = 8},
                         {.submit_time = 2, .run_time = 10, .time_limit = 99},
                         {.submit_time = 2, .run_time = 10, .time_limit = 98}},
                        {kOneNode});
  simulation.run_sizings();
  EXPECT_THAT(simulation.list_start_times(), ElementsAre(0, 100, 200, 2));
}

TEST(QueueSimulator, SpreadsJobOverNodesAndLeavesOutOversizedJobs) {
  Simulation simulation({{.request_gib = 60},
                         {.cores = 12, .request_gib = 100},
                         {.request_gib = 101},
                         {.cores = 3, .node_count = 3}},
                        {"count=2 cores=8 memory=100G usable=100G"});
  simulation.run_sizings();
  EXPECT_EQ(simulation.workload.oversized_count, 2);
  EXPECT_THAT(simulation.list_start_times(), ElementsAre(0, 100));
  EXPECT_THAT(simulation.attempts[1].nodes, ElementsAre(0, 1));
}

TEST(QueueSimulator, BlockedQueueDoesNotDelayQueueOnOtherNodes) {
  Simulation simulation(
      {{.cores = 8, .queue = "a"}, {.cores = 8, .queue = "a"}, {.cores = 8, .queue = "b"}},
      {"cores=8 memory=100G queues=a", "cores=8 memory=100G queues=b"});
  simulation.run_sizings();
  EXPECT_THAT(simulation.list_start_times(), ElementsAre(0, 100, 0));
}

TEST(QueueSimulator, RetriesLimitKillUpToLargestNode) {
  Simulation simulation({{.request_gib = 20, .peak_gib = 90}}, {kOneNode});
  simulation.run_sizings({{{kGiB * 10, kGiB * 10}, {kGiB * 30}}});
  std::vector<Bytes> limits;
  limits.reserve(simulation.attempts.size());
  for (const Attempt& attempt : simulation.attempts) limits.push_back(attempt.sizing.request.limit);
  EXPECT_THAT(limits, ElementsAre(kGiB * 10, kGiB * 30, kGiB * 60, kGiB * 100));
  EXPECT_EQ(simulation.attempts.back().result, AttemptResult::finished);
}

TEST(QueueSimulator, GuardRequeuesLargestOveruserOnlyIfNodeRunsOut) {
  const std::vector<JobSizing> sizings(2, {{kGiB * 10, kGiB * 80}});
  Simulation fitting({{.request_gib = 80, .peak_gib = 30}, {.request_gib = 80, .peak_gib = 60}},
                     {kOneNode});
  fitting.run_sizings(sizings);
  EXPECT_THAT(fitting.list_start_times(), ElementsAre(0, 0));

  // 98 GiB leave less than the guard's floor.
  Simulation overfull({{.request_gib = 80, .peak_gib = 60}, {.request_gib = 80, .peak_gib = 38}},
                      {kOneNode});
  overfull.run_sizings(sizings);
  ASSERT_GE(overfull.attempts.size(), 3);
  EXPECT_EQ(overfull.attempts[0].result, AttemptResult::guard_kill);
  EXPECT_EQ(overfull.attempts[0].end_time, Timestamp(seconds(50)));
  EXPECT_EQ(overfull.attempts[1].sizing.request.reservation, kGiB * 80);
  EXPECT_EQ(overfull.attempts[1].result, AttemptResult::finished);
}

TEST(QueueSimulator, JobFromBeforeWindowOccupiesNodeButIsNotMeasured) {
  Simulation simulation(
      {{.run_time = 10, .cores = 8}, {.submit_time = 20, .cores = 8}, {.submit_time = 60}},
      {kOneNode}, {.since = Timestamp(seconds(50))});
  simulation.run_sizings();
  EXPECT_THAT(simulation.list_start_times(), ElementsAre(50, 120));
  EXPECT_EQ(simulation.delay.total, Seconds(60));
}

TEST(QueueSimulator, ArrayIsLoweredOnlyIfSizedAtStart) {
  const std::vector<JobSpec> array(64, {.request_gib = 50, .peak_gib = 2});
  Simulation at_submit(array, {kOneNode});
  at_submit.run_take_over(false, predict::DecisionTime::submit);
  EXPECT_EQ(at_submit.attempts.back().sizing.request.reservation, kGiB * 50);

  Simulation at_start(array, {kOneNode});
  at_start.run_take_over(false, predict::DecisionTime::start);
  EXPECT_EQ(at_start.attempts.front().sizing.request.reservation, kGiB * 50);
  EXPECT_LT(at_start.attempts.back().sizing.request.reservation, kGiB * 25);
  EXPECT_LT(at_start.delay.total, at_submit.delay.total);
}

// In the record, all of the array has ended by the time of the last submission.
TEST(QueueSimulator, PredictorLearnsAtSimulatedEndTimes) {
  std::vector<JobSpec> specs{{.run_time = 5000, .cores = 8, .request_gib = 1, .user = "bob"}};
  specs.insert(specs.end(), 40, {.request_gib = 50, .peak_gib = 2});
  specs.push_back({.submit_time = 1000, .request_gib = 50, .peak_gib = 2});
  specs.push_back({.submit_time = 100'000, .request_gib = 50, .peak_gib = 2});
  Simulation simulation(specs, {kOneNode});
  simulation.run_take_over(false, predict::DecisionTime::submit);
  EXPECT_EQ(simulation.attempts[41].sizing.request.reservation, kGiB * 50);
  EXPECT_LT(simulation.attempts[42].sizing.request.reservation, kGiB * 25);
}

TEST(NodeSearch, FindsFewestNodesThatKeepDelay) {
  const Simulation simulation(std::vector<JobSpec>(8, {.request_gib = 100}),
                              {"count=10 cores=8 memory=100G usable=100G"});
  const auto find_node_count = [&](Bytes reservation) {
    const std::vector<JobSizing> sizings(8, {{reservation, reservation}});
    return find_min_node_count(simulation.workload, sizings, Seconds(0), Seconds(0));
  };
  EXPECT_EQ(find_node_count(kGiB * 100), 8);
  EXPECT_EQ(find_node_count(kGiB * 30), 3);
  EXPECT_EQ(find_node_count(kGiB), 1);

  const Simulation small(std::vector<JobSpec>(8, {.request_gib = 100}),
                         {"count=5 cores=8 memory=100G usable=100G"});
  EXPECT_EQ(find_min_node_count(small.workload, {}, Seconds(300), Seconds(0)), 8);
}

std::vector<JobSpec> generate_jobs(unsigned seed) {
  std::mt19937 generator(seed);
  const auto draw = [&](int min, int max) {
    return std::uniform_int_distribution(min, max)(generator);
  };
  std::vector<JobSpec> specs;
  for (int time = 0; specs.size() < 150; time += draw(0, 300)) {
    JobSpec spec{.submit_time = time,
                 .time_limit = draw(1, 12) * 100,
                 .node_count = draw(0, 9) == 0 ? draw(2, 3) : 1,
                 .user = std::array{"ann", "bob", "cy"}[draw(0, 2)],
                 .queue = std::array{"all", "all", "large"}[seed % 2 == 0 ? 0 : draw(0, 2)]};
    spec.cores = draw(1, 4) * spec.node_count;
    spec.request_gib = draw(1, 4) * 15 * spec.node_count;
    for (int count = draw(0, 2) == 0 ? draw(2, 15) : 1; count > 0; --count) {
      spec.run_time = draw(1, spec.time_limit);
      spec.peak_gib = spec.request_gib * (draw(0, 7) == 0 ? draw(50, 110) : draw(5, 15)) / 100;
      specs.push_back(spec);
    }
  }
  return specs;
}

Simulation simulate_random_mode(const std::vector<JobSpec>& specs, unsigned seed) {
  Simulation simulation(specs, {"count=3 cores=8 memory=64G usable=64G queues=all",
                                "cores=16 memory=128G usable=128G queues=all,large"});
  const unsigned mode = seed / 2 % 6;
  if (mode == 0) {
    simulation.run_sizings();
  } else if (mode == 1) {
    std::vector<JobSizing> sizings;
    sizings.reserve(specs.size());
    for (const QueueJob& job : simulation.workload.jobs)
      sizings.push_back({{job.owner_request.limit / 20, job.owner_request.limit}});
    simulation.run_sizings(sizings);
  } else {
    simulation.run_take_over(mode % 2 == 0, static_cast<predict::DecisionTime>(mode / 4));
  }
  return simulation;
}

struct NodeLoad {
  int cores = 0;
  Bytes reserved;
  Bytes used;
};

// After all events at `time`.
std::array<NodeLoad, 4> compute_loads(const Simulation& simulation, Timestamp time) {
  std::array<NodeLoad, 4> loads;
  for (const PlacedAttempt& attempt : simulation.attempts) {
    if (time < attempt.start_time || time >= attempt.end_time) continue;
    const QueueJob& job = simulation.workload.jobs[attempt.job];
    const auto [reservation, limit] = attempt.sizing.request;
    const bool has_grown = (time - attempt.start_time) * 2 >= job.run_time;
    for (const int node : attempt.nodes) {
      loads[node].cores += job.shape.cores_per_node;
      loads[node].reserved += reservation / job.shape.node_count;
      loads[node].used +=
          std::min(job.required, has_grown ? limit : reservation) / job.shape.node_count;
    }
  }
  return loads;
}

const NodeType& get_node_type(const Simulation& simulation, int node) {
  return simulation.workload.node_types[node < 3 ? 0 : 1];
}

class QueueProperty : public testing::TestWithParam<unsigned> {
 protected:
  std::vector<JobSpec> specs = generate_jobs(GetParam());
  Simulation simulation = simulate_random_mode(specs, GetParam());
};

TEST_P(QueueProperty, NoNodeIsOvercommitted) {
  for (const PlacedAttempt& attempt : simulation.attempts) {
    const QueueJob& job = simulation.workload.jobs[attempt.job];
    ASSERT_EQ(std::set(attempt.nodes.begin(), attempt.nodes.end()).size(), job.shape.node_count);
    if (simulation.jobs[job.recorded_index].queue == "large") {
      ASSERT_THAT(attempt.nodes, ElementsAre(3));
    }
    for (const seconds offset : {seconds(0), (job.run_time + seconds(1)) / 2}) {
      const auto loads = compute_loads(simulation, attempt.start_time + offset);
      for (const int node : attempt.nodes) {
        ASSERT_LE(loads[node].cores, get_node_type(simulation, node).cores);
        ASSERT_LE(loads[node].reserved, get_node_type(simulation, node).usable);
        ASSERT_LE(loads[node].used, get_node_type(simulation, node).memory);
      }
    }
  }
}

TEST_P(QueueProperty, EveryJobFinishesOnceAndAllDelayIsAccountedFor) {
  Seconds total_delay{};
  auto attempt = simulation.attempts.begin();
  for (JobIndex index = 0; index < simulation.workload.jobs.size(); ++index) {
    const QueueJob& job = simulation.workload.jobs[index];
    Timestamp queued_time = job.submit_time;
    for (int number = 0;; ++number, ++attempt) {
      ASSERT_NE(attempt, simulation.attempts.end());
      ASSERT_EQ(std::tuple(attempt->job, attempt->number, attempt->queued_time),
                std::tuple(index, number, queued_time));
      ASSERT_GE(attempt->start_time, queued_time);
      total_delay += attempt->start_time - queued_time;
      queued_time = attempt->end_time;
      const auto& partition = simulation.workload.partitions[job.shape.partition];
      const bool is_at_max_size =
          attempt->sizing.request.reservation ==
          find_max_reservation(simulation.workload.node_types, partition, job.shape);
      if (attempt->result == AttemptResult::finished || is_at_max_size) break;
    }
    ASSERT_EQ(attempt->end_time - attempt->start_time, job.run_time);
    ++attempt;
  }
  EXPECT_EQ(attempt, simulation.attempts.end());
  EXPECT_EQ(simulation.delay.total, total_delay);
  EXPECT_LE(simulation.delay.for_memory, total_delay);
}

TEST_P(QueueProperty, OldestJobWaitsOnlyIfItDoesNotFit) {
  for (const Attempt& event : simulation.attempts) {
    const Timestamp time = event.end_time;
    const auto oldest = std::ranges::find_if(simulation.attempts, [&](const Attempt& attempt) {
      return attempt.queued_time <= time && time < attempt.start_time;
    });
    if (oldest == simulation.attempts.end()) continue;
    const QueueJob& job = simulation.workload.jobs[oldest->job];
    // A job that is resized may have had a larger request while it waited.
    if (simulation.settings.decision_time == predict::DecisionTime::start && oldest->number == 0)
      continue;
    const auto loads = compute_loads(simulation, time);
    int fitting_count = 0;
    for (int node = simulation.jobs[job.recorded_index].queue == "large" ? 3 : 0; node < 4;
         ++node) {
      const NodeType& type = get_node_type(simulation, node);
      const Bytes memory = oldest->sizing.request.reservation / job.shape.node_count + kKiB;
      if (loads[node].cores + job.shape.cores_per_node <= type.cores &&
          loads[node].reserved + memory <= type.usable)
        ++fitting_count;
    }
    ASSERT_LT(fitting_count, job.shape.node_count);
  }
}

// Jobs that start after the cutoff get other peaks and run times, which nothing can know before.
TEST_P(QueueProperty, FutureDoesNotChangeEarlierAttempts) {
  const Timestamp cutoff = simulation.workload.jobs[100].submit_time;
  for (const Attempt& attempt : simulation.attempts) {
    if (attempt.number > 0 || attempt.start_time < cutoff) continue;
    JobSpec& spec = specs[simulation.workload.jobs[attempt.job].recorded_index];
    spec.peak_gib = spec.request_gib * 0.7;
    spec.run_time = 1;
  }
  const auto list_earlier_attempts = [&](const Simulation& source) {
    std::vector<std::tuple<JobIndex, Timestamp, Bytes, std::vector<int>>> rows;
    for (const PlacedAttempt& attempt : source.attempts) {
      if (attempt.start_time >= cutoff) continue;
      rows.emplace_back(attempt.job, attempt.start_time, attempt.sizing.request.reservation,
                        attempt.nodes);
    }
    return rows;
  };
  EXPECT_EQ(list_earlier_attempts(simulate_random_mode(specs, GetParam())),
            list_earlier_attempts(simulation));
}

INSTANTIATE_TEST_SUITE_P(Seeds, QueueProperty, testing::Range(0U, 24U));

}  // namespace
}  // namespace jobfit::simulate
