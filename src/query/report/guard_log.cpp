#include "query/report/guard_log.hpp"

#include "query/cell_reader.hpp"
#include "query/report/queries.hpp"

namespace jobfit {

Result<std::vector<GuardedJob>> list_guarded_jobs(Engine& engine, const Scope& scope,
                                                  size_t max_count) {
  const std::string sql = fmt(R"(
SELECT job_id, name, user_name, start_time, last_seen, guard_host, guard_action, guard_evidence,
  cluster
FROM stored_jobs WHERE guard_action IS NOT NULL AND {}
ORDER BY last_seen DESC, job_key DESC LIMIT {})",
                              make_scope_condition(scope), max_count);
  std::vector<GuardedJob> jobs;
  const auto on_row = [&](const SqlRow& row) {
    CellReader cells(row);
    jobs.push_back({cells.read_text(), cells.read_text(), cells.read_text(), cells.read_time(),
                    cells.read_time(), cells.read_text(), cells.read_text(), cells.read_text(),
                    cells.read_text()});
  };
  return engine.query(sql, {.on_row = on_row}).transform([&] { return std::move(jobs); });
}

}  // namespace jobfit
