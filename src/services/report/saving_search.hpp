#pragma once

// Finds the changes that are worth most, without sizing every kind of job.

#include "query/report/savings.hpp"
#include "services/request_advisor.hpp"

namespace jobfit {

// All memory changes of the `max_count` users who could free the most, by user and then largest
// first. Then up to `max_count` changes for jobs whose memory needs none, by the core-hours that
// they leave idle or lose to timeouts. `all_histories` is null or has every kind.
Result<std::vector<Saving>> find_savings_by_user(Engine& engine, const Scope& scope,
                                                 RequestAdvisor& advisor, size_t max_count,
                                                 const KindHistories* all_histories = nullptr);

}  // namespace jobfit
