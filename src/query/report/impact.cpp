#include "query/report/impact.hpp"

namespace jobfit {
namespace {

AdoptionTotals sum_outcomes(std::span<const AdviceOutcome> outcomes) {
  AdoptionTotals totals{.advice_count = std::ssize(outcomes)};
  for (const AdviceOutcome& outcome : outcomes) {
    totals.adopted_count += outcome.status == AdoptionStatus::adopted ? 1 : 0;
    totals.not_run_count += outcome.status == AdoptionStatus::not_run ? 1 : 0;
    totals.kill_count += outcome.kill_count;
    auto& freed = outcome.resource == AdvisedResource::memory ? totals.freed_gib_hours
                                                              : totals.freed_core_hours;
    if (outcome.freed_hours) freed = freed.value_or(0) + *outcome.freed_hours;
  }
  return totals;
}

Result<> query_cohorts(Engine& engine, const DailyTotalsCache& cache, const Scope& scope,
                       const std::set<std::string>& recipients, Impact& impact) {
  auto calendar = Calendar::create(*impact.since, *impact.until);
  if (!calendar) return propagate_error(calendar);
  impact.calendar = std::move(*calendar);
  impact.recipients.series = impact.others.series =
      std::vector<UsageTotals>(impact.calendar.size());
  const Timestamp mail_time = *impact.first_mail_time;
  std::set edges(std::from_range, impact.calendar.edges);
  edges.insert({mail_time, *impact.since, *impact.until});
  std::erase_if(edges, [&](Timestamp edge) { return edge < impact.since || edge > impact.until; });

  const auto find_cohort = [&](const Subtotal& subtotal) -> Cohort& {
    Cohort& cohort = recipients.contains(subtotal.keys[0]) ? impact.recipients : impact.others;
    cohort.users.insert(subtotal.keys[0]);
    return cohort;
  };
  const auto add_to_period = [&](const Subtotal& subtotal) {
    Cohort& cohort = find_cohort(subtotal);
    if (const auto period = impact.calendar.find_period(subtotal.start))
      cohort.series[*period].add(subtotal.usage);
    if (subtotal.start >= mail_time) cohort.after.add(subtotal.usage);
  };
  const auto add_to_baseline = [&](const Subtotal& subtotal) {
    find_cohort(subtotal).before.add(subtotal.usage);
  };
  const std::vector<std::string> columns = get_group_columns(Grouping::user);
  const Scope baseline = replace_period(scope, Period{mail_time - kBaselineLength, mail_time});
  return cache
      .for_each_subtotal(engine, replace_period(scope, Period{*impact.since, *impact.until}),
                         columns, std::vector(std::from_range, edges), add_to_period)
      .and_then(
          [&] { return cache.for_each_subtotal(engine, baseline, columns, {}, add_to_baseline); });
}

}  // namespace

Result<Impact> query_impact(Engine& engine, const DailyTotalsCache& cache, const ImpactSpec& spec) {
  const Scope& scope = spec.scope;
  Impact impact{.since = std::max(scope.since, spec.store_span.since),
                .until = spec.store_span.until};
  if (scope.until && scope.until < impact.until) impact.until = scope.until;

  auto applied = query_applied_changes(engine, scope, spec.max_kill_count);
  if (!applied) return propagate_error(applied);
  impact.applied = std::move(*applied);
  const auto mails = query_mail_history(engine, scope);
  if (!mails) return propagate_error(mails);
  impact.first_mail_time = mails->first_time;
  if (!impact.first_mail_time) return impact;

  auto outcomes = query_advice_outcomes(engine, scope);
  if (!outcomes) return propagate_error(outcomes);
  impact.outcomes = std::move(*outcomes);
  impact.adoption = sum_outcomes(impact.outcomes);
  if (!impact.since || impact.since >= impact.until) return impact;
  return query_cohorts(engine, cache, scope, mails->recipients, impact).transform([&] {
    return std::move(impact);
  });
}

}  // namespace jobfit
