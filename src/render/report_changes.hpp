#pragma once

// Who should change what, on a terminal.

#include "render/report_output.hpp"

namespace jobfit {

// A Saving has 0 for an unknown size.
inline std::optional<Bytes> get_known_size(Bytes size) {
  return size > Bytes() ? std::optional(size) : std::nullopt;
}

// The first section of a report: each user's total, and their largest changes with the directives.
void print_top_savings(const ReportView& view);

// The table of `report --changes`.
void print_savings_screen(const ReportView& view);

}  // namespace jobfit
