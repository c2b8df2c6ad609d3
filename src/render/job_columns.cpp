#include "render/job_columns.hpp"

#include <cmath>

#include "model/gpu_summary.hpp"
#include "model/job_fields.hpp"
#include "model/usage.hpp"

namespace jobfit {
namespace {

// Programs may read CSV by position, so a new key goes last.
constexpr auto kKeys = std::to_array<std::string_view>({
    // clang-format off
    "job_id", "name", "user", "state", "requested_bytes", "peak_bytes", "peak_source",
    "memory_efficiency", "elapsed_seconds", "cores", "nodes", "cpu_seconds", "cpu_efficiency",
    "limit_bytes", "reported_peak_bytes", "reported_kind", "coverage", "exit_code",
    "time_limit_seconds", "submit_time", "start_time", "end_time", "scheduler", "cluster", "queue",
    "account", "group", "hosts", "file", "line", "allocated_bytes", "requested_cores", "peak_bound",
    "gpus", "gpu_peak_bytes", "gpu_utilization", "unused_gpus",
    // clang-format on
});

void set_cell(Cell& cell, const std::string& text) {
  if (!text.empty()) cell.value = text;
}
void set_cell(Cell& cell, NamedEnum auto value) { cell.value = std::string(get_enum_name(value)); }
void set_cell(Cell& cell, double ratio) { cell.value = Ratio{std::round(ratio * 1e4) / 1e4}; }
void set_cell(Cell& cell, const auto& value)
  requires(!NamedEnum<std::remove_cvref_t<decltype(value)>>)
{
  cell.value = value;
}
template <class T>
void set_cell(Cell& cell, const std::optional<T>& value) {
  if (value) set_cell(cell, *value);
}

// Calls visit(key, value) in a fixed order. A computed value hides the stored field of its key.
void for_each_value(const JobRecord& record, auto&& visit) {
  const JobAttempt& job = record.job;
  const auto peak = select_peak(job);
  visit("peak_bytes", peak ? std::optional(peak->value) : std::nullopt);
  visit("peak_source", peak ? std::optional(peak->source) : std::nullopt);
  visit("peak_bound", peak ? std::optional(peak->bound) : std::nullopt);
  visit("reported_kind", job.reported_peak ? std::optional(job.reported_kind) : std::nullopt);
  visit("allocated_bytes",
        job.state == State::pending ? job.memory.allocation : job.memory.get_reserved());
  visit("cores", job.cores.get_reserved());
  visit("memory_efficiency", compute_memory_efficiency(job));
  visit("cpu_efficiency", compute_cpu_efficiency(job));
  const SelectedGpuUsage gpu_usage = select_gpu_usage(job);
  visit("gpus", job.gpus.get_reserved());
  visit("gpu_peak_bytes", gpu_usage.peak);
  visit("gpu_utilization", gpu_usage.utilization.transform(
                               [](double value) { return std::round(value * 1e3) / 1e3; }));
  visit("unused_gpus", gpu_usage.unused_count);
  visit("file", record.origin.file);
  visit("line", record.origin.line > 0 ? std::optional(record.origin.line) : std::nullopt);
  for_each_job_field([&](FieldInfo field, const auto& value) { visit(field.key, value); }, job);
}

// For each call that for_each_value makes: its index in kKeys, or kKeys.size() if it has no column.
std::vector<size_t> make_column_indexes() {
  std::vector<size_t> indexes;
  for_each_value({}, [&](std::string_view key, const auto&) {
    const size_t index = std::ranges::find(kKeys, key) - kKeys.begin();
    indexes.push_back(std::ranges::contains(indexes, index) ? kKeys.size() : index);
  });
  return indexes;
}

}  // namespace

std::span<const std::string_view> get_job_column_keys() { return kKeys; }

std::vector<Cell> make_job_cells(const JobRecord& record) {
  static const std::vector<size_t> kColumnIndexes = make_column_indexes();
  std::vector<Cell> cells(kKeys.size());
  auto next_index = kColumnIndexes.begin();
  for_each_value(record, [&](const char*, const auto& value) {
    if (const size_t index = *next_index++; index < cells.size()) set_cell(cells[index], value);
  });
  return cells;
}

}  // namespace jobfit
