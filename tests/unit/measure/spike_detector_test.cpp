#include "measure/spike_detector.hpp"

#include <gmock/gmock.h>

#include "support/temporary_directory.hpp"

namespace jobfit {
namespace {

constexpr Bytes kSize = kMiB * 1024;

// An increase of kSize in which each fault mapped `fault_size`.
RssIncrease make_increase(Bytes fault_size, Bytes page_size = kKiB * 4) {
  return {.size = kSize,
          .faulted = page_size * (kSize.count() / fault_size.count()),
          .cpu_time = Seconds(0.2),
          .page_size = page_size};
}

TEST(AnonymousGrowth, IsCertainWithOneFaultPerPage) {
  EXPECT_THAT(estimate_anonymous_growth(make_increase(kKiB * 4)), testing::FieldsAre(kSize, kSize));
}

TEST(AnonymousGrowth, HostHugePagesNeverMakeItCertain) {
  RssIncrease increase = make_increase(kMiB * 2);
  EXPECT_EQ(estimate_anonymous_growth(increase).probable, Bytes());
  increase.huge_pages.total = kSize * 3;
  EXPECT_THAT(estimate_anonymous_growth(increase), testing::FieldsAre(kSize, Bytes()));
}

TEST(AnonymousGrowth, ExcludesHugePagesThatCpuTimeCannotHaveZeroed) {
  RssIncrease increase = make_increase(kMiB * 2);
  increase.huge_pages.total = kSize * 3;
  increase.cpu_time = Seconds(0.005);
  EXPECT_EQ(estimate_anonymous_growth(increase).probable, Bytes());
}

TEST(AnonymousGrowth, SeparatesFaultAroundFromHugePagesOfTheSameSize) {
  RssIncrease increase = make_increase(kKiB * 64);
  increase.huge_pages.total = kSize;
  EXPECT_EQ(estimate_anonymous_growth(increase).probable, Bytes());
  increase.huge_pages.fault_around_sized = kSize;
  EXPECT_THAT(estimate_anonymous_growth(increase), testing::FieldsAre(kSize, Bytes()));
}

TEST(AnonymousGrowth, IsUncertainWith64KibPages) {
  EXPECT_THAT(estimate_anonymous_growth(make_increase(kKiB * 64, kKiB * 64)),
              testing::FieldsAre(kSize, Bytes()));
  RssIncrease increase = make_increase(kMiB * 512, kKiB * 64);
  increase.huge_pages.total = kSize;
  EXPECT_EQ(estimate_anonymous_growth(increase).probable, kSize);
}

TEST(HugePageCounter, SumsEnabledSizesWithTheHostPmdSize) {
  const TemporaryDirectory directory;
  directory.write_file("proc/vmstat", "thp_fault_alloc 3\n");
  directory.write_file("sys/hpage_pmd_size", "536870912\n");
  directory.write_file("sys/hugepages-2048kB/enabled", "[always] inherit madvise never\n");
  directory.write_file("sys/hugepages-2048kB/stats/anon_fault_alloc", "5\n");
  ProcFs proc(directory.path() / "proc");
  HugePageCounter counter(proc, directory.path() / "sys");
  EXPECT_EQ(counter.read_allocations().total, kMiB * (3 * 512 + 5 * 2));
}

}  // namespace
}  // namespace jobfit
