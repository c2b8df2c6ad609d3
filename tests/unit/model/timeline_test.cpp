#include "model/timeline.hpp"

#include <gmock/gmock.h>

#include <random>

namespace jobfit {
namespace {

TEST(Timeline, StaysBoundedAndKeepsMaximumAndMinimum) {
  std::mt19937 random(2);
  for (int iteration = 0; iteration < 20; ++iteration) {
    Timeline timeline(64);
    Seconds time{};
    Bytes peak;
    Bytes minimum = kTiB;
    for (int i = 0; i < 5000; ++i) {
      time += Seconds(std::exponential_distribution(1.0 / (1 + iteration))(random));
      const MemoryUsage usage{.anonymous = kKiB * (random() % 100000),
                              .shared = kKiB * (random() % 100000)};
      timeline.add_point({time, usage, usage.required()});
      peak = std::max(peak, usage.required());
      minimum = std::min(minimum, usage.required());
    }
    EXPECT_THAT(timeline.points().size(), testing::AllOf(testing::Ge(32U), testing::Le(64U)));
    EXPECT_EQ(timeline.points().back().time, time);
    EXPECT_EQ(std::ranges::max(timeline.downsample(8).compute_column_peaks(20)), peak);
    EXPECT_EQ(std::ranges::min(timeline.points(), {}, &TimelinePoint::min_required).min_required,
              minimum);
  }
}

}  // namespace
}  // namespace jobfit
