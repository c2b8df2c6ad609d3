#include "analysis/explain/gpu_findings.hpp"

#include <cmath>

#include "analysis/usage/gpu_idleness.hpp"
#include "base/string_scanning.hpp"
#include "model/gpu_summary.hpp"
#include "model/gpu_type.hpp"
#include "model/usage.hpp"

namespace jobfit {
namespace {

using Devices = std::span<const GpuDeviceUsage>;

constexpr double kMemoryHeadroom = 1.25;

Devices get_devices(const TerminationContext& context) {
  const Measurement* measurement = context.measurement;
  return measurement != nullptr && measurement->gpu ? measurement->gpu->devices : Devices();
}

int count_gpus(const TerminationContext& context) {
  return std::max(context.job().gpus.get_reserved().value_or(0),
                  static_cast<int>(get_devices(context).size()));
}

std::string format_gpus(int count) { return count == 1 ? "GPU" : fmt("{} GPUs", count); }

Finding make_unused_finding(const TerminationContext& context, const SelectedGpuUsage& usage) {
  const int gpu_count = count_gpus(context);
  const int used_count = gpu_count - *usage.unused_count;
  const std::string evidence =
      fmt("{} saw no work on {} in {}.",
          context.job().measured_gpu_usage.unused_count ? "jobfit" : context.get_source_name(),
          *usage.unused_count == 1 ? "it" : "them", format_approx_duration(*context.job().elapsed));
  if (used_count > 0) {
    return {
        "idle_gpus", fmt("It used only {} of its {} GPUs.", used_count, gpu_count), evidence,
        fmt("Ask for {}, or make the program use all of them.", format_count(used_count, "GPU"))};
  }
  if (usage.peak > Bytes()) {
    return {"idle_gpus",
            fmt("It held {} on its {}, but ran almost no work there.", *usage.peak,
                format_gpus(gpu_count)),
            evidence, "Check that the program computes on the GPU, and not on the CPU."};
  }
  return {"idle_gpus", fmt("It never used its {}.", format_gpus(gpu_count)), evidence,
          "Check that the program is built and set to use a GPU, or ask for none."};
}

std::optional<Finding> check_idle_gpus(const TerminationContext& context) {
  const JobAttempt& job = context.job();
  const auto idleness = classify_gpu_idleness(job);
  if (!idleness) return std::nullopt;
  const SelectedGpuUsage usage = select_gpu_usage(job);
  const int gpu_count = count_gpus(context);
  if (idleness == GpuIdleness::unused) return make_unused_finding(context, usage);
  if (idleness == GpuIdleness::ambiguous_zero) {
    return Finding{
        "idle_gpus",
        fmt("Unless it ran on MIG slices, it never used its {}.", format_gpus(gpu_count)),
        "Slurm recorded no GPU memory or utilisation, as it also does for a slice.",
        "Measure it with `jobfit run`."};
  }
  const std::string evidence =
      usage.is_utilization_upper_bound
          ? fmt("That is {}'s highest sample.", context.get_source_name())
          : fmt("That is the mean over {}.", format_approx_duration(*job.elapsed));
  const int required_count =
      std::max(static_cast<int>(std::ceil(*usage.utilization * gpu_count - 0.005)), 1);
  return Finding{
      "idle_gpus",
      fmt("Its {} {} {}{} busy.", format_gpus(gpu_count), gpu_count == 1 ? "was" : "were",
          usage.is_utilization_upper_bound ? "at most " : "only ",
          format_gpu_utilization(*usage.utilization)),
      evidence,
      gpu_count > required_count
          ? fmt("Try {}, if its data fits there.", format_count(required_count, "GPU"))
          : "Move the steps that need no GPU to a job without one, or give the GPU more work."};
}

// A GPU that waits runs kernels throughout, with gaps between them. A record without samples
// cannot show that, so there the job's cores must have been saturated.
std::optional<Finding> check_input_bound(const TerminationContext& context) {
  const JobAttempt& job = context.job();
  const SelectedGpuUsage usage = select_gpu_usage(job);
  if (!usage.utilization || usage.is_utilization_upper_bound || !has_representative_gpu_usage(job))
    return std::nullopt;
  const auto cpu_efficiency = compute_cpu_efficiency(job);
  const bool is_cpu_bound = cpu_efficiency >= 0.85;
  GpuDeviceUsage sum;
  for (const GpuDeviceUsage& device : get_devices(context)) {
    if (is_device_idle(device)) continue;
    if (device.is_shared) return std::nullopt;  // It may have waited for the other processes.
    sum.sampled_time += device.sampled_time;
    sum.busy_time += device.busy_time;
    sum.active_time += device.active_time;
  }
  const bool is_measured = job.measured_gpu_usage.utilization.has_value();
  if (is_measured ? sum.active_time < std::max(sum.sampled_time * 0.6, Seconds(2))
                  : !is_cpu_bound || usage.unused_count > 0) {
    return std::nullopt;
  }
  const double utilization = is_measured ? sum.busy_time / sum.active_time : *usage.utilization;
  if (utilization < 0.01 || utilization >= 0.4) return std::nullopt;
  return Finding{"gpu_input_bound",
                 fmt("Its GPU probably waited for input: it was {} busy while in use.",
                     format_gpu_utilization(utilization)),
                 is_cpu_bound ? fmt("Its cores were {:.0f}% busy.", *cpu_efficiency * 100)
                              : "Kernels ran throughout, with gaps between them.",
                 is_cpu_bound
                     ? "Ask for more cores, and load the data with more workers."
                     : "Load the data with more workers, in larger batches, or from a local disk."};
}

std::optional<Finding> check_preallocation(const TerminationContext& context) {
  const Devices devices = get_devices(context);
  const auto device = std::ranges::find_if(devices, [](const GpuDeviceUsage& candidate) {
    return candidate.is_preallocated && candidate.peak && candidate.memory > Bytes();
  });
  if (device == devices.end()) return std::nullopt;
  return Finding{"gpu_preallocated", "Its GPU peak may be a preallocated pool, and not its need.",
                 fmt("It took most of the {} of GPU {} at once.", *device->memory, device->index),
                 "To measure the need, set XLA_PYTHON_CLIENT_PREALLOCATE=false for JAX, or "
                 "TF_FORCE_GPU_ALLOW_GROWTH=true for TensorFlow."};
}

// What the job needs of each GPU, and what it had.
struct GpuFootprint {
  Bytes peak;
  std::optional<Bytes> memory;
  std::optional<double> utilization;  // Of the busiest GPU, or an upper bound on that.
};

std::optional<GpuFootprint> find_footprint(const TerminationContext& context) {
  const JobAttempt& job = context.job();
  const Evidence& evidence = context.record.evidence;
  const Devices devices = get_devices(context);
  if (std::ranges::any_of(devices, &GpuDeviceUsage::is_preallocated)) return std::nullopt;
  if (!job.measured_gpu_usage.unused_count || devices.empty()) {
    if (evidence.max_peak_per_gpu <= Bytes()) return std::nullopt;
    return GpuFootprint{
        std::max(*evidence.max_peak_per_gpu,
                 job.measured_gpu_usage.peak.value_or(Bytes()) / std::max(count_gpus(context), 1)),
        evidence.gpu_memory, job.reported_gpu_usage.utilization};
  }
  GpuFootprint footprint{.utilization = 0};
  for (const GpuDeviceUsage& device : devices) {
    if (!device.peak) return std::nullopt;
    footprint.peak = std::max(footprint.peak, *device.peak);
    update_maximum(footprint.memory, device.memory);
    footprint.utilization =
        std::max(*footprint.utilization, compute_device_utilization(device).value_or(1));
  }
  return footprint;
}

}  // namespace

std::string format_gpu_utilization(double utilization) {
  return utilization > 0 && utilization < 0.005 ? "under 1%" : fmt("{:.0f}%", utilization * 100);
}

std::vector<Finding> collect_gpu_findings(const TerminationContext& context) {
  std::vector<Finding> findings;
  if (count_gpus(context) == 0) return findings;
  for (const auto check : {check_idle_gpus, check_input_bound, check_preallocation})
    findings.append_range(check(context));
  return findings;
}

std::vector<GpuType> list_gpu_types(const NodeSizes& nodes, const Config& config) {
  std::vector<GpuType> types;
  const auto add_type = [&](std::string_view name, std::optional<Bytes> memory) {
    if (memory > Bytes() && !std::ranges::contains(types, name, &GpuType::name))
      types.push_back({std::string(name), *memory});
  };
  for (const std::string& entry : config.get_list("gpu.types")) {
    add_type(trim(get_text_before(entry, "=")),
             parse_bytes(trim(get_text_after(entry, "="))).value_or(Bytes()));
  }
  for (const NodeType& node : nodes.types()) {
    for (const std::string& name : node.gpu_types) add_type(name, infer_gpu_memory(name));
  }
  return types;
}

std::optional<Finding> check_smaller_gpu(const TerminationContext& context,
                                         std::function_ref<std::vector<GpuType>()> load_types) {
  const JobAttempt& job = context.job();
  if (job.state != State::completed || !has_representative_gpu_usage(job) ||
      context.record.evidence.program_error == ProgramError::gpu_memory)
    return std::nullopt;
  auto footprint = find_footprint(context);
  if (!footprint || select_gpu_usage(job).unused_count >= count_gpus(context)) return std::nullopt;
  const std::vector<GpuType> types = load_types();
  const std::string& current_name = context.record.evidence.gpu_type;
  if (const auto current = std::ranges::find(types, current_name, &GpuType::name);
      !footprint->memory)
    footprint->memory = current != types.end() ? current->memory : infer_gpu_memory(current_name);
  if (!footprint->memory) return std::nullopt;

  const GpuType* smallest = nullptr;
  for (const GpuType& type : types) {
    // A slice has only its share of the processors, and one process cannot use several slices.
    const auto slice_count = parse_mig_slice_count(type.name);
    const bool has_enough_compute =
        !slice_count || (count_gpus(context) == 1 &&
                         footprint->utilization.value_or(1) * kMigSlicesPerGpu <= *slice_count);
    if (has_enough_compute && type.memory >= footprint->peak * kMemoryHeadroom &&
        type.memory < *footprint->memory * 0.8 &&
        (smallest == nullptr || type.memory < smallest->memory)) {
      smallest = &type;
    }
  }
  if (smallest == nullptr) return std::nullopt;
  return Finding{"smaller_gpu_fits",
                 fmt("It fits this site's {} {}, which has {}.", smallest->name,
                     parse_mig_slice_count(smallest->name) ? "slice" : "GPU", smallest->memory),
                 fmt("It used at most {} of a GPU's {}.", footprint->peak, *footprint->memory),
                 "Try that type, with a longer time limit: it may be slower."};
}

}  // namespace jobfit
