#pragma once

// The fields of a job in `jobs --json`, `jobs --csv` and the dashboard. docs/jobs.md defines them.

#include "model/job_record.hpp"
#include "render/table.hpp"

namespace jobfit {

std::span<const std::string_view> get_job_column_keys();

// One cell for each key of get_job_column_keys.
std::vector<Cell> make_job_cells(const JobRecord& record);

}  // namespace jobfit
