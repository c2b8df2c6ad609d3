#include "store/spool/record.hpp"

#include <gmock/gmock.h>

#include "store/spool/spool.hpp"
#include "support/temporary_directory.hpp"

namespace jobfit {
namespace {

Measurement make_measurement() {
  Measurement measurement{
      .id = "run-1",
      .name = "a\"\n",
      .job = JobContext{.scheduler = Scheduler::lsf, .id = "../5[2]", .request = kGiB},
      .rank = Rank{1, 2, "x"},
      .start = now(),
      .exit_code = 3,
      .programs = {{"b", 2, kMiB}},
      .cgroup = CgroupStats{.oom_kills = 1}};
  measurement.timeline.add_point(
      {Seconds(1.5), {.anonymous = kMiB, .cache = kKiB}, kKiB, Seconds(1)});
  return measurement;
}

TEST(Record, RoundTripsThroughJson) {
  const std::string text = encode_record(make_measurement());
  EXPECT_EQ(encode_record(decode_record(text).value()), text);
}

TEST(Record, RejectsTruncatedOrNewerRecord) {
  const std::string text = encode_record(make_measurement());
  for (size_t length = 0; length + 1 < text.size(); length += 7)
    EXPECT_FALSE(decode_record(text.substr(0, length)));
  EXPECT_THAT(decode_record(R"({"jobfit_record": 99})").error().message,
              testing::HasSubstr("upgrade"));
}

TEST(Spool, CheckpointReplacesPreviousAndStaysInSpoolDirectory) {
  const TemporaryDirectory directory;
  const Spool spool(directory.path() / "store", getuid());
  Measurement measurement = make_measurement();
  ASSERT_TRUE(spool.write(measurement));
  measurement.exit_code = 4;
  ASSERT_TRUE(spool.write(measurement));
  ASSERT_EQ(spool.list_record_files().size(), 1U);
  EXPECT_EQ(spool.list_record_files().front().parent_path(), spool.directory());
  EXPECT_EQ(spool.read_group("../5[2]").at(0).exit_code, 4);
}

}  // namespace
}  // namespace jobfit
