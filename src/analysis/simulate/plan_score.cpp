#include "analysis/simulate/plan_score.hpp"

#include "analysis/usage/waste.hpp"

namespace jobfit::simulate {
namespace {

void add_sizing(predict::BacktestMetrics& metrics, const predict::Outcome& outcome,
                const JobPlan& plan) {
  metrics.add_outcome(outcome, {.retry_sequence = list_planned_requests(plan.sizing, false),
                                .kill_probability = plan.kill_probability});
  // add_outcome charges for the limit, but only the reservation is kept from other jobs.
  const auto [reservation, limit] = plan.sizing.request;
  if (reservation == limit) return;
  const auto compute_total_waste = [&](Bytes size, Bytes peak) {
    const Waste waste = compute_waste(size, peak, outcome.elapsed, limit < outcome.enforced);
    return waste.unused + waste.failed;
  };
  metrics.wasted_gib_hours += compute_total_waste(reservation, outcome.required) -
                              compute_total_waste(limit, outcome.enforced);
}

// The job's first attempt is lost, and it runs again with `owner_request`.
void add_guard_kill(predict::BacktestMetrics& metrics, const predict::Outcome& outcome,
                    const Attempt& attempt, const AttemptRequest& owner_request) {
  const Seconds lost_time = attempt.end_time - attempt.start_time;
  add_sizing(metrics, outcome, {{owner_request}});
  metrics.kill_count += outcome.enforced <= owner_request.limit ? 1 : 0;
  metrics.lost_hours += lost_time / std::chrono::hours(1);
  metrics.wasted_gib_hours += compute_gib_hours(attempt.sizing.request.reservation, lost_time);
}

}  // namespace

void PlanScore::add_plan(const RecordedJob& job, const JobPlan& plan, const Attempt* guard_kill) {
  ended_count += job.run_time ? 1 : 0;
  peak_count += job.has_peak ? 1 : 0;
  comparable_count += job.run_time && job.has_peak && job.owner_request ? 1 : 0;
  if (!job.replay.outcome) {
    ++unscored_count;
    return;
  }
  const predict::Outcome& outcome = *job.replay.outcome;
  if (!job.owner_request) return add_sizing(suggested, outcome, plan);

  const AttemptRequest& owner_request = *job.owner_request;
  const bool is_guard_kill_added =
      guard_kill != nullptr && guard_kill->sizing.request.reservation < owner_request.reservation;
  add_sizing(requested, outcome, {{owner_request}});
  for (predict::BacktestMetrics* metrics : {&suggested, &suggested_where_requested}) {
    if (is_guard_kill_added) {
      add_guard_kill(*metrics, outcome, *guard_kill, owner_request);
    } else {
      add_sizing(*metrics, outcome, plan);
    }
  }

  run_hours += outcome.elapsed / std::chrono::hours(1);
  lowered_count += plan.sizing.request.reservation < owner_request.reservation ? 1 : 0;
  raised_count += plan.sizing.request.reservation > owner_request.reservation ? 1 : 0;
  if (outcome.enforced > owner_request.limit) return;
  if (is_guard_kill_added || outcome.enforced > plan.sizing.request.limit) {
    const Seconds lost_time =
        is_guard_kill_added ? guard_kill->end_time - guard_kill->start_time : outcome.elapsed;
    ++added_failure_count;
    added_failure_hours += lost_time / std::chrono::hours(1);
  }
}

bool is_worse_score(const PlanScore& a, const PlanScore& b) {
  const auto get_harm = [](const PlanScore& score) {
    return std::tuple(std::max(-score.get_saved_gib_hours(), 0.0), score.added_failure_hours,
                      score.get_saved_gib_hours(), score.suggested.wasted_gib_hours);
  };
  return get_harm(a) > get_harm(b);
}

}  // namespace jobfit::simulate
