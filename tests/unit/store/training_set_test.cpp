#include <gmock/gmock.h>

#include <random>

#include "store/history/training_set_file.hpp"
#include "store/model_file.hpp"
#include "support/temporary_directory.hpp"

namespace jobfit {
namespace {

DemandEstimate make_demand(const JobAttempt& job) {
  return {.required = job.reported_peak, .completed_allocation = job.memory.request};
}

std::vector<JobAttempt> make_jobs(std::mt19937& random, unsigned name_count) {
  std::vector<JobAttempt> jobs;
  for (int index = 0; index < 9000; ++index) {
    const size_t name_index = random() % name_count;
    jobs.push_back({.id = std::to_string(index),
                    .name = fmt("{}_{}", std::string(name_index % 7 + 1, 'a'), name_index),
                    .user = random() % 8 == 0 ? "ada" : "bob",
                    .end = Timestamp(std::chrono::hours(index / 3)),
                    .memory = {.request = kGiB * 8},
                    .reported_peak = kMiB * (1 + random() % 8000)});
    if (random() % 3 == 0) jobs.back().input_size = kMiB * (1 + random() % 100);
  }
  return jobs;
}

// Saves and reloads the training set after each batch, as successive ingests do.
std::string train_in_batches(std::span<const JobAttempt> jobs, size_t batch_size) {
  const TemporaryDirectory directory;
  predict::TrainingSet training_set;
  std::string model;
  for (const auto batch : jobs | std::views::chunk(batch_size)) {
    for (const JobAttempt& job : batch) training_set.add_job(job, make_demand(job));
    model = encode_model(training_set.build_model());
    EXPECT_TRUE(write_training_set(directory.path() / "set", training_set));
    training_set = read_training_set(directory.path() / "set").value();
  }
  return model;
}

TEST(TrainingSet, ModelDoesNotDependOnOrderOrBatchSize) {
  std::mt19937 random(1);
  for (const unsigned name_count : {1, 30, 5000}) {
    std::vector<JobAttempt> jobs = make_jobs(random, name_count);
    const std::string expected = train_in_batches(jobs, jobs.size());
    EXPECT_TRUE(train_in_batches(jobs, 1000) == expected) << name_count;
    std::ranges::reverse(jobs);
    EXPECT_TRUE(train_in_batches(jobs, 1300) == expected) << name_count;
    std::ranges::shuffle(jobs, random);
    EXPECT_TRUE(train_in_batches(jobs, 700) == expected) << name_count;
  }
}

class TrainingSetByNameCount : public testing::TestWithParam<unsigned> {};
INSTANTIATE_TEST_SUITE_P(, TrainingSetByNameCount, testing::Values(1, 20, 30, 100, 5000));

TEST_P(TrainingSetByNameCount, EvictsNoExampleThatUserHistoryRetains) {
  std::mt19937 random(2);
  predict::TrainingSet training_set;
  std::vector<predict::TrainingExample> examples;
  for (auto [index, job] : std::views::enumerate(make_jobs(random, GetParam()))) {
    job.user = "ada";
    job.end = Timestamp(std::chrono::hours(index));
    training_set.add_job(job, make_demand(job));
    examples.push_back(
        predict::make_training_example(job, *predict::make_outcome(job, make_demand(job))));
  }
  predict::UserHistory expected;
  expected.merge_examples(examples);
  const predict::Model model = training_set.build_model();
  EXPECT_TRUE(std::ranges::equal(model.get_user_view("ada").examples, expected.examples(), {},
                                 &predict::TrainingExample::id, &predict::TrainingExample::id));
  EXPECT_LT(training_set.entries().at("ada").size(), examples.size() / 3);
}

}  // namespace
}  // namespace jobfit
