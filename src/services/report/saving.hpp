#pragma once

// Decides the change for one kind of job.

#include "query/report/savings.hpp"
#include "services/request_advisor.hpp"

namespace jobfit {

// A smaller change is not worth an edit to a script.
inline constexpr double kMaxRequestFraction = 0.9;

// Weighted by run time. 0 if it is unknown.
Bytes compute_mean_request(const SavingCandidate& candidate);

// 0 unless `request` is below kMaxRequestFraction of the mean request.
double compute_freed_gib_hours(const SavingCandidate& candidate, Bytes request);

// An upper bound on the freed_gib_hours of make_saving, which needs no history.
double compute_max_freed_gib_hours(const SavingCandidate& candidate);

// False if `history` shows that make_saving would give no memory change.
bool may_change_memory(const SavingCandidate& candidate, const KindHistory& history);

// `histories` must have the kind of `candidate`, and `latest` is its latest run. Absent if the kind
// needs no change.
std::optional<Saving> make_saving(const SavingCandidate& candidate, const KindHistories& histories,
                                  const JobRecord& latest, RequestAdvisor& advisor);

}  // namespace jobfit
