#include "services/jobs/related_runs.hpp"

#include "analysis/verdict/miscount.hpp"
#include "store/history/related_run_scan.hpp"
#include "store/layout.hpp"

namespace jobfit {

bool needs_related_runs(const LoadedAttempt& attempt) {
  if (attempt.job.state == State::completed || attempt.evidence.completed_rerun_count) return false;
  const TerminationContext context = make_termination_context(attempt);
  return depends_on_related_runs(context, classify_termination(context));
}

void add_related_runs(std::span<LoadedAttempt* const> kills, RelatedRunIndex& index,
                      const Path& store) {
  if (kills.empty()) return;
  RelatedRunScan scan;
  for (const LoadedAttempt* kill : kills) scan.add_killed_job(kill->job);
  StoredTable<JobRow> jobs(StoreLayout{store}.get_visible_directory());
  std::ignore = scan.read_runs(jobs, index);  // Files can be explained without a readable store.
  for (LoadedAttempt* kill : kills) index.annotate_record(*kill);
}

}  // namespace jobfit
