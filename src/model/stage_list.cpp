#include "model/stage_list.hpp"

#include <algorithm>
#include <ranges>

namespace jobfit {
namespace {

constexpr std::ptrdiff_t kMaxSeparateRunCount = 3;

void extend_stage(Stage& stage, const Stage& other) {
  stage.start = std::min(stage.start, other.start);
  stage.end = std::max(stage.end, other.end);
  stage.cpu_time += other.cpu_time;
  for (const RankPeak& rank : other.ranks) update_rank_peak(stage.ranks, rank);
}

void add_sequential_run(Stage& stage, const Stage& run) {
  extend_stage(stage, run);
  stage.duration = std::min(stage.duration + run.duration, stage.end - stage.start);
  stage.peak = std::max(stage.peak, run.peak);
  stage.run_count += run.run_count;
  stage.max_process_count = std::max(stage.max_process_count, run.max_process_count);
}

// The sum of the peaks is only an upper bound.
void add_concurrent_run(Stage& stage, const Stage& run) {
  extend_stage(stage, run);
  stage.run_count = std::max(stage.run_count, run.run_count);
  stage.duration =
      stage.run_count > 1 ? std::max(stage.duration, run.duration) : stage.end - stage.start;
  stage.peak += run.peak;
  stage.max_process_count += run.max_process_count;
}

// Returns the index of the named stage that is smallest in both peak and duration.
size_t find_least_significant(std::span<const Stage> stages) {
  const Bytes max_peak = std::max(std::ranges::max_element(stages, {}, &Stage::peak)->peak, kByte);
  const Seconds max_duration =
      std::max(std::ranges::max_element(stages, {}, &Stage::duration)->duration, Seconds(0.001));
  const auto compute_significance = [&](const Stage& stage) {
    // The peak has more weight, so that a stage that sets the request is never dropped.
    return stage.name == kOtherStagesName
               ? 4
               : stage.peak / max_peak * 2 + stage.duration / max_duration;
  };
  return std::ranges::min_element(stages, {}, compute_significance) - stages.begin();
}

// A record may have no stages if it is old, or if its command exited before the first sample.
std::vector<Stage> get_shifted_stages(const Measurement& record, Instant origin) {
  std::vector<Stage> stages = record.stages;
  if (stages.empty() && !record.is_whole_script && !record.by_agent && record.launch_count == 0) {
    stages.push_back({.name = record.name,
                      .end = record.elapsed,
                      .duration = record.elapsed,
                      .peak = record.peak.value,
                      .cpu_time = record.cpu_time});
  }
  for (Stage& stage : stages) {
    stage.start += record.start - origin;
    stage.end += record.start - origin;
    if (record.rank && stage.ranks.empty()) stage.ranks = {{record.rank->index, stage.peak}};
  }
  return stages;
}

}  // namespace

void add_stage(std::vector<Stage>& stages, Stage stage) {
  const auto has_same_name = [&](const Stage& other) { return other.name == stage.name; };
  const auto first = std::ranges::find_if(stages, has_same_name);
  if (first != stages.end() &&
      (first->run_count > 1 || stage.run_count > 1 || stage.name == kOtherStagesName ||
       std::ranges::count_if(stages, has_same_name) >= kMaxSeparateRunCount)) {
    for (const Stage& run : stages | std::views::filter(has_same_name))
      add_sequential_run(stage, run);
    std::erase_if(stages, has_same_name);
  }
  const auto position = std::ranges::upper_bound(stages, stage.start, {}, &Stage::start);
  stages.insert(position, std::move(stage));
  if (stages.size() <= kMaxStageCount) return;
  const auto evicted = stages.begin() + static_cast<std::ptrdiff_t>(find_least_significant(stages));
  Stage other = std::move(*evicted);
  stages.erase(evicted);
  other.name = kOtherStagesName;
  other.ranks.clear();
  add_stage(stages, std::move(other));
}

void continue_stages(std::vector<Stage>& stages, std::span<const Stage> later, Seconds offset) {
  std::vector<Stage> new_stages;
  for (Stage stage : later) {
    stage.start += offset;
    stage.end += offset;
    const auto same = std::ranges::find_if(stages, [&](const Stage& earlier) {
      return earlier.name == stage.name && stage.start < earlier.end;
    });
    if (same == stages.end()) {
      new_stages.push_back(std::move(stage));
      continue;
    }
    same->duration += std::max(stage.end - same->end, Seconds());
    same->peak = std::max(same->peak, stage.peak);
    stage.cpu_time = std::max(stage.cpu_time - same->cpu_time, Seconds());
    extend_stage(*same, stage);
  }
  for (Stage& stage : new_stages) add_stage(stages, std::move(stage));
}

std::vector<Stage> select_significant_stages(std::span<const Stage> stages, size_t count) {
  std::vector selected(std::from_range, stages);
  while (selected.size() > count) {
    selected.erase(selected.begin() +
                   static_cast<std::ptrdiff_t>(find_least_significant(selected)));
  }
  return selected;
}

void update_rank_peak(std::vector<RankPeak>& ranks, const RankPeak& rank) {
  const auto found = std::ranges::lower_bound(ranks, rank.index, {}, &RankPeak::index);
  if (found != ranks.end() && found->index == rank.index) {
    found->peak = std::max(found->peak, rank.peak);
  } else {
    ranks.insert(found, rank);
  }
}

double compute_cores_in_use(const Stage& stage) {
  // The kernel counts CPU time in ticks of 10 ms.
  return stage.cpu_time / std::max(stage.duration, Seconds(0.02));
}

std::optional<RankSummary> summarize_ranks(const Stage& stage) {
  if (stage.ranks.size() < 2) return std::nullopt;
  std::vector<RankPeak> ranks = stage.ranks;
  const auto median = ranks.begin() + (std::ssize(ranks) - 1) / 2;
  std::ranges::nth_element(ranks, median, {}, &RankPeak::peak);
  return RankSummary{static_cast<int>(ranks.size()),
                     std::ranges::max(stage.ranks, {}, &RankPeak::peak), median->peak};
}

void add_setting(std::vector<MemorySetting>& settings, const MemorySetting& setting) {
  const auto found = std::ranges::find_if(settings, [&](const MemorySetting& other) {
    return other.kind == setting.kind &&
           (other.program == setting.program || setting.kind == SettingKind::mapped_file);
  });
  if (found == settings.end()) {
    settings.push_back(setting);
    return;
  }
  if (setting.size > found->size) {
    found->program = setting.program;
    found->size = setting.size;
    found->thread_count = setting.thread_count;
  }
  // The smallest fraction of the limit needs the largest request.
  found->fraction = setting.kind == SettingKind::default_heap
                        ? std::min(found->fraction, setting.fraction)
                        : std::max(found->fraction, setting.fraction);
  found->peak = std::max(found->peak, setting.peak);
}

void merge_stages(std::span<const Measurement* const> records, Measurement& total) {
  std::vector<Stage> parts;
  for (const Measurement* record : records) {
    parts.append_range(get_shifted_stages(*record, total.start));
    for (const MemorySetting& setting : record->settings) add_setting(total.settings, setting);
  }
  std::ranges::sort(parts, {}, [](const Stage& part) { return std::tie(part.name, part.start); });
  for (auto part = parts.begin(); part != parts.end();) {
    Stage stage = std::move(*part++);
    Bytes max_part_peak = stage.peak;
    // Sequential runs in one record abut, and shifting them may make them overlap slightly.
    for (; part != parts.end() && part->name == stage.name &&
           part->start < stage.end - Seconds(0.001);
         ++part) {
      add_concurrent_run(stage, *part);
      max_part_peak = std::max(max_part_peak, part->peak);
    }
    stage.peak = std::min(
        stage.peak, std::max(max_part_peak, compute_stage_peaks(total.timeline, stage).during));
    add_stage(total.stages, std::move(stage));
  }
}

StagePeaks compute_stage_peaks(const Timeline& timeline, const Stage& stage) {
  StagePeaks peaks;
  Seconds previous_time{};
  for (const TimelinePoint& point : timeline.points()) {
    const bool overlaps = point.time >= stage.start && previous_time < stage.end;
    Bytes& peak = overlaps ? peaks.during : peaks.outside;
    peak = std::max(peak, point.usage.required());
    previous_time = point.time;
  }
  return peaks;
}

}  // namespace jobfit
