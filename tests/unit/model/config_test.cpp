#include "base/config.hpp"

#include <gmock/gmock.h>

#include "base/subprocess.hpp"
#include "model/job_attempt.hpp"

namespace jobfit {
namespace {

using testing::HasSubstr;

TEST(Config, LaterFileOverridesAndEnumsIgnoreCase) {
  Config config;
  ASSERT_TRUE(config.merge("store = '/a'\n[site]\nscheduler = 'lsf'", "site.toml"));
  ASSERT_TRUE(config.merge("\xEF\xBB\xBFsite.scheduler = 'Slurm'\r\n", "user.toml"));
  EXPECT_EQ(config.get<std::string>("store"), "/a");
  EXPECT_EQ(config.get_enum<Scheduler>("site.scheduler"), Scheduler::slurm);
  EXPECT_EQ(config.get<std::string>("lsf.unit"), std::nullopt);
}

TEST(Config, ErrorsNameFileAndLine) {
  const auto get_error = [](const char* text) { return Config().merge(text, "f").error().message; };
  EXPECT_EQ(get_error("[site]\nshceduler = 'lsf'"), "f:2: unknown setting site.shceduler");
  EXPECT_THAT(get_error("lsf.unit = 'PB'"), HasSubstr("must be one of: KB MB"));
  EXPECT_THAT(get_error("store = 4"), HasSubstr("must be a quoted string"));
  EXPECT_THAT(get_error("\n\nstore ="), HasSubstr("f:3:"));
}

TEST(Subprocess, PassesInputAndEnvironmentAndTimesOut) {
  const std::string large_input(1 << 20, 'x');
  const auto result =
      run_subprocess({{"sh", "-c", "cat; echo $A >&2; exit 3"}, large_input, {"A=b c"}}).value();
  EXPECT_EQ(std::tie(result.exit_code, result.error_output), std::tuple(3, "b c\n"));
  EXPECT_TRUE(result.output == large_input);
  EXPECT_EQ(run_subprocess({{"true"}, large_input}).value().exit_code, 0);
  EXPECT_THAT(
      run_subprocess({.arguments = {"sleep", "60"}, .timeout = Seconds(0.05)}).error().message,
      HasSubstr("timed out"));
}

}  // namespace
}  // namespace jobfit
