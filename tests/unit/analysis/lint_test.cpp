#include "analysis/lint/lint.hpp"

#include <gmock/gmock.h>

#include <random>

#include "analysis/script/programs.hpp"

namespace jobfit {
namespace {

std::optional<std::string> get_no_variable(const char* /*name*/) { return std::nullopt; }

Submission parse_script(Scheduler scheduler, std::string script,
                        std::vector<std::string> arguments = {}) {
  return parse_submission({scheduler, std::move(script), "", std::move(arguments)}, get_no_variable,
                          {});
}

TEST(Lint, SkipsScriptRulesWithoutAScript) {
  const auto diagnostics =
      lint_submission(parse_script(Scheduler::slurm, "", {"-N4", "--mem=16"}), {}, {});
  ASSERT_EQ(diagnostics.size(), 1U);
  EXPECT_EQ(diagnostics[0].code, "bare_number");
}

TEST(Lint, LauncherOptionsEndAtTheProgram) {
  const auto count_options = [](std::string_view line) {
    const ShellScript script = parse_shell(line);
    return get_launcher_options(script.commands.at(0)).value().size();
  };
  EXPECT_EQ(count_options("srun --exclusive solver -n 500"), 1U);
  EXPECT_EQ(count_options("srun --site-option value --mem 8G ./solver -n 500"), 4U);
}

TEST(Lint, RejectsByCodeOrSeverityButNeverForANote) {
  const auto is_refused = [](std::string_view toml, std::vector<std::string> arguments) {
    Config config;
    EXPECT_TRUE(config.merge(toml, "test"));
    return lint_submission(parse_script(Scheduler::slurm, "", std::move(arguments)), {}, config)
        .at(0)
        .rejects_job;
  };
  EXPECT_FALSE(is_refused("", {"--mem=x"}));
  EXPECT_TRUE(is_refused("lint.refuse = ['error']", {"--mem=x"}));
  EXPECT_TRUE(is_refused("lint.refuse = ['no_memory']", {"-c2"}));
  EXPECT_FALSE(is_refused("lint.refuse = ['no_memory']", {"-N2"}));
}

TEST(Lint, ComparesTheRequestWithPastRuns) {
  const LintFacts facts{.prediction =
                            predict::Prediction{.basis = predict::Basis::similar_jobs,
                                                .retry_sequence = {kGiB * 5},
                                                .required = kGiB * 5,
                                                .recent_runs = {.completed_count = 5,
                                                                .has_same_name = true,
                                                                .max_required = kGiB * 4,
                                                                .median_required = kGiB * 3}}};
  const auto make_submission = [](int gib) {
    return parse_script(Scheduler::torque, fmt("#PBS -l mem={}gb\n./app\n", gib));
  };
  EXPECT_EQ(lint_submission(make_submission(64), facts, {}).at(0).code, "over_requested");
  EXPECT_EQ(lint_submission(make_submission(2), facts, {}).at(0).code, "under_requested");
  EXPECT_TRUE(lint_submission(make_submission(8), facts, {}).empty());
  EXPECT_EQ(fix_script(make_submission(64), facts, get_no_variable, {}).text,
            make_submission(5).script);
}

TEST(Lint, FixingIsIdempotent) {
  using enum Scheduler;
  const auto seeds = std::to_array<std::pair<Scheduler, std::string_view>>({
      {slurm,
       "#!/bin/sh\n#SBATCH -n 4 --mem=16 -o a%j -a 1-3\nX=8g\n#SBATCH -t 1:00\njava -Xmx$X &\n"},
      {lsf, "#BSUB -n 8 -M 4GB -R \"rusage[mem=128GB]\"\ncat <<E\n#BSUB -x\nE\nsort -S 9% $(ls)\n"},
      {torque, "#PBS -l nodes=2,ppn=3,mem=1.5gb\n#PSB -l vmem=4\nmpirun -np 9 'a' ${B}\n"},
      {pbs_pro, "#PBS -l select=2:ncpus=4:mem=128gb+1:mem=4\nsamtools sort -@4 -m 90G\n"},
      {gridengine, "#$ -pe smp 4 -l mem_free=8G,h_vmem=4\n #$ -t 1-9\nOMP_NUM_THREADS=9 a\n"},
  });
  constexpr auto kNoise =
      std::to_array<std::string_view>({"\"", "'", "\\", "\n", " ", "=", ":", ",", "-", "#", "[",
                                       "(", "$", "0", "9", "\r", "\u2013", ""});
  const LintFacts facts{*NodeSizes::parse_lines(std::vector<std::string>{"cores=8 memory=128G"})};
  std::mt19937 random(6);  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 4000; ++round) {
    const auto& [scheduler, seed] = seeds[random() % seeds.size()];
    std::string script(seed);
    for (int edit_count = 0; edit_count < 4; ++edit_count) {
      script.replace(random() % script.size(), random() % 3, kNoise[random() % kNoise.size()]);
    }
    const std::string fixed =
        fix_script(parse_script(scheduler, script), facts, get_no_variable, {}).text;
    ASSERT_EQ(fix_script(parse_script(scheduler, fixed), facts, get_no_variable, {}).text, fixed)
        << script;
  }
}

}  // namespace
}  // namespace jobfit
