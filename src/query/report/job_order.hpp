#pragma once

// The total order of a job list, and the keyset condition that continues a list after one job.

#include "query/engine.hpp"

namespace jobfit {

enum class JobColumn {
  job_id,
  name,
  user,
  state,
  verdict,
  end_time,
  elapsed_seconds,
  cores,
  cpu_efficiency,
  gpus,
  requested_bytes,
  peak_bytes,
  memory_efficiency,
};
constexpr auto get_enum_names(JobColumn) {
  return std::array{
      "job_id",           "name",  "user",           "state", "verdict",         "end_time",
      "elapsed_seconds",  "cores", "cpu_efficiency", "gpus",  "requested_bytes", "peak_bytes",
      "memory_efficiency"};
}

// The values of a job's sort keys: null, integers or text.
using JobCursor = SqlRow;

struct JobOrdering {
  JobColumn column = JobColumn::end_time;
  bool is_descending = true;

  // The SQL expressions whose values form a JobCursor, separated by commas.
  std::string make_cursor_sql() const;
  std::string make_order_by_sql() const;

  // Whether `cursor` has the length and the types of this ordering's keys.
  bool accepts_cursor(const JobCursor& cursor) const;

  // Selects the jobs after `cursor`, which accepts_cursor must accept. An empty one selects all.
  std::string make_after_condition(const JobCursor& cursor) const;
};

}  // namespace jobfit
