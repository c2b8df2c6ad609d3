#include "base/parallel_map.hpp"

#include <gmock/gmock.h>

#include <atomic>
#include <future>
#include <ranges>
#include <thread>

namespace jobfit {
namespace {

TEST(ParallelMap, ConsumesResultsInOrderOnCallingThread) {
  const auto caller = std::this_thread::get_id();
  for (const size_t count : {0, 1, 7, 8, 1000}) {
    std::vector<size_t> results;
    map_in_parallel(
        count, 7, [](size_t index, size_t /*worker_index*/) { return index; },
        [&](size_t index, size_t result) {
          EXPECT_EQ(result, index);
          EXPECT_EQ(std::this_thread::get_id(), caller);
          results.push_back(result);
        });
    EXPECT_EQ(results, std::vector(std::from_range, std::views::iota(size_t{0}, count)));
  }
}

TEST(ParallelMap, KeepsOrderWhenLaterTaskFinishesFirst) {
  std::promise<void> second_task_finished;
  std::vector<size_t> order;
  run_ordered_tasks(2, 2, [&](size_t index, size_t /*worker_index*/) -> Continuation {
    if (index == 0) second_task_finished.get_future().wait();
    if (index == 1) second_task_finished.set_value();
    return [&order, index] { order.push_back(index); };
  });
  EXPECT_THAT(order, testing::ElementsAre(0, 1));
}

TEST(ParallelMap, BoundsPendingResultsAndGivesEachThreadItsOwnIndex) {
  std::atomic<size_t> consumed_count = 0;
  std::array<std::atomic<bool>, 4> is_busy{};
  run_ordered_tasks(2000, is_busy.size(), [&](size_t index, size_t worker_index) -> Continuation {
    EXPECT_FALSE(is_busy.at(worker_index).exchange(true));
    EXPECT_LT(index, consumed_count + 32);
    is_busy.at(worker_index) = false;
    return [&] { ++consumed_count; };
  });
  EXPECT_EQ(consumed_count, 2000);
}

}  // namespace
}  // namespace jobfit
