#pragma once

#include <span>
#include <string>

#include "analysis/explain/explanation.hpp"
#include "model/measurement_aggregation.hpp"
#include "query/report/job_list.hpp"
#include "render/table.hpp"

namespace jobfit {

// The content of a job's page.
struct JobDetails {
  const LoadedAttempt& attempt;
  const Explanation& explanation;
  std::string victim_name;  // The process that the kernel killed, if its log was read.
  std::span<const ListedJob> other_runs;
  std::vector<std::string> request_changes;  // A sentence for each that jobfit applied.
};

// The JSON matches the types in web/src/types.ts.
std::string serialize_job_details(const JobDetails& details);
std::string serialize_jobs(std::span<const ListedJob> jobs);

// An array with an object for each of `rows`, whose cells are in the order of `keys`.
std::string serialize_cell_rows(std::span<const std::string_view> keys,
                                std::span<const std::vector<Cell>> rows);

// A self-contained page that embeds `data`. If `data` is "null", the page queries its server.
std::string render_page(std::string_view data);

// `serialized_details` are results of serialize_job_details.
std::string render_job_details_page(std::span<const std::string> serialized_details);

}  // namespace jobfit
