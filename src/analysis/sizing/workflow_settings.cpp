#include "analysis/sizing/workflow_settings.hpp"

#include <cmath>

#include "base/format.hpp"
#include "base/text.hpp"
#include "model/workflow_steps.hpp"

namespace jobfit {
namespace {

constexpr double kMinFormulaGrowth = 1.5;

// Executors differ on whether mem_mb is in MB or MiB, so this assumes MB, which gives the larger
// number.
std::int64_t to_megabytes(Bytes size, WorkflowManager manager) {
  const Bytes unit = manager == WorkflowManager::snakemake ? kSnakemakeMegabyte : kMiB;
  return round_up(size, unit).count() / unit.count();
}

std::int64_t to_minutes(Seconds duration) { return ceil<std::chrono::minutes>(duration).count(); }

std::string format_snakemake_memory(const StepSettings& settings) {
  const auto& formula = settings.formula;
  std::vector<std::string> values;
  values.reserve(settings.retry_sequence.size());
  for (const Bytes size : settings.retry_sequence) {
    values.push_back(formula ? fmt("{:.3g}", size / settings.retry_sequence.front())
                             : std::to_string(to_megabytes(size, WorkflowManager::snakemake)));
  }
  std::string sequence = fmt("[{}][min(attempt, {}) - 1]", join(values, ", "), values.size());
  if (!formula) return sequence;
  // input.size_mb is in MiB.
  const double slope = std::ceil(formula->slope * (kMiB / kSnakemakeMegabyte) * 1000) / 1000;
  return fmt("int(({} + {} * input.size_mb) * {})",
             to_megabytes(formula->intercept, WorkflowManager::snakemake), slope, sequence);
}

std::string format_snakemake_profile(std::span<const StepSettings> steps) {
  std::string resources = "set-resources:\n";
  std::string threads;
  for (const StepSettings& settings : steps) {
    resources +=
        fmt("  \"{}\":\n    mem_mb: \"{}\"\n", settings.step, format_snakemake_memory(settings));
    if (settings.time_limit)
      resources += fmt("    runtime: \"attempt * {}\"\n", to_minutes(*settings.time_limit));
    if (settings.cores) threads += fmt("  \"{}\": {}\n", settings.step, *settings.cores);
  }
  return threads.empty() ? resources : fmt("{}set-threads:\n{}", resources, threads);
}

std::string format_nextflow_config(std::span<const StepSettings> steps) {
  std::string text = "process {\n";
  for (const StepSettings& settings : steps) {
    std::vector<std::string> sizes;
    sizes.reserve(settings.retry_sequence.size());
    for (const Bytes size : settings.retry_sequence)
      sizes.push_back(fmt("{}.MB", to_megabytes(size, WorkflowManager::nextflow)));
    text += fmt("    withName: '{}' {{\n", settings.step);
    text += fmt("        memory = {{ [{}][Math.min(task.attempt, {}) - 1] }}\n", join(sizes, ", "),
                sizes.size());
    if (settings.time_limit)
      text += fmt("        time = {{ {}.min * task.attempt }}\n", to_minutes(*settings.time_limit));
    if (settings.cores) text += fmt("        cpus = {}\n", *settings.cores);
    text += "    }\n";
  }
  return text + "}\n";
}

// Cromwell raises the memory of a retry itself, by its memory_retry_multiplier.
std::string format_wdl_sections(std::span<const StepSettings> steps) {
  std::string text;
  for (const StepSettings& settings : steps) {
    text += fmt("# task {}\nruntime {{\n  memory: \"{} MiB\"\n", settings.step,
                to_megabytes(settings.retry_sequence.front(), WorkflowManager::cromwell));
    if (settings.cores) text += fmt("  cpu: {}\n", *settings.cores);
    text += "}\n";
  }
  return text;
}

}  // namespace

std::optional<std::string_view> parse_step_name(std::string_view job_name,
                                                std::string_view pipeline) {
  if (!job_name.starts_with(pipeline) || job_name.size() < pipeline.size() + 2) return std::nullopt;
  const char separator = job_name[pipeline.size()];
  if (separator == ':') return job_name;
  if (separator != '.' && separator != '/') return std::nullopt;
  return job_name.substr(pipeline.size() + 1);
}

bool is_step_name(std::string_view name, WorkflowManager manager) {
  return !name.empty() && std::ranges::all_of(name, [&](char c) {
    return is_digit(c) || (to_lower_char(c) >= 'a' && to_lower_char(c) <= 'z') || c == '_' ||
           (c == ':' && manager == WorkflowManager::nextflow);
  });
}

std::optional<InputFormula> fit_input_formula(std::span<const SizeAtInput> points) {
  const auto& [first, last] = std::pair(points.front(), points.back());
  if (last.input_size <= first.input_size || last.size < first.size * kMinFormulaGrowth)
    return std::nullopt;
  InputFormula formula{.slope = (last.size - first.size) / (last.input_size - first.input_size)};
  for (const auto& [input_size, size] : points)
    formula.intercept = std::max(formula.intercept, size - input_size * formula.slope);
  // An empty input still needs the program's own memory.
  formula.intercept = std::max(formula.intercept, std::min(first.size, kMiB * 256));
  return formula;
}

std::string format_workflow_settings(std::span<const StepSettings> steps, WorkflowManager manager) {
  const auto is_safe = [&](const StepSettings& settings) {
    return is_step_name(settings.step, manager);
  };
  const std::vector safe_steps(std::from_range, steps | std::views::filter(is_safe));
  switch (manager) {
    case WorkflowManager::snakemake:
      return format_snakemake_profile(safe_steps);
    case WorkflowManager::nextflow:
      return format_nextflow_config(safe_steps);
    case WorkflowManager::cromwell:
      return format_wdl_sections(safe_steps);
  }
  std::unreachable();
}

std::string format_step_directive(std::string_view step, Bytes size, WorkflowManager manager) {
  const std::int64_t megabytes = to_megabytes(size, manager);
  const std::string_view name = is_step_name(step, manager) ? step : "STEP";
  switch (manager) {
    case WorkflowManager::snakemake:
      return fmt("resources: mem_mb={}  # in rule {}", megabytes, name);
    case WorkflowManager::nextflow:
      return fmt("process {{ withName: '{}' {{ memory = {}.MB }} }}  // in nextflow.config", name,
                 megabytes);
    case WorkflowManager::cromwell:
      return fmt("memory: \"{} MiB\"  # in the runtime section of task {}", megabytes, name);
  }
  std::unreachable();
}

}  // namespace jobfit
