#pragma once

// Slurm records usage per step, and the request per job.

#include <optional>
#include <vector>

#include "model/job_record.hpp"
#include "schedulers/slurm/parsers/gpus.hpp"

namespace jobfit::slurm {

struct Step {
  enum class Kind {
    script,    // The batch script or an interactive shell: one task.
    external,  // `extern`, which spans all nodes and contains only SSH sessions.
    numbered,  // Started by srun.
  };
  Kind kind{};
  std::optional<State> state;
  bool cancelled_by_root = false;
  std::optional<int> tasks;
  std::optional<int> nodes;
  std::optional<int> cores;
  std::optional<Timestamp> start;  // Only a numbered step needs its times.
  std::optional<Timestamp> end;
  std::optional<Bytes> max_task_peak;
  std::optional<Bytes> total_peak;
  std::optional<Bytes> address_space;
  std::optional<StepGpuUsage> gpu;
};

// Computes a job's peak from its steps: the largest step peak, or the largest sum of concurrent
// numbered steps. `finish` resets the state for the next job.
class StepAggregator {
 public:
  // Call it after the job's cores and nodes are set.
  void add(JobRecord& record, const Step& step);
  void finish(JobRecord& record);

 private:
  struct SizeRange {
    Bytes observed;
    Bytes upper_bound;  // Assumes that every task is as large as the largest.
  };
  struct Event {
    Timestamp time;
    bool is_start;
    SizeRange size;
  };

  SizeRange compute_max_overlap();

  std::vector<Event> events_;
  Bytes untimed_total_;   // The sum of `upper_bound` over numbered steps without times.
  Bytes max_step_bound_;  // The largest `upper_bound` of any step.
  Bytes peak_bound_;      // The upper bound that the job's reported peak accounts for.
  Bytes max_per_node_;
  GpuStepAggregator gpus_;
};

}  // namespace jobfit::slurm
