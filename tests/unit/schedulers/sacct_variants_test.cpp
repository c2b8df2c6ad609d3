// sacct tables that were sorted, quoted, truncated or saved by a spreadsheet, and resized jobs.

#include "base/text.hpp"
#include "parse_results.hpp"

namespace jobfit {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::string_view kHeader = "JobID|JobName|User|ReqMem|MaxRSS\n";

TEST(SacctRowOrder, MatchesStepsToJobsInAnyOrder) {
  std::array<std::string, 5> rows{"501|fit|ada|16G|\n", "501.batch|batch|||1G\n",
                                  "501.extern|extern|||1M\n", "5010|fit|ada|8G|\n",
                                  "5010.batch|batch|||2G\n"};
  std::ranges::sort(rows);
  do {
    const ParseResults results(std::string(kHeader) + join(rows, ""));
    ASSERT_TRUE(results.is_clean(2)) << join(rows, "");
    for (const JobRecord& record : results.records) {
      EXPECT_EQ(record.job.name, "fit");
      EXPECT_EQ(record.job.memory.request, kGiB * (record.job.id == "501" ? 16 : 8));
      EXPECT_EQ(record.job.reported_peak, kGiB * (record.job.id == "501" ? 1 : 2));
    }
  } while (std::ranges::next_permutation(rows).found);
}

// Slurm 22.05 prints the missing request as INFINITE64 MiB, and later versions as zero.
TEST(SacctPlaceholderRecord, HasNoNameAndRequestsItsAllocation) {
  for (const char* request : {"18446744073709551616M", "16?", "0", "0?"}) {
    const ParseResults results(
        fmt("JobID|State|ReqMem|AllocTRES|JobName\n7|OUT_OF_MEMORY|{}|mem=100M|allocation\n"
            "8|COMPLETED|50M|mem=100M|allocation\n",
            request));
    ASSERT_TRUE(results.is_clean(2)) << request;
    EXPECT_EQ(results.job(0).name, "");
    EXPECT_EQ(results.job(0).memory.request, kMiB * 100);
    EXPECT_EQ(results.job(1).name, "allocation");
  }
}

TEST(SacctRowOrder, ParsesTablesLongerThanBuffer) {
  for (const bool is_step_first : {false, true}) {
    std::string text(kHeader);
    for (int id = 1; id <= 5000; ++id) {
      const std::string job_row = fmt("{}|fit|ada|16G|\n", id);
      const std::string step_row = fmt("{0}.batch|batch|||{0}M\n", id);
      text += is_step_first ? step_row + job_row : job_row + step_row;
    }
    const ParseResults results(text);
    ASSERT_TRUE(results.is_clean(5000));
    for (int id = 1; id <= 5000; ++id) ASSERT_EQ(results.job(id - 1).reported_peak, kMiB * id);
    const ParseResults detached(text + "1.0|solve|||8G\n");
    EXPECT_EQ(detached.records.size(), 5000);
    EXPECT_THAT(detached.errors, ElementsAre(HasSubstr("steps of job 1 cannot be matched")));
  }
}

TEST(SacctRowOrder, ReportsSortedStepsOfRequeuedJob) {
  const std::string job_row = "7|fit|ada|16G|\n";
  const std::string step_row = "7.batch|batch|||1G\n";
  EXPECT_TRUE(
      ParseResults(std::string(kHeader) + job_row + step_row + job_row + step_row).is_clean(2));
  EXPECT_THAT(ParseResults(std::string(kHeader) + step_row + step_row + job_row + job_row).errors,
              ElementsAre(HasSubstr("steps of job 7 cannot be matched")));
}

TEST(SacctSpreadsheet, ParsesStepZeroSavedAsNumber) {
  for (const char* text :
       {"JobID,User,ReqMem,MaxRSS\n501,ada,16G,\n501.batch,,,10M\n501,,,8G\n",
        "JobID,Partition,ReqMem,MaxRSS\n501,main,16G,\n501.batch,,,10M\n501,,,8G\n",
        "JobID,ReqMem,MaxRSS\n501,16G,\n501.batch,,10M\n501,,8G\n"}) {
    const ParseResults results(text);
    ASSERT_TRUE(results.is_clean(1)) << text;
    EXPECT_EQ(results.job().reported_peak, kGiB * 8);
  }
}

TEST(SacctQuotation, RemovesPrefixOfEachLine) {
  for (const std::string_view prefix : {"> ", "> > ", ">", "# "}) {
    for (const char* table :
         {"{0}JobID|ReqMem|MaxRSS\n{0}501|16G|\n{0}501.batch||1G\n",
          "{0}    JobID ReqMem MaxRSS\n{0}--------- ------ ------\n{0}501          16G\n"
          "{0}501.batch            1G\n"}) {
      const ParseResults results("Ada wrote:\n" +
                                 std::vformat(table, std::make_format_args(prefix)));
      ASSERT_TRUE(results.is_clean(1)) << prefix << table;
      EXPECT_EQ(results.job().id, "501");
      EXPECT_EQ(results.job().reported_peak, kGiB);
    }
  }
  EXPECT_TRUE(ParseResults("> JobID|ReqMem\n> 501|16G\n>\n\nIs that too much?\n").is_clean(1));
  EXPECT_EQ(ParseResults("#JobID|ReqMem\n501|16G\n").job().id, "501");
  EXPECT_THAT(ParseResults("* JobID|State|ReqMem|MaxRSS\n* 501|FAILED|16G|\n").errors,
              ElementsAre(HasSubstr("remove the prefix")));
}

TEST(SacctTruncation, ReportsInputThatEndsInsideSize) {
  const std::string text = "JobID|ReqMem|MaxRSS\n5|16G|\n5.batch||2048";
  const ParseResults truncated(text);
  EXPECT_THAT(truncated.errors, ElementsAre(HasSubstr("sample:3: sacct: the input is truncated")));
  EXPECT_EQ(truncated.job().reported_peak, std::nullopt);
  EXPECT_EQ(ParseResults(text + "K").job().reported_peak, kMiB * 2);
  EXPECT_EQ(ParseResults(text + "\n").job().reported_peak, kKiB * 2);
  EXPECT_TRUE(ParseResults(text + "\n5.0||4096").is_clean(1));
  EXPECT_EQ(ParseResults("JobID|State|ReqMem\n5|FAILED|16").job().memory.request, std::nullopt);
}

TEST(SacctTimes, ParsesCompactAndTwelveHourFormats) {
  const auto parse_start = [](std::string_view text) {
    return ParseResults(fmt("JobID|State|Start\n5|FAILED|{}\n", text));
  };
  for (const char* text : {"20261201130000", "202612011300", "20261201T130000", "1796130000",
                           "1796130000000", "Tue Dec 01 01:00:00 PM 2026", "Dec 1 1:00pm 2026",
                           "Dec 1 01:00:00 2026 p.m.", "2026-12-01 1:00:00 PM"}) {
    EXPECT_EQ(parse_start(text).job().start, parse_utc("2026-12-01T13:00:00")) << text;
  }
  EXPECT_EQ(parse_start("Dec 1 12:30 AM 2026").job().start, parse_utc("2026-12-01T00:30:00"));
  EXPECT_EQ(parse_start("Dec 1 12:30 PM 2026").job().start, parse_utc("2026-12-01T12:30:00"));
  for (const char* text : {"261201130000", "2612011300", "2026120113", "Dec 1 13:00 PM 2026"})
    EXPECT_THAT(parse_start(text).errors, ElementsAre(HasSubstr("is not a time"))) << text;
}

TEST(SacctRequest, IsUnknownWithoutNodeCount) {
  const ParseResults results("JobID|AllocCPUS|ReqMem\n5|8|4Gn\n6|1|4Gn\n");
  EXPECT_EQ(results.job(0).memory.request, std::nullopt);
  EXPECT_EQ(results.job(1).memory.request, kGiB * 4);
  EXPECT_THAT(results.warnings, ElementsAre(HasSubstr("add NNodes")));
}

constexpr std::string_view kResizedRows = R"(JobID|State|Start|End|ReqMem|AllocTRES|MaxRSS
600|RESIZING|2026-12-01T10:00:00|2026-12-01T12:00:00|16G|mem=16G|
600.batch|COMPLETED|2026-12-01T10:00:00|2026-12-01T13:00:00||mem=64G|10G
)";

TEST(SacctResize, MergesRecordsOfOneJob) {
  const ParseResults results(
      std::string(kResizedRows) +
      "601|FAILED|||1G||\n"
      "600|COMPLETED|2026-12-01T12:00:00|2026-12-01T13:00:00|16G|mem=16G|\n");
  ASSERT_TRUE(results.is_clean(2));
  const JobAttempt& job = results.job(1);
  EXPECT_EQ(job.state, State::completed);
  EXPECT_EQ(job.start, parse_utc("2026-12-01T10:00:00"));
  EXPECT_EQ(job.elapsed, Seconds(3 * 3600));
  EXPECT_EQ(job.memory.request, kGiB * 64);
  EXPECT_EQ(job.memory.allocation, kGiB * 48);
  EXPECT_EQ(job.reported_peak, kGiB * 10);
  EXPECT_EQ(results.evidence(1).reason, "");
}

TEST(SacctResize, DoesNotLeaveEndedRecordRunning) {
  const ParseResults results(kResizedRows);
  ASSERT_TRUE(results.is_clean(1));
  EXPECT_EQ(results.job().state, std::nullopt);
  const ParseResults running(std::string(kResizedRows) +
                             "600|RUNNING|2026-12-01T12:00:00|Unknown|16G|mem=16G|\n");
  ASSERT_TRUE(running.is_clean(1));
  EXPECT_EQ(running.job().state, State::running);
  EXPECT_EQ(running.job().end, std::nullopt);
}

TEST(SacctResize, MergesJsonRecordsOfHeterogeneousComponent) {
  const ParseResults results(R"({"meta": "Slurm", "jobs": [
    {"job_id": 9, "het": {"job_id": 8, "job_offset": 1}, "state": {"current": ["PENDING", "RESIZING"]},
     "time": {"start": 1796130000, "end": 1796130020, "elapsed": 20}},
    {"job_id": 9, "het": {"job_id": 8, "job_offset": 1}, "state": {"current": ["COMPLETED"]},
     "time": {"start": 1796130020, "end": 1796130100, "elapsed": 80}}]})");
  ASSERT_TRUE(results.is_clean(1));
  EXPECT_EQ(results.job().id, "8+1");
  EXPECT_EQ(results.job().state, State::completed);
  EXPECT_EQ(results.job().elapsed, Seconds(100));
}

}  // namespace
}  // namespace jobfit
