#include "parse_results.hpp"

namespace jobfit {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

ParseResults parse_end_record(std::string_view attributes) {
  return ParseResults(
      fmt("01/04/2027 10:00:00;E;1.s;start=1799000000 end=1799000100 {}\n", attributes));
}

TEST(PbsAccounting, ParsesTorqueAndPbsProRecords) {
  const ParseResults results(read_sample("pbs-accounting"));
  ASSERT_TRUE(results.is_clean(3));
  EXPECT_EQ(results.job(0).scheduler, Scheduler::torque);
  EXPECT_EQ(results.job(0).cores.allocation, 12);
  EXPECT_EQ(results.job(0).memory.request, kGiB * 24);
  EXPECT_EQ(results.evidence(0).killed_for, LimitKind::address_space);
  EXPECT_EQ(results.job(1).state, State::cancelled);
  EXPECT_EQ(results.evidence(1).cancelled_by, "ada");
  EXPECT_EQ(results.job(2).scheduler, Scheduler::pbs_pro);
  EXPECT_EQ(results.job(2).account, "deep sea");
  EXPECT_EQ(results.job(2).state, State::out_of_memory);
}

TEST(PbsAccounting, MapsExitStatusPerScheduler) {
  EXPECT_EQ(parse_end_record("Exit_status=-10").job().state, State::out_of_memory);
  EXPECT_EQ(parse_end_record("Exit_status=-10 Resource_List.walltime=90").job().state,
            State::timeout);
  EXPECT_EQ(parse_end_record("Exit_status=-10 Resource_List.select=1").job().state, State::failed);
  EXPECT_EQ(parse_end_record("Exit_status=-29").job().state, State::timeout);
  EXPECT_EQ(parse_end_record("Exit_status=271").job().state, State::failed);
  EXPECT_EQ(parse_end_record("Exit_status=265").job().exit_code, 137);
}

TEST(PbsAccounting, ReportsTruncatedRecord) {
  EXPECT_THAT(parse_end_record("Resource_List.me").errors, ElementsAre(HasSubstr("sample:1:")));
  const ParseResults results = parse_end_record("Exit_status=0 resources_used.mem=12");
  EXPECT_EQ(results.job().reported_peak, std::nullopt);
  EXPECT_EQ(results.errors.size(), 1);
}

TEST(Qstat, IgnoresVariableListContents) {
  const ParseResults results(read_sample("pbs-qstat-f.txt"));
  ASSERT_TRUE(results.is_clean(2));
  EXPECT_EQ(results.job().hosts, "node1,node2");
  EXPECT_EQ(results.job().state, State::completed);
  EXPECT_EQ(results.job().memory.request, kGiB * 24);
  EXPECT_EQ(results.job(1).state, State::pending);
  EXPECT_EQ(results.job(1).cores.allocation, 10);
}

TEST(Qstat, ParsesXml) {
  const ParseResults results(read_sample("pbs-qstat.xml"));
  ASSERT_TRUE(results.is_clean(1));
  EXPECT_EQ(results.job().name, "a&b");
  EXPECT_EQ(results.job().wall_time.limit, Seconds(86400));
  EXPECT_EQ(results.job().reported_peak, kMiB * 6);
}

TEST(Qstat, ParsesMalformedJson) {
  const ParseResults results(read_sample("pbs-qstat.json"));
  ASSERT_TRUE(results.is_clean(2));
  EXPECT_EQ(results.job().memory.request, kGiB * 4);
  EXPECT_EQ(results.job().state, State::timeout);
  EXPECT_EQ(results.job(1).id, "6.pbs");
}

TEST(EpilogueParser, MergesPrologueKillMessageAndEpilogue) {
  const ParseResults results(read_sample("pbs-epilogue.out"));
  ASSERT_TRUE(results.is_clean(1));
  EXPECT_EQ(results.job().id, "77.master");
  EXPECT_EQ(results.job().name, "mesh");
  EXPECT_EQ(results.job().cores.allocation, 8);
  EXPECT_EQ(results.job().memory.request, kGiB * 2);
  EXPECT_EQ(results.job().reported_peak, kGiB * 3);
  EXPECT_EQ(results.job().state, State::out_of_memory);
  EXPECT_EQ(results.evidence().kill_usage, kKiB * 2500000);
}

TEST(EpilogueParser, DoesNotMatchScriptsOrJobOutput) {
  for (const char* text : {"#PBS -l nodes=1,walltime=1:00:00,cput=1:00:00\n",
                           "Job ID: 12\nUser: ada\nMemory Used: 5 GB\nWalltime: 00:01:00\n"}) {
    EXPECT_TRUE(is_unrecognised(ParseResults(text).result.error())) << text;
  }
}

TEST(PbsMessages, RequiresKernelMessageForCgroupKill) {
  EXPECT_EQ(ParseResults("Cgroup mem limit exceeded: \n").job().state, std::nullopt);
  EXPECT_EQ(
      ParseResults("Cgroup mem limit exceeded: Killed process 7 (a) total-vm:1kB\n").job().state,
      State::out_of_memory);
}

TEST(CheckjobParser, ParsesPerTaskUsage) {
  const ParseResults results(read_sample("pbs-checkjob.txt"));
  ASSERT_TRUE(results.is_clean(1));
  EXPECT_EQ(results.job().cores.allocation, 4);
  EXPECT_EQ(results.job().nodes, 2);
  EXPECT_EQ(results.job().memory.request, kGiB * 8);
  EXPECT_EQ(results.job().reported_peak, kGiB * 4);
  EXPECT_EQ(results.job().wall_time.limit, Seconds(2 * 86400));
  EXPECT_EQ(results.evidence().task_cores_dedicated, 1);
  EXPECT_EQ(results.evidence().task_cores_used, 3.75);
}

TEST(PbsMessages, ParsesSiteSpecificMemoryKill) {
  const ParseResults results("Job 1541 has exceeded memory allocation on node n7\n");
  EXPECT_EQ(results.job().id, "1541");
  EXPECT_EQ(results.job().state, State::out_of_memory);
}

TEST(PbsEpilogue, DetectsSlurmFromResourceList) {
  const ParseResults results(
      "Job ID:  39\nResources:  cpu=8,mem=64G,node=1\nRsrc Used:  "
      "cput=05:00:00,walltime=00:40:00,mem=5G\n");
  ASSERT_TRUE(results.is_clean(1));
  EXPECT_EQ(results.job().scheduler, Scheduler::slurm);
  EXPECT_EQ(results.job().memory.request, kGiB * 64);
  EXPECT_EQ(results.job().cores.allocation, 8);
}

TEST(PbsEpilogue, ParsesRequestUnderHeading) {
  const ParseResults results(
      "RESOURCES REQUESTED\nmem=20gb,ncpus=8,walltime=02:00:00\n\nRESOURCES "
      "USED\ncput=01:00:00,mem=1gb,walltime=01:00:00\n");
  EXPECT_EQ(results.job().memory.request, kGiB * 20);
  EXPECT_EQ(results.job().reported_peak, kGiB);
}

TEST(PbsMail, IdentifiesExceededLimit) {
  const auto parse_mail_state = [](const std::string& suffix) {
    return ParseResults("PBS Job Id: 7.srv\nAborted by PBS Server\nJob exceeded " + suffix)
        .job()
        .state;
  };
  EXPECT_EQ(parse_mail_state("its walltime limit. Job was aborted\nExit_status=271\n"),
            State::timeout);
  EXPECT_EQ(parse_mail_state("some resource limit (walltime, mem, etc.). Job was aborted\n"),
            State::failed);
}

TEST(PbsAccounting, SumsTaskMemory) {
  const ParseResults results(
      "11/02/2018 10:05:58;E;7.srv;Resource_Request_2.0=-L tasks=2:lprocs=1:memory=4GB -L "
      "tasks=1:memory=1GB Exit_status=0\n");
  EXPECT_EQ(results.job().memory.request, kGiB * 9);
}

TEST(CheckjobParser, ParsesMauiUnitsOf100Megabytes) {
  const ParseResults results(
      "checking job 7\n\nState: Running\nCreds:  user:u\nTotal Tasks: 1\nReq[0]  TaskCount: "
      "1\nDedicated Resources "
      "Per Task: PROCS: 1  MEM: 4096M\nMax Util Resources Per Task:  PROCS: 1.00  MEM: 36.00\n");
  EXPECT_EQ(results.job().reported_peak, kMiB * 3600);
}

}  // namespace
}  // namespace jobfit
