#include <gmock/gmock.h>

#include <random>

#include "base/bytes.hpp"
#include "base/time.hpp"

namespace jobfit {
namespace {

using testing::HasSubstr;

TEST(Bytes, ParsesUnitsOfAllSchedulers) {
  for (const char* text :
       {"4G", "4g", "4gb", "4 GiB", "4096M", " 4 Gbytes ", "4194304kb", "4.0Gi"}) {
    EXPECT_EQ(parse_bytes(text).value(), kGiB * 4) << text;
  }
  EXPECT_EQ(parse_bytes("128b").value(), Bytes(128));
}

TEST(Bytes, NumberWithoutUnitRequiresDefaultUnit) {
  EXPECT_EQ(parse_bytes("500", kMiB).value(), kMiB * 500);
  EXPECT_THAT(parse_bytes("500").error().message, HasSubstr("needs a unit"));
}

TEST(Bytes, RejectsInvalidSizes) {
  for (const char* text : {"", "G", "-1G", "nanG", "infM", "4X", "4ib", "1,5G"}) {
    EXPECT_FALSE(parse_bytes(text)) << text;
  }
}

TEST(Bytes, HugeSizesDoNotOverflow) {
  EXPECT_EQ(parse_bytes("1e30T").value(), Bytes(std::int64_t{1} << 60));
}

TEST(Bytes, FormatRoundsToOneDecimal) {
  EXPECT_EQ(to_string(Bytes()), "0 B");
  EXPECT_EQ(to_string(kGiB * 1.25), "1.2 GiB");
  EXPECT_EQ(to_string(kGiB * 9.96), "10.0 GiB");
  EXPECT_EQ(to_string(kMiB * -1.5), "-1.5 MiB");
  EXPECT_EQ(to_string(kMiB * 511.7), "512 MiB");
}

TEST(Bytes, FormatRoundTripsWithinTolerance) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 2000; ++i) {
    const Bytes size(static_cast<std::int64_t>(random() >> (14 + random() % 40)) + 1);
    EXPECT_NEAR(parse_bytes(to_string(size)).value() / size, 1, 0.05) << size.count();
  }
  EXPECT_EQ(to_string(kGiB * 13.14), "13.1 GiB");
  EXPECT_EQ(to_string(kGiB * 16), "16 GiB");
}

TEST(Duration, ParsesDaysHoursAndFractions) {
  EXPECT_EQ(parse_duration("2-03:04:05"), Seconds(183845));
  EXPECT_EQ(parse_duration("170:00:01"), Seconds(612001));
  EXPECT_EQ(parse_duration("01:02.5"), Seconds(62.5));
  for (const char* text : {"", "UNLIMITED", "1:2:3:4", "-5", "1:", "01:0x:00", "01;00:00"})
    EXPECT_FALSE(parse_duration(text));
  EXPECT_EQ(format_duration(Seconds(183845)), "2-03:04:05");
}

}  // namespace
}  // namespace jobfit
