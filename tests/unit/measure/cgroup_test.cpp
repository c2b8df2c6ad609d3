#include "measure/cgroup.hpp"

#include <gmock/gmock.h>

#include "schedulers/backend.hpp"
#include "support/temporary_directory.hpp"

namespace jobfit {
namespace {

std::optional<std::string_view> find_job_path(std::string_view path) {
  return find_job_cgroup(path).transform([](const JobCgroup& cgroup) { return cgroup.path; });
}

TEST(JobCgroup, MatchesPathOfEveryScheduler) {
  EXPECT_EQ(find_job_path("/slurm/uid_7/job_12/step_0/task_1"), "/slurm/uid_7/job_12");
  EXPECT_EQ(find_job_path("/system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_batch/user"),
            "/system.slice/slurmstepd.scope/sEKNKTV3WPV500");
  EXPECT_EQ(find_job_path("/lsf/main/job.481.22.17"), "/lsf/main/job.481.22.17");
  for (const char* path : {"/pbspro/55.head", "/pbspro.slice/pbspro-55.head.slice", "/UGE/55.1"})
    EXPECT_EQ(find_job_path(path), path);
  EXPECT_EQ(find_job_path("/torque/55.head/R0.t0"), "/torque/55.head");
  EXPECT_EQ(find_job_path("/pbs_jobs.service/jobid/55.head"), "/pbs_jobs.service/jobid/55.head");
}

TEST(JobCgroup, RejectsDaemonAndUserCgroups) {
  for (const char* path :
       {"/system.slice/node1_slurmstepd.scope/slurmd", "/system.slice/slurmstepd.scope/system",
        "/system.slice/slurmd.service", "/user.slice/job_runner", "/"}) {
    EXPECT_EQ(find_job_path(path), std::nullopt) << path;
  }
}

TEST(JobCgroup, ReadsAncestorLimitAndDistinguishesGlobalFromCgroupOom) {
  const TemporaryDirectory root;
  root.write_file("proc/5/cgroup", "0::/job_3/step_0/user/task_0\n");
  root.write_file("proc/self/mountinfo",
                  fmt("34 27 0:30 / {}/fs rw - cgroup2 cgroup2 rw\n", root.path().native()));
  root.write_file("fs/job_3/step_0/user/task_0/memory.max", "max\n");
  root.write_file("fs/job_3/step_0/user/memory.max", "1048576\n");
  root.write_file("fs/job_3/memory.max", "4194304\n");
  root.write_file("fs/job_3/memory.stat",
                  "anon 100\nfile 900\nshmem 200\ninactive_file 700\nswapcached 10\n");
  root.write_file("fs/job_3/memory.swap.current", "60\n");
  root.write_file("fs/job_3/memory.events", "oom 1\noom_kill 1\n");
  ProcFs proc(root.path() / "proc");
  auto cgroup = Cgroup::find_for_process(proc, 5).value();
  EXPECT_EQ(cgroup.limit(), kMiB);
  EXPECT_EQ(cgroup.read_memory().cache, Bytes(700));
  EXPECT_EQ(cgroup.read_stats().peak_required, Bytes(350));
  EXPECT_EQ(cgroup.read_stats().oom_kills, 0);

  root.write_file("fs/job_3/memory.events", "oom 1\noom_kill 2\n");
  EXPECT_EQ(cgroup.read_stats().oom_kills, 1);
  EXPECT_FALSE(cgroup.read_stats().limit_caused_oom);
  root.write_file("fs/job_3/memory.events", "oom 2\noom_kill 3\n");
  EXPECT_TRUE(cgroup.read_stats().limit_caused_oom);
}

}  // namespace
}  // namespace jobfit
