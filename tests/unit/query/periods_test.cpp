#include "query/report/periods.hpp"

#include <gmock/gmock.h>

#include "base/local_time.hpp"
#include "query/report/natural_order.hpp"

namespace jobfit {
namespace {

using namespace std::chrono_literals;

class PreviousPeriod : public testing::Test {
 protected:
  Timestamp parse_local(std::string_view text) const {
    return zone_.to_timestamp(parse_time(text, {}).value());
  }

  Period make_period(std::string_view since, std::string_view until) const {
    return {parse_local(fmt("{}:00", since)), parse_local(fmt("{}:00", until))};
  }

  Period compute_previous(std::string_view since, std::string_view until,
                          std::string_view current_time = "2030-01-01T00:00:00") const {
    return compute_previous_period(make_period(since, until), parse_local(current_time), zone_);
  }

 private:
  TimeZone zone_ = TimeZone::from_name("Europe/Berlin").value();
};

TEST_F(PreviousPeriod, HasAsManyCalendarMonths) {
  EXPECT_EQ(compute_previous("2026-10-01T00:00", "2026-11-01T00:00"),
            make_period("2026-09-01T00:00", "2026-10-01T00:00"));
  EXPECT_EQ(compute_previous("2026-01-01T00:00", "2026-04-01T00:00"),
            make_period("2025-10-01T00:00", "2026-01-01T00:00"));
}

TEST_F(PreviousPeriod, HasAsManyDaysAcrossDaylightSavingChange) {
  EXPECT_EQ(compute_previous("2026-03-30T00:00", "2026-04-06T00:00"),
            make_period("2026-03-23T00:00", "2026-03-30T00:00"));
}

TEST_F(PreviousPeriod, IsOtherwiseEquallyLong) {
  EXPECT_EQ(compute_previous("2026-06-01T00:00", "2026-06-02T06:00"),
            make_period("2026-05-30T18:00", "2026-06-01T00:00"));
}

TEST_F(PreviousPeriod, OfCurrentMonthHasOnlyTheElapsedPart) {
  EXPECT_EQ(compute_previous("2026-06-01T00:00", "2026-07-01T00:00", "2026-06-10T12:00:00"),
            make_period("2026-05-01T00:00", "2026-05-10T12:00"));
}

TEST(SplitRun, SharesAreClippedToBoundsAndOnlyLastPartHasEnd) {
  const std::array edges{Timestamp(100s), Timestamp(200s), Timestamp(300s), Timestamp(400s)};
  const auto list_parts = [&](Timestamp end, Seconds elapsed, Period bounds) {
    std::vector<std::pair<double, bool>> parts;
    split_run(end, elapsed, bounds, edges,
              [&](const RunPart& part) { parts.emplace_back(part.share, part.has_end); });
    return parts;
  };
  using testing::ElementsAre;
  using testing::Pair;
  const Period all_time{Timestamp::min(), Timestamp::max()};
  EXPECT_THAT(list_parts(Timestamp(350s), 200s, all_time),
              ElementsAre(Pair(0.25, false), Pair(0.5, false), Pair(0.25, true)));
  EXPECT_THAT(list_parts(Timestamp(350s), 200s, {Timestamp(175s), Timestamp(250s)}),
              ElementsAre(Pair(0.125, false), Pair(0.25, false)));
  EXPECT_THAT(list_parts(Timestamp(200s), 0.5s, all_time),
              ElementsAre(Pair(1, false), Pair(0, true)));
}

TEST(NaturalOrder, IgnoresCaseAndComparesNumbersByValue) {
  std::vector<std::string_view> names{"Zebra", "job10", "job9b", "apple", "job9", "job09"};
  std::ranges::sort(names, {}, [](std::string_view name) { return NaturalOrder{name}; });
  EXPECT_THAT(names, testing::ElementsAre("apple", "job09", "job9", "job9b", "job10", "Zebra"));
}

}  // namespace
}  // namespace jobfit
