#pragma once

// The effect of mailed advice and of applied changes. docs/mail.md defines each figure.

#include "query/report/adoption.hpp"
#include "query/report/applied_changes.hpp"
#include "query/report/breakdown.hpp"

namespace jobfit {

// The baseline is this long, and ends with the first mail.
inline constexpr std::chrono::days kBaselineLength(30);

struct ImpactSpec {
  Scope scope;
  Scope store_span;  // Only `since` and `until` are used.
  size_t max_kill_count = SIZE_MAX;
};

// The usage of the recipients of mails, or of the other users.
struct Cohort {
  std::set<std::string> users;  // Those with jobs in `before` or in the period.
  UsageTotals before;           // In the baseline.
  UsageTotals after;            // In the period, from the first mail on.
  std::vector<UsageTotals> series;
};

// Sums of AdviceOutcome.
struct AdoptionTotals {
  std::int64_t advice_count = 0;
  std::int64_t adopted_count = 0;
  std::int64_t not_run_count = 0;
  std::int64_t kill_count = 0;
  std::optional<double> freed_gib_hours;
  std::optional<double> freed_core_hours;
};

struct Impact {
  std::optional<Timestamp> since;
  std::optional<Timestamp> until;
  std::optional<Timestamp> first_mail_time;  // If absent, only `applied` is set below.
  std::vector<AdviceOutcome> outcomes;
  AdoptionTotals adoption;
  Calendar calendar;
  Cohort recipients;
  Cohort others;
  AppliedChanges applied;
};

Result<Impact> query_impact(Engine& engine, const DailyTotalsCache& cache, const ImpactSpec& spec);

}  // namespace jobfit
