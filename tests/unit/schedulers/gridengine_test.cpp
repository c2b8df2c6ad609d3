#include "parse_results.hpp"

namespace jobfit {
namespace {

TEST(GridEngine, InfersLimitForFailure37) {
  const ParseResults results(read_sample("gridengine-accounting"));
  ASSERT_TRUE(results.is_clean(3));
  EXPECT_EQ(results.job(0).state, State::timeout);
  EXPECT_EQ(results.job(0).memory.request, Bytes(2'000'000'000));  // A lower-case g is decimal.
  EXPECT_EQ(results.job(1).id, "8.4");
  EXPECT_EQ(results.evidence(1).killed_for, LimitKind::address_space);
  EXPECT_EQ(results.job(1).reported_kind, PeakKind::address_space);
  EXPECT_EQ(results.evidence(1).largest_process, kMiB * 100);
}

TEST(GridEngine, AggregatesParallelTasks) {
  const ParseResults results(read_sample("gridengine-accounting"));
  EXPECT_EQ(results.job(2).hosts, "n1,n2");
  EXPECT_EQ(results.job(2).memory.request, kGiB * 8);
  EXPECT_EQ(results.job(2).reported_peak, kGiB * 3);
  EXPECT_EQ(results.job(2).cpu_time, Seconds(30));
}

TEST(GridEngine, ParsesQacctWithUnitsAndUnivaFields) {
  const ParseResults results(read_sample("gridengine-qacct.txt"));
  ASSERT_TRUE(results.is_clean(2));
  EXPECT_EQ(results.evidence(0).largest_process, kMiB * 100);
  EXPECT_EQ(results.job(0).state, State::failed);
  EXPECT_EQ(results.job(1).start, parse_utc("2026-05-09T15:53:41"));
  EXPECT_EQ(results.job(1).reported_peak, kGiB * 2);
  EXPECT_EQ(results.job(1).reported_kind, PeakKind::resident);
  EXPECT_EQ(results.evidence(1).cancelled_by, "ada");
}

TEST(GridEngine, ParsesJsonLines) {
  const ParseResults results(read_sample("gridengine-accounting.jsonl"));
  ASSERT_TRUE(results.is_clean(1));
  EXPECT_EQ(results.job().id, "10.2");
  EXPECT_EQ(results.job().reported_peak, kMiB * 10);
  EXPECT_EQ(results.job().start, parse_utc("2027-01-03T18:13:20"));
}

TEST(GridEngine, EmitsRecordPerRunningTask) {
  const ParseResults results(read_sample("gridengine-qstat-j.txt"));
  ASSERT_TRUE(results.is_clean(2));
  EXPECT_EQ(results.job(1).id, "3.2");
  EXPECT_EQ(results.job(1).memory.request, kMiB * 800);
  EXPECT_EQ(results.job(1).state, State::running);
}

TEST(GridEngineMail, ParsesArrayTask) {
  const ParseResults results(read_sample("gridengine-mail.txt"));
  ASSERT_TRUE(results.is_clean(1));
  EXPECT_EQ(results.job().id, "412.3");
  EXPECT_EQ(results.job().name, "align (liver)");
  EXPECT_EQ(results.job().queue, "long.q");
  EXPECT_EQ(results.job().elapsed, Seconds(3601));
  EXPECT_EQ(results.job().exit_code, 137);
  EXPECT_EQ(results.evidence().address_space, kGiB * 7.5);
}

TEST(GridEngineMail, IdentifiesEnforcedLimit) {
  std::string text = read_sample("gridengine-mail.txt");
  const std::string generic_reason = "assumedly after job";
  EXPECT_EQ(ParseResults(text.replace(text.find(generic_reason), generic_reason.size(),
                                      "execd enforced h_vmem limit"))
                .job()
                .state,
            State::out_of_memory);
}

TEST(Qacct, ParsesRequestFromUnivaSubmitCommand) {
  const ParseResults results(
      "qname all.q\njobnumber 7\nsubmit_cmd qsub -q all.q -l m_mem_free=2G -l h_rt=00:30:00 "
      "a.sh\nslots 2\nmaxvmem 1G\n");
  EXPECT_EQ(results.job().memory.request, kGiB * 4);
  EXPECT_EQ(results.job().wall_time.limit, Seconds(1800));
}

}  // namespace
}  // namespace jobfit
