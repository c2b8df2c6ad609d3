#include "parse_results.hpp"

namespace jobfit {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Sacct, UsesLargestStepTotalAsPeak) {
  const ParseResults results(
      R"(JobID|State|Elapsed|NNodes|NTasks|AllocCPUS|ReqMem|MaxRSS|TRESUsageInTot|ExitCode
71|FAILED|1-00:00:10|2||8|32G|||1:0
71.batch|FAILED|1-00:00:10|1|1|4||9M|mem=9M,vmem=20M|1:0
71.extern|COMPLETED|1-00:00:10|2|2|8||0|mem=0|0:0
71.0|OUT_OF_MEMORY|23:00:00|1|4|4||3G|cpu=01:00:00,mem=11G,vmem=12G|0:125
72|CANCELLED by 41|00:00:00|1||0|0?|||0:0
)");
  ASSERT_TRUE(results.is_clean(2));
  EXPECT_EQ(results.job().reported_peak, kGiB * 11);
  EXPECT_EQ(results.job().memory.request, kGiB * 32);
  EXPECT_EQ(results.job().elapsed, Seconds(86410));
  EXPECT_EQ(results.job().state, State::failed);
  EXPECT_TRUE(results.evidence().step_out_of_memory);
  EXPECT_EQ(results.evidence().nodes_used, 1);
  EXPECT_EQ(results.evidence(1).cancelled_by, "41");
  EXPECT_EQ(results.job(1).memory.request, std::nullopt);
  EXPECT_EQ(results.records[1].origin.line, 6);
}

TEST(Sacct, MarksSingleTaskPeak) {
  const ParseResults results("JobID|NTasks|MaxRSS\n5||\n5.0|16|2G\n");
  EXPECT_EQ(results.job().reported_kind, PeakKind::largest_task);
  EXPECT_EQ(ParseResults("JobID|NTasks|MaxRSS|AveRSS\n5|||\n5.0|16|2G|1G\n").job().reported_peak,
            kGiB * 16);
}

TEST(Sacct, SumsConcurrentSteps) {
  const auto make_step_row = [](int number, int start_hour, int end_hour) {
    return fmt("5.{}|2027-01-03T{}:00:00|2027-01-03T{}:00:00|1|4G\n", number, start_hour, end_hour);
  };
  const std::string job_rows = "JobID|Start|End|NTasks|MaxRSS\n5||||\n" + make_step_row(0, 10, 12);
  EXPECT_EQ(ParseResults(job_rows + make_step_row(1, 12, 13)).job().reported_peak, kGiB * 4);
  EXPECT_EQ(ParseResults(job_rows + make_step_row(1, 12, 13)).job().reported_kind,
            PeakKind::resident);
  const ParseResults concurrent(job_rows + make_step_row(1, 11, 14) + make_step_row(2, 13, 15) +
                                make_step_row(3, 13, 14) + "6||||\n");
  EXPECT_EQ(concurrent.job().reported_peak, kGiB * 12);
  EXPECT_EQ(concurrent.job().reported_kind, PeakKind::resident);
  EXPECT_EQ(concurrent.job(1).reported_peak, std::nullopt);
}

TEST(Sacct, MarksPeakThatMayOmitStepsOrTasks) {
  const auto parse_peak_kind = [](const std::string& steps) {
    return ParseResults("JobID|AllocCPUS|MaxRSS\n5|32|\n" + steps).job().reported_kind;
  };
  EXPECT_EQ(parse_peak_kind("5.0|1|4G\n5.1|1|4G\n"), PeakKind::largest_step);
  EXPECT_EQ(parse_peak_kind("5.0|32|3G\n"), PeakKind::largest_task);
  EXPECT_EQ(parse_peak_kind("5.batch|32|5G\n5.0|32|3G\n"), PeakKind::largest_step);
  EXPECT_EQ(parse_peak_kind("5.batch|32|5G\n5.0|1|1M\n5.1|1|1M\n"), PeakKind::resident);
}

TEST(Sacct, DetectsTableAfterLongBanner) {
  std::string banner;
  for (int line = 0; line < 499; ++line) banner += "* Welcome to the cluster *\n";
  EXPECT_TRUE(ParseResults(banner + "JobID|State|MaxRSS\n5|COMPLETED|1G\n").is_clean(1));
}

TEST(Sacct, MultipliesLegacyRequestByScope) {
  const ParseResults results("JobID|NCPUS|NodeList|ReqMem\n1|6|a|1.50Gc\n2|48|n[08-10],m1|20Gn\n");
  EXPECT_EQ(results.job(0).memory.request, kGiB * 9);
  EXPECT_EQ(results.job(1).memory.request, kGiB * 80);
  const ParseResults no_cores("JobID|ReqMem\n1|2Gc\n");
  EXPECT_EQ(no_cores.job().memory.request, std::nullopt);
  EXPECT_THAT(no_cores.warnings, ElementsAre(HasSubstr("AllocCPUS")));
}

TEST(Sacct, ParsesFixedWidthWithTruncatedValues) {
  const ParseResults results(R"($ sacct -j 12345678
       JobID    JobName Alloc     MaxRSS      State
------------ ---------- ----- ---------- ----------
12345678_10  two words      4            OUT_OF_ME+
12345678_10+      batch     4    204800K OUT_OF_ME+
)");
  ASSERT_TRUE(results.is_clean(1));
  EXPECT_EQ(results.job().name, "two words");
  EXPECT_EQ(results.job().cores.allocation, 4);
  EXPECT_EQ(results.job().state, State::out_of_memory);
  EXPECT_EQ(results.job().reported_peak, kMiB * 200);
}

TEST(Sacct, PreservesDelimiterInFreeText) {
  const ParseResults results(
      "JobID|JobName|State|Constraints|ReqMem\n1|a|b|FAILED|x|1G\n2|c|FAILED|x|y|2G\n");
  ASSERT_TRUE(results.is_clean(2));
  EXPECT_EQ(results.job(0).name, "a|b");
  EXPECT_EQ(results.job(1).name, "c");
  EXPECT_EQ(results.job(1).memory.request, kGiB * 2);
}

TEST(Sacct, ParsesSpreadsheetExport) {
  const ParseResults results(
      "\xEF\xBB\xBFMy jobs;;\r\n\r\n\"JOBID\";JobName; reqmem\r\n;;\r\n7;\"a;\"\"b\"\"\";4g");
  ASSERT_TRUE(results.is_clean(1));
  EXPECT_EQ(results.job().name, "a;\"b\"");
  EXPECT_EQ(results.job().memory.request, kGiB * 4);
}

TEST(Sacct, ParsesDataFrameExport) {
  EXPECT_EQ(ParseResults("JobID,NCPUS\n7,2.0\n```\n").job().cores.allocation, 2);
}

TEST(Sacct, ReportsErrorsAndContinues) {
  const ParseResults results("JobID|State|ReqMem\n1|FAILED\n2|FAILED|lots\nJobID|ReqMem\n3|1G\n");
  EXPECT_THAT(results.errors, ElementsAre(HasSubstr("sample:2: sacct: the row has 2 fields"),
                                          HasSubstr("sample:3: sacct: 'lots' is not a size")));
  EXPECT_EQ(results.job(0).memory.request, std::nullopt);
  EXPECT_EQ(results.job(1).memory.request, kGiB);
}

TEST(Sacct, ResolvesAmbiguousTimeByElapsedTime) {
  const ParseResults results(R"(JobID|Start|End|Elapsed
1|2026-10-25T02:30:00|2026-10-25T02:10:00|00:40:00
2|2026-10-25T02:30:00|2026-10-25T04:00:00|01:30:00
3|2026-07-01T12:00:00|Unknown|00:01:00
)",
                             make_test_settings("Europe/Zurich"));
  ASSERT_TRUE(results.is_clean(3));
  EXPECT_EQ(results.job(0).start, parse_utc("2026-10-25T00:30:00"));
  EXPECT_EQ(results.job(0).end, parse_utc("2026-10-25T01:10:00"));
  EXPECT_EQ(results.job(1).start, parse_utc("2026-10-25T01:30:00"));
  EXPECT_EQ(results.job(2).start, parse_utc("2026-07-01T10:00:00"));
}

TEST(Sacct, ParsesJsonOfOldAndNewVersions) {
  const ParseResults results(read_sample("slurm-sacct.json"));
  ASSERT_TRUE(results.is_clean(2));
  EXPECT_EQ(results.job(0).reported_peak, kMiB * 600);
  EXPECT_EQ(results.job(0).exit_code, 137);
  EXPECT_TRUE(results.evidence(0).step_cancelled_by_root);
  EXPECT_EQ(results.job(1).id, "20_3");
  EXPECT_EQ(results.evidence(1).raw_id, "24");
  EXPECT_EQ(results.job(1).wall_time.limit, std::nullopt);
  EXPECT_EQ(results.job(1).memory.request, kGiB * 2);
}

TEST(Sacct, KeepsJsonRecordsBeforeTruncation) {
  const std::string text = read_sample("slurm-sacct.json");
  const ParseResults results(text.substr(0, text.size() - 40));
  EXPECT_EQ(results.records.size(), 1);
  EXPECT_THAT(results.errors,
              ElementsAre(HasSubstr("sample:9: sacct --json: the record is truncated")));
}

TEST(SlurmOutput, MergesScontrolSeffAndKillMessages) {
  const ParseResults results(read_sample("slurm-job.out"));
  ASSERT_TRUE(results.is_clean(1));
  EXPECT_EQ(results.job().id, "880_4");
  EXPECT_EQ(results.job().name, "fit JobState=FAILED");
  EXPECT_EQ(results.job().state, State::out_of_memory);
  EXPECT_EQ(results.job().cores.allocation, 8);
  EXPECT_EQ(results.job().memory.request, kGiB * 8);
  EXPECT_EQ(results.job().elapsed, Seconds(600));
  EXPECT_EQ(results.evidence().kill_usage, kGiB * 5);
}

TEST(SlurmOutput, DetectsUnitOfKillMessage) {
  const auto parse_kill_limit = [](std::string_view values) {
    return ParseResults(
               fmt("slurmstepd: error: Job 1 exceeded memory limit ({}), being killed", values))
        .evidence()
        .kill_limit;
  };
  EXPECT_EQ(parse_kill_limit("1050012 > 1048576"), kGiB);
  EXPECT_EQ(parse_kill_limit("1073745920 > 1073741824"), kGiB);
}

TEST(SlurmOutput, SetsOutOfMemoryOnlyForKill) {
  const auto parse_message_state = [](std::string_view line) {
    return ParseResults(fmt("slurmstepd: error: {}", line)).job().state;
  };
  EXPECT_EQ(parse_message_state("Exceeded job memory limit at some point."), std::nullopt);
  EXPECT_EQ(parse_message_state("*** JOB 1 ON n CANCELLED AT 2027-01-02T18:29:10 ***"),
            State::cancelled);
  EXPECT_EQ(
      parse_message_state("*** JOB 1 ON n CANCELLED AT 2027-01-02T18:29:10 DUE TO TIME LIMIT ***"),
      State::timeout);
}

TEST(Sacct, TreatsPeakAsLowerBoundWithoutTaskCount) {
  EXPECT_EQ(ParseResults("JobID|MaxRSS\n5|\n5.0|200M\n").job().reported_kind,
            PeakKind::largest_task);
  EXPECT_EQ(ParseResults("JobID|MaxRSS\n5|\n5.batch|200M\n").job().reported_kind,
            PeakKind::resident);
}

TEST(Sacct, InfersTerminationFromExitCodes) {
  EXPECT_EQ(ParseResults("JobID|ExitCode\n5|0:0\n5.batch|0:15\n5.extern|0:0\n").job().exit_code,
            143);
  EXPECT_EQ(ParseResults("JobID|ExitCode\n5|0:0\n5.batch|0:0\n5.0|1:0\n").job().exit_code, 0);
  EXPECT_EQ(ParseResults("JobID|ExitCode\n5|0:125\n").job().state, State::out_of_memory);
}

TEST(Sacct, MergesEpilogueTablesAfterJobOutput) {
  std::string output;
  for (int line = 0; line < 2000; ++line) output += "converged a little further\n";
  const ParseResults results(output + R"(Cores:
       JobID  AllocCPUS    Elapsed
------------ ---------- ----------
9                     1   01:00:00

Memory:
       JobID     MaxRSS     AveRSS
------------ ---------- ----------
9
9.batch              5G         5G

Disk:
       JobID MaxDiskRead AveDiskRead
------------ ----------- -----------
9.batch              80G         80G
)");
  ASSERT_TRUE(results.is_clean(1));
  EXPECT_EQ(results.job().reported_peak, kGiB * 5);
  EXPECT_EQ(results.job().elapsed, Seconds(3600));
}

TEST(Sacct, IgnoresOutputAfterEmbeddedTable) {
  std::string output;
  for (int line = 0; line < 600; ++line) output += "converged a little further\n";
  const std::string table =
      "       JobID     MaxRSS\n------------ ----------\n9\n9.batch              5G\n";
  const ParseResults results(output + table + "step energy\n100 0.000000000005\n" + output +
                             "slurmstepd: error: Detected 1 oom-kill event(s) in step 9.batch\n");
  ASSERT_TRUE(results.is_clean(1));
  EXPECT_EQ(results.job().state, State::out_of_memory);
}

TEST(Sacct, SeparatesTablesWithoutIds) {
  const std::string header = "JobName|MaxRSS|Elapsed|ReqMem\n";
  EXPECT_TRUE(ParseResults(header + "a||10:00|4G\nbatch|3G|10:00|\n" + header +
                           "b||20:00|4G\nbatch|1G|20:00|\n")
                  .is_clean(2));
}

TEST(Sacct, DoesNotTreatRowAsCaption) {
  EXPECT_EQ(ParseResults("JobID ReqMem JobName\n5 4G chr1:\n").job().name, "chr1:");
}

TEST(Sacct, AlignsCellsByHeaderWithoutRuler) {
  const ParseResults results(R"(     JobID      State   ReqMem   MaxRSS    Elapsed
         8  COMPLETED       6G            00:01:54
   8.batch  COMPLETED                2G   00:01:54
)");
  ASSERT_TRUE(results.is_clean(1));
  EXPECT_EQ(results.job().memory.request, kGiB * 6);
  EXPECT_EQ(results.job().reported_peak, kGiB * 2);
  EXPECT_THAT(ParseResults("JobID State ReqMem MaxRSS Elapsed\n8 COMPLETED 2G 00:01:54\n").errors,
              ElementsAre(HasSubstr("has 4 fields")));
}

TEST(SlurmMessages, PrefersTimeoutOverNonFatalOomKill) {
  const std::string oom_message =
      "slurmstepd: error: Detected 1 oom-kill event(s) in step 9.batch cgroup.\n";
  const std::string timeout_message =
      "slurmstepd: error: *** JOB 9 ON n1 CANCELLED AT 2026-09-21T08:12:01 DUE TO TIME LIMIT ***\n";
  for (const ParseResults& results :
       {ParseResults(oom_message + timeout_message), ParseResults(timeout_message + oom_message)}) {
    ASSERT_TRUE(results.is_clean(1));
    EXPECT_EQ(results.job().state, State::timeout);
    EXPECT_TRUE(results.evidence().step_out_of_memory);
  }
}

TEST(Seff, ParsesSummaryWithoutUserLine) {
  const ParseResults results(
      "Job ID: 4\nState: COMPLETED (exit code 0)\nCPU Utilized: 00:03:50\nMemory Utilized: 2.00 "
      "GB\n");
  EXPECT_EQ(results.job().reported_peak, kGiB * 2);
}

}  // namespace
}  // namespace jobfit
