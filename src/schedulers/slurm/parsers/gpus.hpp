#pragma once

// GPUs in Slurm's lists of trackable resources (TRES).

#include <vector>

#include "model/job_record.hpp"

namespace jobfit::slurm {

// Counts the GPUs of one TRES list, which may have "gres/gpu=4", "gres/gpu:a100=4" or both.
class GpuCounter {
 public:
  // `name` is that of any generic resource: "gpu", "gpu:a100" or "gpumem".
  void add_resource(std::string_view name, std::int64_t count);
  void add_list(std::string_view list);

  std::optional<int> get_count() const;
  // Empty unless all the GPUs have one type.
  std::string_view get_type() const;

 private:
  int untyped_count_ = 0;
  int typed_count_ = 0;
  int type_count_ = 0;
  std::string_view type_;
};

void set_gpu_resources(JobRecord& record, const GpuCounter& requested, const GpuCounter& allocated);
void set_gpu_resources(JobRecord& record, std::string_view requested, std::string_view allocated);

// The types in a node's Gres, such as "gpu:a100:4(S:0-1),gpu:1g.10gb:7".
std::vector<std::string> parse_gpu_types(std::string_view gres);

// A step's gres/gpumem and gres/gpuutil. Both are high-water marks, summed over its GPUs.
struct StepGpuUsage {
  Bytes memory;
  std::optional<int> percent;
  bool is_largest_task = false;  // Otherwise it is the sum over the step's tasks.
};

// Computes a job's GPU usage from its steps. `finish` resets the state for the next job.
class GpuStepAggregator {
 public:
  // `start` and `end` are absent for a step that may overlap any other.
  void add_step(const std::optional<StepGpuUsage>& usage, int task_count,
                std::optional<Timestamp> start, std::optional<Timestamp> end);
  void finish(JobRecord& record);

 private:
  struct Load {
    double memory = 0;
    double max_memory = 0;  // Assumes that every task is as large as the largest.
    double max_percent = 0;

    void add(const Load& other, double sign = 1);
    void update_maximums(const Load& other);
  };
  struct Event {
    Timestamp time;
    bool is_start;
    Load load;
  };

  Load compute_max_overlap();

  std::vector<Event> events_;
  Load untimed_total_;
  double max_step_memory_ = 0;
  bool has_usage_ = false;
  bool has_unknown_memory_ = false;
  bool has_unknown_percent_ = false;
};

}  // namespace jobfit::slurm
