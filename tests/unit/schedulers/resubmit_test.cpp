#include "schedulers/resubmit.hpp"

#include <gmock/gmock.h>

#include "schedulers/rewrite.hpp"

namespace jobfit {
namespace {

TEST(Resubmit, ParsesJobIdFromSubmitOutput) {
  EXPECT_EQ(parse_submitted_id("2 projects found\nSubmitted batch job 81 on cluster a\n"), "81");
  EXPECT_EQ(parse_submitted_id("81;cluster\n"), "81");
  EXPECT_EQ(parse_submitted_id("Job <48213> is submitted to default queue <normal>.\n"), "48213");
  EXPECT_EQ(parse_submitted_id("123[].server.example\n"), "123[].server.example");
  EXPECT_EQ(parse_submitted_id("Your job-array 55.1-9:1 (\"a\") has been submitted\n"), "55");
  EXPECT_EQ(parse_submitted_id("3 jobs are too many\n"), "");
}

TEST(Resubmit, PreservesArrayIndex) {
  const auto make_retry_arguments = [](Scheduler scheduler, const char* script, const char* id) {
    const Submission array = parse_submission({scheduler, script}, get_environment_variable, {});
    return apply_argument_changes(
        array, std::array{make_element_change(array, parse_array_index(id).value())});
  };
  using testing::ElementsAre;
  EXPECT_THAT(make_retry_arguments(Scheduler::slurm, "#SBATCH -a 1-9%2", "846_2"),
              ElementsAre("--array=2"));
  EXPECT_THAT(make_retry_arguments(Scheduler::lsf, "#BSUB -J a[1-9]", "48[7]"),
              ElementsAre("-J", "a[7]"));
  EXPECT_THAT(make_retry_arguments(Scheduler::torque, "#PBS -t 0-9", "12[0].s"),
              ElementsAre("-t", "0"));
  EXPECT_THAT(make_retry_arguments(Scheduler::pbs_pro, "#PBS -J 1-9", "12[4].s"),
              ElementsAre("-J", "4-5:2"));
  EXPECT_THAT(make_retry_arguments(Scheduler::gridengine, "#$ -t 1-9", "55.3"),
              ElementsAre("-t", "3"));
}

}  // namespace
}  // namespace jobfit
