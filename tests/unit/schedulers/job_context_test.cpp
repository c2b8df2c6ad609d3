#include <gmock/gmock.h>

#include <map>

#include "schedulers/backend.hpp"

namespace jobfit {
namespace {

using VariableMap = std::map<std::string, std::string>;

JobContext make_slurm_context(VariableMap variables) {
  variables.insert({{"SLURM_JOB_ID", "20"},
                    {"SLURM_JOB_NUM_NODES", "1"},
                    {"SLURM_JOB_CPUS_PER_NODE", "2"},
                    {"SLURM_CONF", "/dev/null"}});
  const auto environment = [&](const char* name) {
    return variables.contains(name) ? std::optional(variables.at(name)) : std::nullopt;
  };
  return detect_current_job(environment, {}).value();
}

TEST(SlurmJob, OmitsRequestIfMemoryVariablesConflict) {
  EXPECT_EQ(make_slurm_context({{"SLURM_MEM_PER_CPU", "1024"}}).request, kGiB * 2);
  EXPECT_EQ(
      make_slurm_context({{"SLURM_MEM_PER_CPU", "1024"}, {"SLURM_MEM_PER_NODE", "500"}}).request,
      std::nullopt);
  EXPECT_EQ(
      make_slurm_context({{"SLURM_MEM_PER_CPU", "1024"}, {"SLURM_MEM_PER_NODE", "2048"}}).request,
      kGiB * 2);
}

TEST(SlurmJob, IgnoresInheritedArrayVariables) {
  const auto get_id = [](const char* array_id, VariableMap variables) {
    variables.insert({{"SLURM_ARRAY_JOB_ID", array_id}, {"SLURM_ARRAY_TASK_ID", "3"}});
    return make_slurm_context(std::move(variables)).id;
  };
  EXPECT_EQ(get_id("12", {}), "12_3");
  EXPECT_EQ(get_id("20", {{"SLURM_ARRAY_TASK_COUNT", "1"}}), "20_3");
  EXPECT_EQ(get_id("12", {{"SLURM_ARRAY_TASK_COUNT", "1"}}), "20");
  EXPECT_EQ(get_id("12", {{"SLURM_MEM_PER_CPU", "1024"}, {"SLURM_MEM_PER_NODE", "500"}}), "20");
  EXPECT_EQ(get_id("21", {}), "20");
}

TEST(SlurmJob, UsesHeterogeneousIdOnlyIfListed) {
  const auto get_id = [](const char* first, const char* second) {
    return make_slurm_context({{"SLURM_HET_SIZE", "2"},
                               {"SLURM_JOB_ID_HET_GROUP_0", first},
                               {"SLURM_JOB_ID_HET_GROUP_1", second}})
        .id;
  };
  EXPECT_EQ(get_id("20", "21"), "20+0");
  EXPECT_EQ(get_id("19", "20"), "19+1");
  EXPECT_EQ(get_id("7", "8"), "20");
}

}  // namespace
}  // namespace jobfit
