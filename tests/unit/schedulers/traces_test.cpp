#include "parse_results.hpp"

namespace jobfit {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Timestamp to_timestamp(std::int64_t seconds) { return Timestamp(std::chrono::seconds(seconds)); }

TEST(TraceCsv, ParsesZeroAsEpochAndEmptyCellAsUnknown) {
  const ParseResults results(
      "job_id,user,name,submit,start,end,cores,input_bytes,requested_bytes,peak_bytes,state\n"
      "1,u1,\"sort, large\",0,0,3600,,1000,,2147483648,\n"
      "2,u1,align,3601,3700,3760,4,,8589934592,1024,FAILED\n",
      make_test_settings("Asia/Tokyo"));
  ASSERT_TRUE(results.is_clean(2));
  EXPECT_EQ(results.job().name, "sort, large");
  EXPECT_EQ(results.job().submit, to_timestamp(0));
  EXPECT_EQ(results.job().elapsed, Seconds(3600));
  EXPECT_EQ(results.job().reported_peak, kGiB * 2);
  EXPECT_EQ(results.job().input_size, Bytes(1000));
  EXPECT_EQ(results.job().memory.request, std::nullopt);
  EXPECT_EQ(results.job().state, std::nullopt);
  EXPECT_EQ(results.job(1).end, to_timestamp(3760));
  EXPECT_EQ(results.job(1).memory.request, kGiB * 8);
  EXPECT_EQ(results.job(1).state, State::failed);
}

TEST(TraceCsv, ParsesSpreadsheetExport) {
  const ParseResults results(
      "Exported jobs\r\n\r\nPeak_Bytes;Job_ID;Start;End;State\r\n;;;;\r\n"
      "1.5E+09;7;2026-03-01 10:00:00;2026-03-01 10:30:00;Completed\r\n");
  ASSERT_TRUE(results.is_clean(1));
  EXPECT_EQ(results.job().reported_peak, Bytes(1'500'000'000));
  EXPECT_EQ(results.job().start, parse_utc("2026-03-01T10:00:00"));
  EXPECT_EQ(results.job().state, State::completed);
}

TEST(TraceCsv, ReportsLineOfInvalidValue) {
  const ParseResults results("job_id,peak_bytes\n1,lots\n,5\n");
  EXPECT_THAT(results.errors, ElementsAre(HasSubstr("sample:2"), HasSubstr("no job_id")));
}

TEST(Swf, ScalesByProcessorsAndOffsetsByStartTime) {
  const ParseResults results(R"(; Version: 2.2
; Computer: a cluster
;UnixStartTime: 1000000000
;
 1  10  5 100  8 50.5 1024  8 600 2048 1 3 4 5 1 -1 -1 -1
 1  10  5  40  8   -1   -1  8 600   -1 2 3 4 5 1 -1 -1 -1
 2  20 -1  -1 -1   -1   -1 16  -1   -1 5 3 4 -1 1 -1 -1 -1
)");
  ASSERT_TRUE(results.is_clean(2));
  EXPECT_EQ(results.job().start, to_timestamp(1'000'000'015));
  EXPECT_EQ(results.job().end, to_timestamp(1'000'000'115));
  EXPECT_EQ(results.job().reported_peak, kMiB * 8);
  EXPECT_EQ(results.job().memory.request, kMiB * 16);
  EXPECT_EQ(results.job().cpu_time, Seconds(404));
  EXPECT_EQ(results.job().user, "u3");
  EXPECT_EQ(results.job(1).state, State::cancelled);
  EXPECT_EQ(results.job(1).cores.allocation, 16);
  EXPECT_EQ(results.job(1).name, "");
  EXPECT_EQ(results.job(1).reported_peak, std::nullopt);
}

TEST(Swf, ReportsTruncatedLine) {
  const ParseResults results("1 0 0 9 1 -1 4 1 -1 -1 1 1 1 1 1 -1 -1 -1\n2 0 0 9 1\n");
  EXPECT_EQ(results.records.size(), 1);
  EXPECT_THAT(results.errors, ElementsAre(HasSubstr("sample:2")));
}

TEST(Nextflow, ParsesHumanReadableDefaultColumns) {
  const ParseResults results(
      "task_id\thash\tnative_id\tname\tstatus\texit\tsubmit\tduration\trealtime\t%cpu\tpeak_rss\n"
      "4\tab/12cd34\t991\tQC:SORT (liver)\tCOMPLETED\t0\t2026-03-01 10:00:00.288\t1h 2m 5s\t2m\t"
      "150.0%\t1.5 GB\n"
      "5\tcd/56ef78\t992\tQC:SORT (lung)\tABORTED\t-\t2026-03-01 10:00:01.000\t-\t-\t-\t-\n");
  ASSERT_TRUE(results.is_clean(2));
  EXPECT_EQ(results.job().id, "ab/12cd34");
  EXPECT_EQ(results.job().name, "QC:SORT");
  EXPECT_EQ(results.job().start, parse_utc("2026-03-01T11:00:05"));
  EXPECT_EQ(results.job().end, parse_utc("2026-03-01T11:02:05"));
  EXPECT_EQ(results.job().cpu_time, Seconds(180));
  EXPECT_EQ(results.job().reported_peak, kMiB * 1536);
  EXPECT_EQ(results.job(1).state, State::cancelled);
}

TEST(Nextflow, ParsesRawValues) {
  const ParseResults results(
      "task_id,process,status,cpus,time,memory,submit,start,complete,realtime,rss,peak_rss\n"
      "1,SORT,FAILED,2,7200000,1073741824,1700000000296,1700000001000,1700000008000,6094,5,4096\n");
  ASSERT_TRUE(results.is_clean(1));
  EXPECT_EQ(results.job().submit, to_timestamp(1'700'000'000));
  EXPECT_EQ(results.job().elapsed, Seconds(7));
  EXPECT_EQ(results.job().wall_time.limit, Seconds(7200));
  EXPECT_EQ(results.job().memory.request, kGiB);
  EXPECT_EQ(results.job().reported_peak, kKiB * 4);
}

}  // namespace
}  // namespace jobfit
