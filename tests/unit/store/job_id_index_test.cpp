#include "store/history/job_id_index.hpp"

#include <gmock/gmock.h>

#include <random>

#include "base/result.hpp"
#include "model/job_id.hpp"

namespace jobfit {
namespace {

TEST(JobIdIndex, AgreesWithComparingEveryId) {
  std::mt19937 random(7);
  const auto make_id = [&] {
    const auto number = random() % 13 + 1;
    const auto index = random() % 12;
    const std::array ids{fmt("{}", number), fmt("{}_{}", number, index), fmt("{}.head", number),
                         fmt("{}[{}].head", number, index), fmt("{}.{}", number, index)};
    return ids[random() % ids.size()];
  };
  JobIdIndex index;
  std::vector<std::string> ids(25);
  for (std::string& id : ids) index.add_id(id = make_id());
  const std::vector<KeyRange> ranges = index.get_key_ranges();
  size_t match_count = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    const std::string job_id = make_id();
    std::vector<size_t> expected;
    for (size_t position = 0; position < ids.size(); ++position) {
      if (matches_job_id(ids[position], job_id)) expected.push_back(position);
    }
    ASSERT_EQ(index.find_matches(job_id), expected) << job_id;
    match_count += expected.size();
    const auto contains_key = [key = compute_job_key(job_id)](const KeyRange& range) {
      return range.first <= key && key <= range.last;
    };
    if (!expected.empty()) {
      ASSERT_EQ(std::ranges::count_if(ranges, contains_key), 1) << job_id;
    }
  }
  EXPECT_GT(match_count, 100);
}

}  // namespace
}  // namespace jobfit
