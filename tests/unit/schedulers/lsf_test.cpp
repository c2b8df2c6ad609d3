#include "parse_results.hpp"
#include "schedulers/lsf/site.hpp"

namespace jobfit {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// A site that reserves memory per host, and whose unit is unknown.
ParseSettings make_per_host_settings() {
  ParseSettings settings = make_test_settings("UTC");
  settings.site_settings_cache = lsf::SiteRules{.reserve_per = lsf::Scope::host};
  return settings;
}

TEST(LsfReport, ParsesEachAttemptInJobOutput) {
  const ParseResults results(read_sample("lsf-report.out"));
  ASSERT_TRUE(results.is_clean(2));
  const JobAttempt& killed_attempt = results.job(0);
  EXPECT_EQ(killed_attempt.id, "48213[7]");
  EXPECT_EQ(killed_attempt.name, "align");
  EXPECT_EQ(killed_attempt.state, State::out_of_memory);
  EXPECT_EQ(killed_attempt.hosts, "n01,n02");
  EXPECT_EQ(killed_attempt.cores.allocation, 6);
  EXPECT_EQ(killed_attempt.memory.request, kGiB * 16);
  EXPECT_EQ(killed_attempt.memory.limit, kGiB * 18);
  EXPECT_EQ(killed_attempt.reported_peak, kGiB * 400);
  EXPECT_EQ(killed_attempt.elapsed, Seconds(8049));
  EXPECT_EQ(killed_attempt.exit_code, 137);
  EXPECT_EQ(results.evidence().average_memory, kGiB * 12);
  EXPECT_EQ(results.evidence().process_count, 33);
  EXPECT_EQ(results.evidence().reason, "TERM_MEMLIMIT");
  EXPECT_EQ(results.records[0].origin.line, 5);
  EXPECT_EQ(results.job(1).state, State::completed);
  EXPECT_EQ(results.job(1).reported_peak, std::nullopt);
  EXPECT_EQ(results.job(1).elapsed, Seconds(60));
}

TEST(LsfReport, ParsesReportWithoutHeader) {
  const ParseResults results(
      "Exited with exit code 2.\n\nResource usage summary:\n\n  Max Memory : 5 MB\n");
  ASSERT_TRUE(results.is_clean(1));
  EXPECT_EQ(results.job().exit_code, 2);
  EXPECT_EQ(results.job().reported_peak, kMiB * 5);
}

TEST(LsfReport, RejectsTruncatedValue) {
  const std::string text = read_sample("lsf-report.out");
  const ParseResults results(text.substr(0, text.find("409600") + 3));
  EXPECT_EQ(results.job().reported_peak, std::nullopt);
  EXPECT_THAT(results.errors, ElementsAre(HasSubstr("'409' is not a size")));
}

TEST(LsfReport, StripsArgumentsFromDefaultJobName) {
  const ParseResults results("Subject: Job 1: <./app --token x> Done\nSuccessfully completed.\n");
  EXPECT_EQ(results.job().name, "./app");
}

TEST(LsfLongListing, UnwrapsLinesAndSplitsAttempts) {
  const ParseResults results(read_sample("lsf-bhist-l.txt"), make_per_host_settings());
  ASSERT_TRUE(results.is_clean(3));
  EXPECT_EQ(results.job(0).state, State::failed);
  EXPECT_EQ(results.job(0).elapsed, Seconds(60));
  const JobAttempt& last_attempt = results.job(1);
  EXPECT_EQ(last_attempt.state, State::out_of_memory);
  EXPECT_EQ(last_attempt.memory.request, kMiB * 2 * 12000);
  EXPECT_EQ(last_attempt.memory.limit, kGiB * 2 * 12.5);
  EXPECT_EQ(last_attempt.wall_time.limit, Seconds(3600));
  EXPECT_EQ(last_attempt.cores.allocation, 8);
  EXPECT_EQ(last_attempt.start,
            parse_utc("2025-03-04T09:10:00"));  // The last 4 March that was a Tuesday.
  EXPECT_EQ(results.job(2).state, State::running);
  ASSERT_EQ(results.evidence(2).hosts.size(), 2);
  EXPECT_EQ(results.evidence(2).hosts[1].cpu_time, Seconds(0));
  EXPECT_THAT(results.warnings, ElementsAre(HasSubstr("lsf.unit")));
}

TEST(LsfLongListing, AppliesSiteRules) {
  ParseSettings settings = make_test_settings("UTC");
  settings.site_settings_cache = lsf::SiteRules{.unit = kKiB, .reserve_per = lsf::Scope::task};
  const ParseResults results(read_sample("lsf-bhist-l.txt"), settings);
  EXPECT_EQ(results.job(1).memory.request, kKiB * 8 * 12000);
  EXPECT_TRUE(results.warnings.empty());
}

TEST(LsfAccounting, ParsesCountedListsAndQuotedStrings) {
  const ParseResults results(read_sample("lsf-lsb.acct"), make_per_host_settings());
  ASSERT_TRUE(results.is_clean(2));
  EXPECT_EQ(results.job().id, "900[3]");
  EXPECT_EQ(results.job().state, State::out_of_memory);
  EXPECT_EQ(results.job().exit_code, 130);
  EXPECT_EQ(results.job().cores.allocation, 32);
  EXPECT_EQ(results.job().memory.request, kMiB * 2 * 4096);
  EXPECT_EQ(results.job().reported_peak, kGiB * 9);
  EXPECT_EQ(results.job().elapsed, Seconds(90));
  EXPECT_EQ(results.evidence().average_memory, kGiB);
  EXPECT_EQ(results.evidence().hosts.at(1).memory, kMiB * 2);
  EXPECT_EQ(results.job(1).state, State::cancelled);
  EXPECT_EQ(results.job(1).start, std::nullopt);
  EXPECT_EQ(results.job(1).cpu_time, std::nullopt);
}

TEST(LsfAccounting, ReadsRequestTooLargeForMegabytesAsKilobytes) {
  std::string text = read_sample("lsf-lsb.acct");
  text.replace(text.find("mem=4096.00"), 11, "mem=6291456");
  const ParseResults results(text, make_per_host_settings());
  EXPECT_EQ(results.job().memory.request, kGiB * 2 * 6);
}

TEST(Bjobs, ParsesValuesWithSpacesWithoutDelimiter) {
  const ParseResults results(read_sample("lsf-bjobs-o.txt"));
  ASSERT_TRUE(results.is_clean(2));
  EXPECT_EQ(results.job().id, "31[2]");
  EXPECT_EQ(results.job().reported_peak, kGiB * 1.5);
  EXPECT_EQ(results.job().memory.limit, kGiB);
  EXPECT_EQ(results.job().state, State::out_of_memory);
  EXPECT_EQ(results.job().start, parse_utc("2026-12-28T19:56:00"));
  EXPECT_EQ(results.job(1).name, "two words");
  EXPECT_EQ(results.job(1).cores.allocation, 5);
}

TEST(Bjobs, ParsesJsonAndSkipsUnknownJobs) {
  const ParseResults results(read_sample("lsf-bjobs.json"));
  ASSERT_TRUE(results.is_clean(1));
  EXPECT_EQ(results.job().memory.request, kGiB * 2);
  EXPECT_EQ(results.job().elapsed, Seconds(495));
}

TEST(LsfTable, IsNotParsedAsJobReportForKillReason) {
  std::string text = "$ bjobs\nJOBID|STAT|MAX_MEM|EXIT_REASON\n";
  for (int id = 1; id < 100; ++id) text += fmt("{}|DONE|2 Gbytes|-\n", id);
  EXPECT_TRUE(ParseResults(text + "100|EXIT|4 Gbytes|TERM_MEMLIMIT: job killed\n").is_clean(100));
}

TEST(LsfListing, TreatsUserKillAsCancellation) {
  const ParseResults results(R"(Job <5>, User <u>, Project <default>, Command <sleep 300>
Thu Oct 15 07:17:01: Submitted from host <h>, to Queue <normal>, CWD </>;
Thu Oct 15 07:17:02: Dispatched to <n1>;
Thu Oct 15 07:18:02: Signal <KILL> requested by user or administrator <u>;
Thu Oct 15 07:18:02: Exited with exit code 130. The CPU time used is 0.1 seconds;
)");
  EXPECT_EQ(results.job().state, State::cancelled);
}

}  // namespace
}  // namespace jobfit
