#pragma once

#include <optional>
#include <span>
#include <string>

#include "analysis/sizing/recommendation.hpp"
#include "analysis/sizing/resource_changes.hpp"
#include "model/finding.hpp"
#include "model/measurement.hpp"
#include "render/terminal.hpp"

// Output sections shared by `run` and `why`.
namespace jobfit {

// "  Peak         13.1 GiB   note", with a hanging indent for `note`.
std::string format_metric_line(std::string_view label, std::string_view value,
                               std::string_view note);

// Describes how the peak was measured, and its uncertainty.
std::string format_peak_note(const Measurement& measurement);

// A sparkline of the required memory, ending in "✗" if `is_killed`, and the stages below it.
std::string format_timeline_line(const Stream& stream, const Measurement& measurement,
                                 bool is_killed);

// The programs that used the most memory at the peak; empty if none was recorded.
std::string format_top_programs(const Measurement& measurement);

std::string format_findings(const Stream& stream, std::span<const Finding> findings);

// The recommended memory, the other changes and their reasons, and then the block of directives.
std::string format_recommendation(const Stream& stream, const std::optional<Recommendation>& memory,
                                  const ResourceChanges& changes);

}  // namespace jobfit
