#pragma once

#include "analysis/estimate/estimate.hpp"
#include "base/config.hpp"
#include "services/estimate/decompressed_size.hpp"

namespace jobfit {

// If several of `grid`, `inputs` and `problem_size` are given, their estimates are summed.
struct EstimateQuery {
  std::optional<std::string> grid;
  double variable_count = 1;
  std::string type = "double";

  std::vector<std::string> inputs;   // Files or directories.
  std::optional<double> copy_count;  // Defaults to 1, unless a file's size in memory is unknown.

  std::optional<double> problem_size;
  std::vector<std::string> trials;  // "SIZE=PEAK". If empty, the runs of `run --size` are used.
  std::optional<std::string> name;  // Selects those runs; defaults to the latest name.
  std::optional<std::string> store;

  int rank_count = 1;
};

struct EstimateResult {
  Estimate estimate;
  std::vector<std::pair<Path, DecompressedSize>> files;
  std::string trial_name;
  std::vector<Trial> trials;
};

Result<EstimateResult> estimate_memory(const EstimateQuery& query, const Config& config);

}  // namespace jobfit
