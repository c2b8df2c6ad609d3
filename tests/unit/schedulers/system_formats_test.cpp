#include "parse_results.hpp"

namespace jobfit {
namespace {

TEST(KernelLog, ParsesVictimInvokerAndScope) {
  const ParseResults results(read_sample("kernel.log"), make_test_settings("Europe/Zurich"));
  ASSERT_TRUE(results.is_clean(0));
  ASSERT_EQ(results.kills.size(), 3);
  const OomKill& host_kill = results.kills[0];
  EXPECT_EQ(host_kill.scope, OomScope::host);
  EXPECT_EQ(host_kill.host, "n17");
  EXPECT_EQ(host_kill.time, parse_utc("2026-12-30T08:15:02"));
  EXPECT_EQ(host_kill.invoker, "sshd");
  EXPECT_EQ(host_kill.victim.name, "solver");
  EXPECT_EQ(host_kill.victim.rss, kGiB + kMiB);
  EXPECT_EQ(host_kill.job_id, "18");
  EXPECT_EQ(host_kill.host_memory, kGiB * 2);
  EXPECT_EQ(host_kill.other_processes.at(0).name, "Web Content");
  EXPECT_EQ(host_kill.other_processes.at(0).rss, kMiB * 800);

  const OomKill& cgroup_kill = results.kills[1];
  EXPECT_EQ(cgroup_kill.scope, OomScope::cgroup);
  EXPECT_EQ(cgroup_kill.uptime, Seconds(5864.5));
  EXPECT_EQ(cgroup_kill.job_id, "91.master");
  EXPECT_EQ(cgroup_kill.limit, kMiB * 128);
  EXPECT_EQ(cgroup_kill.victim.pid, 502);
  EXPECT_EQ(cgroup_kill.victim.uid, 1001);

  EXPECT_EQ(results.kills[2].scope, std::nullopt);
}

TEST(KernelLog, SkipsTableWithMalformedHeader) {
  EXPECT_EQ(
      ParseResults("a invoked oom-killer\n tgid oom_score_adj\n[1] 0 1 2 3\nKilled process 1 (a)\n")
          .kills.size(),
      1);
}

TEST(GnuTime, EmitsRecordOnlyWithoutJobRecord) {
  const std::string time_output = read_sample("gnu-time.txt");
  const ParseResults standalone(time_output);
  ASSERT_TRUE(standalone.is_clean(2));
  EXPECT_EQ(standalone.job().name, "sort");
  EXPECT_EQ(standalone.job().exit_code, 137);
  EXPECT_EQ(standalone.job().elapsed, Seconds(61.5));
  EXPECT_EQ(standalone.job(1).reported_peak, kMiB * 5);

  const ParseResults embedded(time_output + read_sample("lsf-report.out"));
  ASSERT_TRUE(embedded.is_clean(2));
  EXPECT_EQ(embedded.job().reported_peak, kGiB * 400);
  EXPECT_EQ(embedded.evidence().largest_process, kGiB * 2);
}

TEST(Snakemake, LeavesUnsampledPeakUnknown) {
  const ParseResults results(read_sample("snakemake.tsv"));
  ASSERT_TRUE(results.is_clean(2));
  EXPECT_EQ(results.job().reported_peak, kMiB * 4.25);
  EXPECT_EQ(results.job().memory.request, Bytes(1'000'000'000));
  EXPECT_EQ(results.job(1).reported_peak, std::nullopt);
}

TEST(Nodes, ParsesEveryListingFormat) {
  const ParseResults results(read_sample("nodes.txt"));
  ASSERT_TRUE(results.is_clean(0));
  std::vector<std::string> descriptions;
  descriptions.reserve(results.nodes.size());
  for (const Node& node : results.nodes) {
    descriptions.push_back(
        fmt("{} {} {}", node.name, node.memory.value_or(Bytes()), node.cores.value_or(0)));
  }
  EXPECT_THAT(descriptions,
              testing::ElementsAre("lsf1 1.5 GiB 2", "lsf2 0 B 0", "c08 125 GiB 32",
                                   "c09 125 GiB 32", "ge1 64 GiB 16", "s1 60 GiB 63", "t1 8 GiB 36",
                                   "p1 4 GiB 8", "j1 2 GiB 4", "x1 1 GiB 2"));
  EXPECT_THAT(results.nodes[2].queues, testing::ElementsAre("batch"));
}

TEST(KernelLog, SeparatesSingleLineKills) {
  const ParseResults results(
      "[100.1] Memory cgroup out of memory: Kill process 5 (a) score 9 or sacrifice child\n[900.1] "
      "Out of memory: Kill process 6 (b) score 9 or sacrifice child\n");
  ASSERT_EQ(results.kills.size(), 2);
  EXPECT_EQ(results.kills[0].scope, OomScope::cgroup);
  EXPECT_EQ(results.kills[1].scope, OomScope::host);
}

}  // namespace
}  // namespace jobfit
