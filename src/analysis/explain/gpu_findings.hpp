#pragma once

#include "analysis/sizing/node_sizes.hpp"
#include "analysis/verdict/classification.hpp"
#include "base/config.hpp"

namespace jobfit {

// Reports idle_gpus, gpu_input_bound and gpu_preallocated.
std::vector<Finding> collect_gpu_findings(const TerminationContext& context);

struct GpuType {
  std::string name;  // The scheduler's.
  Bytes memory;
};

// The types of gpu.types, and those of `nodes` whose names show their memory.
std::vector<GpuType> list_gpu_types(const NodeSizes& nodes, const Config& config);

// Reports smaller_gpu_fits. `load_types` is called only for a job whose GPU memory is known.
std::optional<Finding> check_smaller_gpu(const TerminationContext& context,
                                         std::function_ref<std::vector<GpuType>()> load_types);

// "80%", "under 1%".
std::string format_gpu_utilization(double utilization);

}  // namespace jobfit
