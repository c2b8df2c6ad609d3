#include <gmock/gmock.h>

#include <random>

#include "store/history/external_sorter.hpp"
#include "support/temporary_directory.hpp"

namespace jobfit {
namespace {

TEST(ExternalSorter, SortsStablyAtAnyMemoryLimit) {
  const TemporaryDirectory directory;
  for (const Bytes max_memory : {kKiB, kKiB * 50, kMiB}) {
    std::mt19937 random(3);
    ExternalSorter sorter(directory.path(), max_memory);
    std::vector<std::pair<ExternalSorter::SortKey, std::string>> expected;
    for (int i = 0; i < 3000; ++i) {
      const std::string record = std::to_string(i) + std::string(i == 7 ? 300'000 : i % 90, 'x');
      expected.emplace_back(
          ExternalSorter::SortKey(static_cast<int>(random() % 3), static_cast<int>(random() % 50)),
          record);
      sorter.add(expected.back().first, record);
    }
    std::ranges::stable_sort(expected, {}, [](const auto& entry) { return entry.first; });
    decltype(expected) actual;
    for (sorter.sort(); !sorter.empty(); sorter.pop()) {
      actual.emplace_back(sorter.front_key(), sorter.front());
    }
    EXPECT_TRUE(actual == expected);
    EXPECT_TRUE(is_empty(directory.path()));
  }
}

TEST(ExternalSorter, IsEmptyAfterSpillFailure) {
  const TemporaryDirectory directory;
  ExternalSorter sorter(directory.path() / "absent", kKiB);
  for (int i = 0; i < 100; ++i) sorter.add({0, i}, std::string(100, 'x'));
  sorter.sort();
  EXPECT_TRUE(sorter.empty());
  EXPECT_THAT(sorter.status().error().message, testing::HasSubstr("absent"));
}

}  // namespace
}  // namespace jobfit
