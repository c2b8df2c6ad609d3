#pragma once

// Operations on the stages and memory settings of measurements.

#include <span>

#include "model/measurement.hpp"

namespace jobfit {

inline constexpr size_t kMaxStageCount = 32;
inline constexpr std::string_view kOtherStagesName = "(other commands)";

// Adds `stage`, and keeps `stages` in order of start and within kMaxStageCount: the runs of a
// command that is repeated more than three times become one stage, and so do the least significant.
void add_stage(std::vector<Stage>& stages, Stage stage);

// Adds `later`, which another observer of the same processes found, and whose times are `offset`
// behind those of `stages`. A stage that both saw stays one stage.
void continue_stages(std::vector<Stage>& stages, std::span<const Stage> later, Seconds offset);

// The `count` stages with the largest peaks or the longest durations, in order of start.
std::vector<Stage> select_significant_stages(std::span<const Stage> stages, size_t count);

// Raises the peak of `rank` in `ranks`, which are sorted by index, or inserts it.
void update_rank_peak(std::vector<RankPeak>& ranks, const RankPeak& rank);

double compute_cores_in_use(const Stage& stage);

struct RankSummary {
  int count = 0;
  RankPeak largest;
  Bytes median_peak;
};

// Absent unless `stage` has several ranks.
std::optional<RankSummary> summarize_ranks(const Stage& stage);

// Keeps one setting for each kind and program, and one mapped file, with the maximum of each size.
void add_setting(std::vector<MemorySetting>& settings, const MemorySetting& setting);

// Sets the stages and settings of `total`, whose start and timeline already cover `records`.
void merge_stages(std::span<const Measurement* const> records, Measurement& total);

// The peak of `timeline` in the points that overlap `stage`, and in the others.
struct StagePeaks {
  Bytes during;
  Bytes outside;
};
StagePeaks compute_stage_peaks(const Timeline& timeline, const Stage& stage);

}  // namespace jobfit
