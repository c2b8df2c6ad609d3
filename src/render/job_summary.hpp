#pragma once

#include "analysis/usage/job_groups.hpp"
#include "render/table.hpp"
#include "services/request_advisor.hpp"

namespace jobfit {

// For the groups with the most jobs, prints a histogram of peaks and one directive for the group.
void print_histograms(const JobGrouper& grouper, RequestAdvisor& advisor);

// Prints one row for each of the `max_count` groups with the most jobs.
void print_group_summary(const JobGrouper& grouper, RequestAdvisor& advisor, Format format,
                         size_t max_count);

}  // namespace jobfit
