#include "services/jobs/recent_backtest.hpp"

#include <gmock/gmock.h>

#include "services/ingest/ingest.hpp"
#include "support/temporary_directory.hpp"

namespace jobfit {
namespace {

using namespace std::chrono_literals;
using std::chrono::days;

// One job on each of 100 days. It is submitted at midnight, and runs for an hour.
class RecentBacktestTest : public testing::Test {
 protected:
  static Timestamp get_midnight(int day) { return Timestamp(days(20000 + day)); }

  void SetUp() override {
    std::string dump = "JobID|User|State|Submit|Start|End|ElapsedRaw|ReqMem|MaxRSS\n";
    for (int day = 0; day < 100; ++day) {
      dump += fmt("{0}|ann|COMPLETED|{1}|{1}|{2}|3600|8G|1G\n", day + 1,
                  format_utc_time(get_midnight(day)), format_utc_time(get_midnight(day) + 1h));
    }
    ASSERT_TRUE(ingest_records({store_, {directory_.write_file("dump", dump)}}, Config()));
  }

  RecentBacktestRange find_range(const RecentBacktestLimits& limits) const {
    return find_recent_backtest_range(store_, limits).value().value();
  }

 private:
  TemporaryDirectory directory_;
  Path store_ = directory_.path() / "store";
};

TEST_F(RecentBacktestTest, LoadsAllJobsOfSmallStore) {
  const RecentBacktestRange range = find_range({days(30), 10, 100, 100});
  EXPECT_EQ(range.train_since, std::nullopt);
  EXPECT_EQ(range.since, get_midnight(69));
  EXPECT_EQ(range.until, get_midnight(99) + 1s);
}

TEST_F(RecentBacktestTest, ExtendsWindowToMinScoredCount) {
  EXPECT_EQ(find_range({days(30), 50, 100, 100}).since, get_midnight(50));
}

TEST_F(RecentBacktestTest, BoundsScoredAndLoadedJobs) {
  const RecentBacktestRange range = find_range({days(90), 5, 10, 20});
  EXPECT_EQ(range.train_since, get_midnight(79) + 1h + 1s);
  EXPECT_EQ(range.since, get_midnight(90));
}

}  // namespace
}  // namespace jobfit
