#include "render/stage_text.hpp"

#include <algorithm>
#include <ranges>

#include "base/format.hpp"
#include "base/text.hpp"
#include "model/stage_list.hpp"
#include "render/terminal.hpp"

namespace jobfit {
namespace {

constexpr size_t kMaxRowCount = 10;
constexpr size_t kNameWidth = 31;

char get_stage_letter(std::ptrdiff_t index) { return static_cast<char>('A' + index % 26); }

std::string format_stage_name(const Stage& stage) {
  std::string suffix = stage.max_process_count > 1 ? fmt(" ×{}", stage.max_process_count) : "";
  if (stage.run_count > 1) suffix += fmt(", {} runs", stage.run_count);
  const size_t suffix_width = std::min(get_display_width(suffix), kNameWidth - 1);
  const std::string name =
      truncate_text(sanitize_text(stage.name), kNameWidth - suffix_width) + suffix;
  return name + std::string(kNameWidth - std::min(get_display_width(name), kNameWidth), ' ');
}

std::string format_rank_lines(std::span<const Stage> stages) {
  std::string text;
  for (const Stage& stage : stages) {
    const auto ranks = summarize_ranks(stage);
    if (!ranks) continue;
    text +=
        wrap_text(fmt("{}: largest {} (rank {}), typical {}, of {}", stage.name,
                      ranks->largest.peak, ranks->largest.index, ranks->median_peak, ranks->count),
                  fmt("  {:<16}", text.empty() ? "Ranks" : ""));
  }
  return text;
}

}  // namespace

std::vector<Stage> select_listed_stages(std::span<const Stage> stages, size_t max_count) {
  if (stages.empty()) return {};
  const Bytes max_peak = std::ranges::max_element(stages, {}, &Stage::peak)->peak;
  const Seconds end = std::ranges::max_element(stages, {}, &Stage::end)->end;
  std::vector listed(std::from_range, stages);
  std::erase_if(listed, [&](const Stage& stage) {
    return stage.peak < max_peak / 50 && stage.duration < end / 50;
  });
  return select_significant_stages(listed, std::max<size_t>(max_count, 1));
}

std::vector<std::string> format_stage_rows(std::span<const Stage> stages) {
  std::vector rows{fmt("  {:<31}{:>10}{:>10}{:>7}", "COMMAND", "PEAK", "DURATION", "CORES")};
  for (const auto& [index, stage] : std::views::enumerate(stages)) {
    rows.push_back(fmt("{} {}{:>10}{:>10}{:>7.1f}", get_stage_letter(index),
                       format_stage_name(stage), stage.peak, format_approx_duration(stage.duration),
                       compute_cores_in_use(stage)));
  }
  return rows;
}

std::string format_stage_marks(std::span<const Stage> stages, Seconds from, Seconds to,
                               size_t column_count) {
  if (to <= from || column_count == 0) return "";
  const auto get_column = [&](Seconds time) {
    const double fraction = std::clamp((time - from) / (to - from), 0.0, 1.0);
    return std::min(static_cast<size_t>(fraction * static_cast<double>(column_count)),
                    column_count - 1);
  };
  std::vector<std::string> cells(column_count, " ");
  for (const Stage& stage : stages) {
    if (stage.end < from) continue;
    for (size_t column = get_column(stage.start); column <= get_column(stage.end); ++column)
      cells[column] = "─";
  }
  std::vector indexes(std::from_range, std::views::iota(std::ptrdiff_t{0}, std::ssize(stages)));
  std::ranges::stable_sort(indexes, std::greater(), [&](auto index) { return stages[index].peak; });
  for (const std::ptrdiff_t index : indexes) {
    const Stage& stage = stages[index];
    if (stage.end < from) continue;
    const auto first = cells.begin() + static_cast<std::ptrdiff_t>(get_column(stage.start));
    const auto last = cells.begin() + static_cast<std::ptrdiff_t>(get_column(stage.end)) + 1;
    if (const auto cell = std::find(first, last, "─"); cell != last)
      *cell = get_stage_letter(index);
  }
  while (!cells.empty() && cells.back() == " ") cells.pop_back();
  return join(cells, "");
}

std::string format_stage_section(const Measurement& measurement, size_t column_count) {
  const std::vector<Stage> stages = select_listed_stages(measurement.stages, kMaxRowCount);
  const bool adds_script_name =
      stages.size() == 1 && stages[0].name.contains(' ') && stages[0].name != measurement.name;
  if (stages.size() < 2 && !adds_script_name) return format_rank_lines(stages);
  std::string text = fmt("  {:<16}{}\n", "Stages",
                         format_stage_marks(stages, {}, measurement.elapsed, column_count));
  for (const std::string& row : format_stage_rows(stages)) text += fmt("  {:<16}{}\n", "", row);
  if (const auto omitted_count = std::ssize(measurement.stages) - std::ssize(stages))
    text += fmt("  {:<18}and {}\n", "", format_count(omitted_count, "minor stage"));
  return text + format_rank_lines(stages);
}

}  // namespace jobfit
