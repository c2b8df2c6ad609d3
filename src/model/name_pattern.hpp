#pragma once

// Groups the runs of one job by name, for the predictor, `jobs --summary` and `report`.

#include <cstdint>
#include <string>

namespace jobfit {

// Stored in models and Parquet files. hooks/slurm/job_submit.lua has the same hash function.
using FeatureHash = std::uint32_t;
FeatureHash hash_feature(std::string_view text);

// The hash of `name` without its letter case, its numbers, and the path and sample that a workflow
// adds: "RNASEQ:ALIGN_2 (liver)" and "align_17" have the same pattern.
FeatureHash hash_name_pattern(std::string_view name);

// The common prefix and suffix of two names around "*", without splitting a number.
std::string format_name_pattern(std::string_view first, std::string_view last);

}  // namespace jobfit
