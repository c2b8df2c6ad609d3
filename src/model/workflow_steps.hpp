#pragma once

// How workflow managers name their jobs.

#include "model/job_record.hpp"

namespace jobfit {

inline constexpr Bytes kSnakemakeMegabyte{1'000'000};  // The unit of mem_mb.

// Snakemake's Slurm executor names all the jobs of a run by one UUID, after an optional prefix.
bool ends_with_uuid(std::string_view name);

// If `record` is such a job, and its `comment` is that executor's, renames it after its rule.
void apply_rule_comment(JobRecord& record, std::string_view comment);

}  // namespace jobfit
