#pragma once

// The table of a job's stages, shared by `run`, `why` and `watch`.

#include <span>
#include <string>
#include <vector>

#include "model/measurement.hpp"

namespace jobfit {

// The stages to list, in order of start. Those that were both small and brief are left out.
std::vector<Stage> select_listed_stages(std::span<const Stage> stages, size_t max_count);

// A header, then a sanitized row for each of `stages`, which starts with its letter.
std::vector<std::string> format_stage_rows(std::span<const Stage> stages);

// `column_count` characters that span [from, to]. Each stage has its letter where it starts, and a
// line until it ends. Where stages overlap, the largest has the first column.
std::string format_stage_marks(std::span<const Stage> stages, Seconds from, Seconds to,
                               size_t column_count);

// The marks for a timeline of `column_count` columns, the table, and the spread of the ranks. Empty
// for a single command without ranks.
std::string format_stage_section(const Measurement& measurement, size_t column_count);

}  // namespace jobfit
