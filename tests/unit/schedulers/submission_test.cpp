#include "schedulers/submission.hpp"

#include <gmock/gmock.h>

#include <random>

#include "schedulers/changed_input.hpp"
#include "schedulers/rewrite.hpp"

namespace jobfit {
namespace {

using enum Scheduler;
using testing::ElementsAre;
using StringList = std::vector<std::string>;

std::optional<std::string> get_empty_variable(const char* /*name*/) { return std::nullopt; }

Submission parse_script(Scheduler scheduler, std::string script, StringList arguments = {}) {
  return parse_submission({scheduler, std::move(script), "dir/job.sh", std::move(arguments)},
                          get_empty_variable, {});
}

struct TestCase {
  Scheduler scheduler;
  const char* script;
  int cores;
  int nodes;
  int request_mib;  // 0 for none.
  int seconds;
};

const auto kCases = std::to_array<TestCase>({
    {slurm, "#SBATCH -N2 --ntasks-per-node 3 -c2 --mem=4G -t 90", 12, 2, 8192, 5400},
    {slurm, "#SBATCH -n 8 --ntasks-per-node=4 --mem-per-cpu=500 -t 1-2", 8, 2, 4000, 93600},
    {slurm, "#SBATCH --cpus=4\n#SBATCH --cpus-per-t=3 # --mem=1G\n#SBATCH -t 1:30", 3, 1, 0, 120},
    {slurm, "#SBATCH --mem=1G\n #SBATCH --mem=2G\nls\n#SBATCH --mem=3G", 1, 1, 1024, 0},
    {slurm, "#SBATCH --gres=gpu:a100:2 --mem-per-gpu=\"8gb\" --cpus-per-gpu=4", 8, 1, 16384, 0},
    {slurm, "\xEF\xBB\xBF#!/bin/sh\r\n#SBATCH --mem=1G\r\n\r\n#SBATCH -c 2\r\n", 2, 1, 1024, 0},
    {lsf, "#BSUB -n 8 -R 'span[ptile=4]' -R \"rusage[mem=2GB]\" -W 1:30", 8, 2, 4096, 5400},
    {lsf, "ls\n#BSUB -n4 -R\"select[mem>9] rusage[tmp=1:mem=100/task]\" -M 1GB", 4, 1, 400, 0},
    {lsf, "#BSUB -n 2 -R affinity[core(4)] -oo out", 8, 1, 0, 0},
    {torque, "#PBS -l nodes=2:ppn=3,mem=2gb,walltime=1:30", 6, 2, 2048, 90},
    {torque, "#PBS -lnodes=1:ppn=2+n7:ppn=4,\\\npmem=1gb -V\n#PBS -l vmem=99gb", 6, 2, 6144, 0},
    {torque, "#PBS -L tasks=2:lprocs=4:memory=1gb", 8, 1, 2048, 0},
    {pbs_pro, "#PBS -l select=2:ncpus=4:mem=8gb+1:ncpus=1:mem=1gb", 9, 3, 17408, 0},
    {pbs_pro, "#PBS -l select=2:ncpus=4 -l walltime=1:00:00:00", 8, 2, 0, 86400},
    {gridengine, "#$ -pe smp 4\nls\n#$ -l h_vmem=1.5G,h_rt=:10:", 4, 1, 6144, 600},
    {gridengine, "#$ -l mem_free=1G,h_vmem=2G -soft -l mem_free=9G", 1, 1, 1024, 0},
    {gridengine, "#$ -cwd -soft -q fast", 1, 1, 0, 0},
});

TEST(Submission, ParsesEffectiveResourceRequest) {
  for (const TestCase& test_case : kCases) {
    SCOPED_TRACE(test_case.script);
    const ResourceRequest resources = parse_script(test_case.scheduler, test_case.script).resources;
    EXPECT_EQ(resources.cores, test_case.cores);
    EXPECT_EQ(resources.nodes, test_case.nodes);
    EXPECT_EQ(resources.request.value_or(Bytes()) / kMiB, test_case.request_mib);
    EXPECT_EQ(resources.time_limit.value_or(Seconds()).count(), test_case.seconds);
    EXPECT_EQ(detect_script_scheduler(test_case.script, std::nullopt), test_case.scheduler);
  }
}

TEST(Submission, ParsesNamesAndArrays) {
  const ResourceRequest resources =
      parse_script(lsf, "#BSUB -J \"align[1-100:2,200]%5\" -q long").resources;
  EXPECT_EQ(resources.name, "align");
  EXPECT_EQ(resources.queue, "long");
  EXPECT_EQ(resources.array->count, 51);
  EXPECT_EQ(parse_script(slurm, "#SBATCH -a 0-9").resources.name, "job.sh");
}

TEST(Submission, PrefersCommandLineThenEnvironmentThenScript) {
  const auto variables = [](std::string_view name) {
    return name == "SBATCH_PARTITION" ? std::optional<std::string>("b") : std::nullopt;
  };
  const auto parse_queue = [&](StringList arguments) {
    return parse_submission({slurm, "#SBATCH -p a", "", std::move(arguments)}, variables, {})
        .resources.queue;
  };
  EXPECT_EQ(parse_queue({}), "b");
  EXPECT_EQ(parse_queue({"-pc"}), "c");
}

TEST(Rewrite, AppliesRequestToArgumentsAndScript) {
  const MemoryRequest memory_request{kGiB * 36, kGiB * 36};
  for (const TestCase& test_case : kCases) {
    SCOPED_TRACE(test_case.script);
    const Submission submission = parse_script(test_case.scheduler, test_case.script);
    const auto changes = compute_memory_changes(submission, memory_request, {});
    const SubmitInput input = apply_input_changes(submission, changes);
    for (const Submission& rewritten :
         {parse_script(test_case.scheduler, input.script, input.arguments),
          parse_script(test_case.scheduler,
                       apply_edits(test_case.script, make_script_edits(submission, changes)))}) {
      EXPECT_NEAR(rewritten.resources.request.value_or(Bytes()) / kGiB, 36, 0.01);
      EXPECT_EQ(rewritten.resources.cores, test_case.cores);
      EXPECT_EQ(rewritten.resources.nodes, test_case.nodes);
      EXPECT_EQ(rewritten.errors.size(), submission.errors.size());
    }
  }
}

TEST(Rewrite, PreservesRequestForm) {
  const auto rewrite_arguments = [](const Submission& submission) {
    return apply_argument_changes(submission,
                                  compute_memory_changes(submission, {kGiB * 8, kGiB * 9}, {}));
  };
  EXPECT_THAT(rewrite_arguments(parse_script(slurm, "#SBATCH -c 3 --mem-per-cpu=1G")),
              ElementsAre("--mem-per-cpu=3G"));
  EXPECT_THAT(rewrite_arguments(parse_script(torque, "", {"-l", "mem=1gb,walltime=10"})),
              ElementsAre("-l", "mem=9gb,walltime=10"));
  EXPECT_THAT(
      rewrite_arguments(parse_script(lsf, "#BSUB -R span[hosts=1]\n#BSUB -R rusage[mem=1,tmp=2]")),
      ElementsAre("-R", "span[hosts=1]", "-R", "rusage[mem=8GB,tmp=2]", "-M", "9GB"));
}

TEST(Submission, ParsesAndRewritesCorruptedScripts) {
  std::mt19937 random(6);  // NOLINT(bugprone-random-generator-seed)
  constexpr std::string_view kNoise = "\"'\\\n =:,+-#[]()0999\r";
  for (int iteration = 0; iteration < 3000; ++iteration) {
    const TestCase& test_case = kCases[random() % kCases.size()];
    std::string script = test_case.script;
    for (int edit_count = 0; edit_count < 3; ++edit_count) {
      script.replace(random() % script.size(), random() % 3, 1, kNoise[random() % kNoise.size()]);
    }
    const Submission submission = parse_script(test_case.scheduler, script);
    ASSERT_GE(submission.resources.cores, submission.resources.nodes) << script;
    const auto changes = compute_memory_changes(submission, {kGiB, kGiB}, {});
    ASSERT_FALSE(apply_edits(script, make_script_edits(submission, changes)).empty());
  }
}

}  // namespace
}  // namespace jobfit
