#pragma once

// Resource settings for the steps of a pipeline, in the language of its workflow manager.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/job_record.hpp"

namespace jobfit {

// A memory size as a linear function of a task's input size.
struct InputFormula {
  Bytes intercept;
  double slope = 0;
};

struct StepSettings {
  std::string step;                   // A rule or a process.
  std::vector<Bytes> retry_sequence;  // Not empty.
  // Replaces the first size of retry_sequence. The later sizes keep their ratios to the first.
  std::optional<InputFormula> formula;
  std::optional<int> cores;
  std::optional<Seconds> time_limit;  // Of the first attempt.
};

struct SizeAtInput {
  Bytes input_size;
  Bytes size;
};

// The line through the first and last of `points`, raised until none is above it. `points` must
// have ascending input sizes. Absent if the size grows too little to need a formula.
std::optional<InputFormula> fit_input_formula(std::span<const SizeAtInput> points);

// Returns "align" for "rnaseq.align" or "rnaseq/align", and the whole name for Nextflow's
// "RNASEQ:ALIGN". Absent if the job does not belong to `pipeline`.
std::optional<std::string_view> parse_step_name(std::string_view job_name,
                                                std::string_view pipeline);

// Accepts only identifiers, so that a job name cannot inject code into the settings.
bool is_step_name(std::string_view name, WorkflowManager manager);

// A Snakemake profile, a Nextflow configuration, or the runtime sections of WDL tasks.
std::string format_workflow_settings(std::span<const StepSettings> steps, WorkflowManager manager);

// One line that gives `size` to `step`, with a comment that says where it belongs.
std::string format_step_directive(std::string_view step, Bytes size, WorkflowManager manager);

}  // namespace jobfit
