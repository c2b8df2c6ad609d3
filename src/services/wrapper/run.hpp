#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/predict/predict.hpp"
#include "base/config.hpp"
#include "model/measurement_aggregation.hpp"

namespace jobfit {

struct RunRequest {
  std::vector<std::string> command;
  std::optional<std::string> name;
  std::optional<std::string> store;
  std::optional<Bytes> limit;
  std::vector<std::string> inputs;
  std::optional<double> problem_size;
  bool is_whole_script = false;
  bool is_partial = false;        // The job ran other commands before this one.
  bool keep_descriptors = false;  // The caller will write to an inherited descriptor.
  bool needs_prediction = false;
  bool aggregate_in_every_rank = false;  // Otherwise only in rank 0.
};

struct RunReport {
  Measurement measurement;
  std::optional<AggregatedMeasurement> ranks;
  std::optional<AggregatedMeasurement> job_total;  // If the job has yet other records.
  bool has_later_wrapper = false;                  // Its summary will have the job's advice.
  std::optional<predict::Prediction> prediction;
  Config config;
  std::vector<std::string> warnings;  // None of these affected the command.
};

struct RunResult {
  int wait_status = 0;  // The command's; exit code 127 if it is missing, 126 if it cannot be run.
  Result<RunReport> report;
};

// Runs and measures a command. Signals stay blocked afterwards: call `exit_with_wait_status`.
RunResult measure_command(const RunRequest& request);

}  // namespace jobfit
