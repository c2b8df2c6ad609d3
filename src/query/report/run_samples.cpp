#include "query/report/run_samples.hpp"

#include "query/cell_reader.hpp"
#include "query/report/queries.hpp"

namespace jobfit {
namespace {

constexpr int kMaxSampleCount = 16;

constexpr std::string_view kSamplesSql = R"(
SELECT user_name, name_pattern, account, group_name, latest_key, largest_key, last_time, kill_count
FROM (
  SELECT *, row_number() OVER (PARTITION BY {0} ORDER BY max_demand DESC, latest_key) AS size_rank,
    row_number() OVER (PARTITION BY {0} ORDER BY last_time DESC, latest_key DESC) AS time_rank,
    CAST(sum(sample_kill_count) OVER (PARTITION BY {0}) AS BIGINT) AS kill_count
  FROM (
    SELECT {0}, max_by(job_key, last_seen) AS latest_key, max_by(job_key, demand) AS largest_key,
      max(last_seen) AS last_time, max(demand) AS max_demand,
      count(killed_for_memory) AS sample_kill_count
    FROM (SELECT *, greatest(coalesce(demand_bytes, need_bytes, 0), coalesce(killed_at_bytes, 0),
                             coalesce(enforced_demand_bytes, 0)) AS demand
          FROM {1} WHERE {2}) AS runs
    GROUP BY {0}, name, reserved_cores, nodes, requested_bytes) AS samples) AS ranked
WHERE size_rank <= {3} OR time_rank = 1)";

}  // namespace

Result<std::vector<RunSample>> query_run_samples(Engine& engine, const Scope& scope) {
  std::vector<RunSample> samples;
  const auto on_row = [&](const SqlRow& row) {
    CellReader cells(row);
    samples.push_back({.user = cells.read_text(),
                       .name_pattern = cells.read_integer(),
                       .account = cells.read_text(),
                       .group = cells.read_text(),
                       .latest_key = cells.read_integer(),
                       .largest_key = cells.read_integer(),
                       .last_time = cells.read_time(),
                       .kill_count = cells.read_integer()});
  };
  const std::string sql =
      fmt(kSamplesSql, "user_name, name_pattern, account, group_name, killed_for_memory",
          get_timed_jobs_sql(engine, scope), make_scope_condition(scope), kMaxSampleCount);
  return engine.query(sql, {.on_row = on_row}).transform([&] { return std::move(samples); });
}

}  // namespace jobfit
