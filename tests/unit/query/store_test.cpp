#include <gmock/gmock.h>
#include <unistd.h>

#include <random>

#include "query/report/breakdown.hpp"
#include "query/report/job_list.hpp"
#include "query/result_cache.hpp"
#include "query/user_shards.hpp"
#include "store/history/history.hpp"
#include "store/history/snapshot.hpp"
#include "store/history/store_writer.hpp"
#include "store/history/totals_files.hpp"
#include "store/spool/spool.hpp"
#include "support/temporary_directory.hpp"

namespace jobfit {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

Timestamp make_time(std::int64_t seconds) { return Timestamp(1'713'600'000s + seconds * 1s); }

JobAttempt make_job(std::string id, std::int64_t start, std::int64_t end,
                    State state = State::completed) {
  return {.scheduler = Scheduler::slurm,
          .id = std::move(id),
          .user = "ann",
          .start = make_time(start),
          .end = state == State::running ? std::nullopt : std::optional(make_time(end)),
          .elapsed = Seconds(end - start),
          .state = state};
}

Measurement make_measurement(std::string id, std::string job_id, int start, int end, Bytes peak) {
  Measurement record{.id = std::move(id),
                     .user = "ann",
                     .job = JobContext{.scheduler = Scheduler::slurm, .id = std::move(job_id)},
                     .start = make_time(start),
                     .elapsed = Seconds(end - start),
                     .coverage = Coverage::complete,
                     .exit_code = 0,
                     .peak = {.value = peak}};
  record.timeline.add_point({.time = record.elapsed, .usage = {.anonymous = peak}});
  return record;
}

class Store : public testing::Test {
 protected:
  StoreWriter open_writer() const {
    return StoreWriter::open(path(), [] { return false; }).value();
  }

  ChangeCounts ingest(const std::vector<JobAttempt>& jobs,
                      const std::vector<Measurement>& records = {}) const {
    StoreWriter writer = open_writer();
    for (const JobAttempt& job : jobs) writer.add(JobRecord{job});
    for (const Measurement& record : records) writer.add(Measurement(record));
    return writer.commit().value();
  }

  std::vector<StoredJob> find_stored(const HistoryFilter& filter = {},
                                     size_t limit = SIZE_MAX) const {
    return find_jobs(path(), filter, limit).value();
  }

  std::vector<StoredJob> find_by_id(const std::string& id) const {
    return find_jobs_by_id(path(), {&id, 1}).value();
  }

  static std::vector<std::string> list_ids(const std::vector<StoredJob>& jobs) {
    std::vector<std::string> job_ids;
    job_ids.reserve(jobs.size());
    for (const StoredJob& stored : jobs) job_ids.push_back(stored.job.id);
    return job_ids;
  }

  std::vector<std::string> find_ids(const HistoryFilter& filter = {},
                                    size_t limit = SIZE_MAX) const {
    return list_ids(find_stored(filter, limit));
  }

  Path path() const { return directory_.path() / "store"; }

 private:
  TemporaryDirectory directory_;
};

TEST_F(Store, MissingStoreHasNoJobsAndIsNotCreated) {
  EXPECT_TRUE(find_stored().empty());
  EXPECT_FALSE(exists(path()));
}

TEST_F(Store, DailyTotalsMatchEngineResults) {
  std::mt19937 random(5);
  const auto random_time = [&] { return static_cast<std::int64_t>(random() % (200 * 86400L)); };
  std::vector<JobAttempt> jobs;
  for (int i = 0; i < 1500; ++i) {
    const std::int64_t start = random_time();
    JobAttempt& job = jobs.emplace_back(
        make_job(std::to_string(i * 2000), start, start + random_time() % 300'000));
    job.user = fmt("u{}", random() % 5);
    job.account = fmt("a{}", random() % 3);
    job.hosts = random() % 2 == 0 ? "n1" : "n[1-3]";
    job.memory.request = kGiB * 8;
    job.reported_peak = kMiB * (random() % 9000);
    if (i % 100 == 0) job.start = job.end = std::nullopt;
  }
  ingest(jobs);
  const auto engine = open_engine(path(), {}).value();
  const Scope store_span = query_time_span(*engine, {}).value();
  DailyTotalsCache cache;
  for (const Grouping by : {Grouping::org, Grouping::host})
    cache.load(*engine, {}, by, DailyTotalsCache::Storage::memory);
  const auto summarize = [&](const DailyTotalsCache& totals, const BreakdownSpec& spec) {
    const Breakdown breakdown = query_breakdown(*engine, totals, spec).value();
    std::vector usages{breakdown.total, breakdown.previous.value_or(UsageTotals())};
    usages.append_range(breakdown.series);
    for (const ReportRow& row : breakdown.rows) usages.push_back(row.usage);
    std::vector<double> numbers;
    for (const UsageTotals& usage : usages)
      numbers.append_range(
          std::array{static_cast<double>(usage.job_count), usage.wasted_gib_hours});
    return numbers;
  };
  for (int i = 0; i < 40; ++i) {
    BreakdownSpec spec{.store_span = store_span};
    if (random() % 3 != 0) spec.scope.since = make_time(random_time() - 86400L * 5);
    if (random() % 3 == 0) spec.scope.until = make_time(random_time() + 86400L * 20);
    if (random() % 4 == 0) spec.scope.account = "a1";
    if (random() % 4 == 0) spec.scope.access_scopes = {{"u2"}};
    if (random() % 2 == 0) spec.by = random() % 2 == 0 ? Grouping::host : Grouping::user;
    const std::vector<double> expected = summarize({}, spec);
    ASSERT_THAT(summarize(cache, spec), testing::Pointwise(testing::DoubleNear(1e-6), expected))
        << i;
  }
}

std::vector<Path> list_cache_files(const Path& store) {
  return {std::filesystem::directory_iterator(get_totals_directory({store})), {}};
}

TEST_F(Store, SavedTotalsFollowChangesDamageAndErasure) {
  const auto count_jobs = [&] {
    const auto engine = open_engine(path(), {}).value();
    DailyTotalsCache cache;
    cache.load(*engine, {}, Grouping::user, DailyTotalsCache::Storage::files);
    return query_report(*engine, cache, {}).value().total.usage.job_count;
  };
  ingest({make_job("1", 0, 100), make_job("2000000", 0, 100)});
  EXPECT_EQ(count_jobs(), 2);
  EXPECT_EQ(list_cache_files(path()).size(), 2);

  ingest({make_job("2000001", 0, 100)});
  ASSERT_EQ(list_cache_files(path()).size(), 1);
  const Path kept_file = list_cache_files(path()).front();
  const auto write_time = last_write_time(kept_file);
  EXPECT_EQ(count_jobs(), 3);
  EXPECT_EQ(last_write_time(kept_file), write_time);

  resize_file(kept_file, file_size(kept_file) - 8);
  EXPECT_EQ(count_jobs(), 3);

  ASSERT_TRUE(open_writer().erase_user("ann"));
  EXPECT_TRUE(list_cache_files(path()).empty());
}

TEST_F(Store, SavedResultsFollowChangesDamageAndErasure) {
  // random() shows whether a result was replayed.
  const auto run_query = [&] {
    ResultCache engine(open_engine(path(), {}).value(), true);
    SqlRow result;
    EXPECT_TRUE(engine.query(
        "SELECT count(*), random(), min(user_name), NULL, TRUE, make_timestamp(0) FROM stored_jobs",
        {.on_row = [&](const SqlRow& row) { result = row; }}));
    return result;
  };
  const auto count_jobs = [&] { return std::get<std::int64_t>(run_query().front()); };
  ingest({make_job("1", 0, 100)});
  const SqlRow first_result = run_query();
  EXPECT_EQ(run_query(), first_result);

  const Path file = list_cache_files(path()).at(0);
  resize_file(file, file_size(file) - 1);
  EXPECT_NE(run_query(), first_result);
  EXPECT_EQ(count_jobs(), 1);

  ASSERT_TRUE(Spool(path(), getuid()).write(make_measurement("m", "2", 0, 50, kGiB)));
  EXPECT_EQ(count_jobs(), 2);
  ingest({make_job("2000000", 0, 100)});
  EXPECT_EQ(count_jobs(), 3);

  ASSERT_TRUE(open_writer().erase_user("ann"));
  EXPECT_TRUE(list_cache_files(path()).empty());
}

TEST_F(Store, UserShardsFollowChangesDamageAndErasure) {
  std::vector<JobAttempt> jobs;
  for (int index = 0; index < 200; ++index) {
    JobAttempt& job = jobs.emplace_back(make_job(std::to_string(index * 10'000), 0, 100 + index));
    job.user = fmt("user{}", index % 40);
    if (index % 3 == 0) job.memory.request = kGiB * index;
  }
  ingest(jobs);
  const auto list_user_jobs = [&] {
    const auto listed = retry_if_stale(
        [&] { return list_jobs(*open_engine(path(), {}).value(), {.scope = {.user = "user7"}}); });
    std::vector<std::pair<std::string, std::optional<Bytes>>> requests;
    for (const ListedJob& row : listed.value())
      requests.emplace_back(row.job.id, row.job.memory.request);
    return requests;
  };
  const auto expected = list_user_jobs();
  ASSERT_EQ(expected.size(), 5);
  ASSERT_TRUE(save_user_shards({path()}));
  EXPECT_THAT(open_engine(path(), {}).value()->get_jobs_table("user7"),
              testing::HasSubstr("shard"));
  EXPECT_EQ(list_user_jobs(), expected);

  jobs[7].id = "1";
  ingest({jobs[7]});
  EXPECT_EQ(list_user_jobs().size(), 6);
  for (const Path& file : list_cache_files(path())) resize_file(file, 10);
  EXPECT_EQ(list_user_jobs().size(), 6);

  ASSERT_TRUE(open_writer().erase_user("user7"));
  EXPECT_TRUE(list_cache_files(path()).empty());
}

TEST_F(Store, PreservesJobEvidence) {
  Evidence evidence{.reason = "TERM_MEMLIMIT",
                    .killed_for = LimitKind::memory,
                    .step_out_of_memory = true,
                    .task_cores_used = 1.25,
                    .hosts = {{"n1", kGiB, std::nullopt}}};
  StoreWriter writer = open_writer();
  writer.add(JobRecord{make_job("1", 0, 9), evidence});
  ASSERT_TRUE(writer.commit());
  evidence = find_stored().at(0).evidence;
  EXPECT_EQ(evidence.reason, "TERM_MEMLIMIT");
  EXPECT_EQ(evidence.killed_for, LimitKind::memory);
  EXPECT_TRUE(evidence.step_out_of_memory);
  EXPECT_EQ(evidence.task_cores_used, 1.25);
  EXPECT_EQ(evidence.hosts.at(0).memory, kGiB);
  EXPECT_EQ(evidence.swap, std::nullopt);
}

TEST_F(Store, DistinguishesAttemptsClustersAndWrappedIds) {
  JobAttempt east = make_job("7", 0, 100);
  east.cluster = "east";
  JobAttempt west = east;
  west.cluster = "west";
  const std::vector jobs{east, west, make_job("7", 100, 200), make_job("7", 9'000'000, 9'000'001)};
  EXPECT_EQ(ingest(jobs).added, 4);
  const ChangeCounts repeated = ingest(jobs);
  EXPECT_EQ(repeated.added + repeated.updated, 0);
  EXPECT_EQ(repeated.unchanged, 4);
}

TEST_F(Store, MergesRecordsOfOneAttemptWithDifferentIdFormats) {
  JobAttempt log = make_job("7.server", 0, 100);
  log.memory.request = kGiB;
  const JobAttempt untimed{
      .scheduler = Scheduler::slurm, .id = "7", .elapsed = 100s, .reported_peak = kMiB};
  ingest({untimed});
  EXPECT_EQ(ingest({log, make_job("7", 2, 101)}).updated, 1);
  ASSERT_EQ(find_stored().size(), 1);
  EXPECT_EQ(find_stored()[0].job.memory.request, kGiB);
  EXPECT_EQ(find_stored()[0].job.reported_peak, kMiB);
}

TEST_F(Store, RunningRecordDoesNotOverrideFinalRecord) {
  JobAttempt running = make_job("7", 0, 50, State::running);
  running.reported_peak = kMiB;
  for (const JobAttempt& job : {running, make_job("7", 0, 100), running}) ingest({job});
  ASSERT_EQ(find_stored().size(), 1);
  EXPECT_EQ(find_stored()[0].job.state, State::completed);
  EXPECT_EQ(find_stored()[0].job.elapsed, 100s);
  EXPECT_EQ(find_stored()[0].job.reported_peak, std::nullopt);
}

TEST_F(Store, MatchesMeasurementsToAttemptsInAnyIngestOrder) {
  std::array order{0, 1, 2, 3};
  do {
    remove_all(path());
    for (const int step : order) {
      if (step == 0) ingest({make_job("7", 0, 100, State::failed)});
      if (step == 1) ingest({make_job("7", 110, 400)});
      if (step == 2) ingest({}, {make_measurement("a", "7", 1, 99, kGiB)});
      if (step == 3) ingest({}, {make_measurement("b", "7", 111, 399, kGiB * 2)});
    }
    const auto jobs = find_by_id("7");
    ASSERT_EQ(jobs.size(), 2);
    EXPECT_EQ(jobs[0].job.measured_peak, kGiB);
    EXPECT_EQ(jobs[0].job.state, State::failed);
    EXPECT_EQ(jobs[1].job.measured_peak, kGiB * 2);
    ASSERT_EQ(jobs[1].measurements.size(), 1);
    EXPECT_EQ(jobs[1].measurements[0].timeline.points().back().usage.anonymous, kGiB * 2);
  } while (std::ranges::next_permutation(order).found);
}

TEST_F(Store, ReadsSpooledRecordsWithoutIngest) {
  ingest({make_job("7", 0, 100)});
  const Spool spool(path(), getuid());
  ASSERT_TRUE(spool.write(make_measurement("a", "7", 1, 99, kGiB)));
  ASSERT_TRUE(spool.write(make_measurement("b", "8", 1, 200, kMiB)));
  EXPECT_THAT(find_ids(), ElementsAre("7", "8"));
  EXPECT_EQ(find_by_id("7").at(0).job.measured_peak, kGiB);
  EXPECT_EQ(find_by_id("8").at(0).origin.format, kMeasurementFormat);
}

TEST_F(Store, FiltersByIdUserTimeAndLimit) {
  JobAttempt other = make_job("9", 0, 5);
  other.user = "bob";
  ingest({make_job("8_1", 0, 1), make_job("8_12", 0, 2), make_job("81", 0, 3),
          make_job("x7f", 0, 4), other, make_job("5000000", 0, 90'000'000)});
  EXPECT_THAT(list_ids(find_by_id("8")), ElementsAre("8_1", "8_12"));
  EXPECT_THAT(list_ids(find_by_id("8_1")), ElementsAre("8_1"));
  EXPECT_THAT(list_ids(find_by_id("x7f")), ElementsAre("x7f"));
  EXPECT_THAT(find_ids({.user = "ann"}, 2), ElementsAre("x7f", "5000000"));
  EXPECT_THAT(find_ids({.since = make_time(3), .until = make_time(5)}), ElementsAre("81", "x7f"));
}

TEST_F(Store, DeduplicatesJobsFromShuffledOverlappingLogs) {
  constexpr int kJobCount = 90'000;  // More than one row group, in two files.
  std::mt19937 random(4);
  std::set<int> seen;
  for (const int size : {130'000, 300, 30'000}) {
    std::vector<JobAttempt> log;
    const size_t previous_count = seen.size();
    while (std::ssize(log) < size) {
      const int number = static_cast<int>(random() % kJobCount);
      seen.insert(number);
      log.push_back(make_job(std::to_string(999'000 + number), -number, 1 - number));
    }
    ASSERT_EQ(ingest(log).added, seen.size() - previous_count);
  }
  auto expected = seen.rbegin();
  const auto check_job = [&](const StoredJob& stored) {
    ASSERT_EQ(stored.job.id, std::to_string(999'000 + *expected++));
  };
  ASSERT_TRUE(for_each_stored_job(path(), {}, JobOrder::end, check_job));
  EXPECT_TRUE(expected == seen.rend());
}

TEST_F(Store, RemovesOldJobsAndOneUser) {
  JobAttempt other = make_job("3", 0, 300);
  other.user = "bob";
  ingest({make_job("1", 0, 100), make_job("2", 0, 200), other},
         {make_measurement("a", "2", 1, 199, kGiB)});
  EXPECT_EQ(open_writer().remove_before(make_time(200)).value(), 1);
  ASSERT_TRUE(Spool(path(), getuid()).write(make_measurement("b", "8", 1, 200, kMiB)));
  EXPECT_EQ(open_writer().erase_user("ann").value(), 1);
  EXPECT_THAT(find_ids(), ElementsAre("3"));
  EXPECT_TRUE(is_empty(path() / "history/measurements"));
}

}  // namespace
}  // namespace jobfit
