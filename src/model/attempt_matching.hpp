#pragma once

// Decides which records and measurements describe the same attempt of a job.

#include <span>
#include <vector>

#include "model/measurement_aggregation.hpp"

namespace jobfit {

// Whether two values are equal, or either is unknown.
template <class T>
bool are_compatible(const T& a, const T& b) {
  return a == T() || b == T() || a == b;
}

// sacct's fixed-width output truncates a long name, and ends it with "+".
bool is_truncation_of(std::string_view truncated, std::string_view full);

bool has_ended(const JobAttempt& job);

// The end time of `job`, or else its latest known time.
std::optional<Timestamp> get_last_seen(const JobAttempt& job);

// Whether the ID, scheduler, cluster and user are compatible.
bool is_same_job(const JobAttempt& a, const JobAttempt& b);

// Attempts of one job never overlap in time, so two records that do overlap describe one attempt.
bool is_same_attempt(const JobAttempt& a, const JobAttempt& b);

// In a shared store anyone can write a measurement with any job ID, so the users must match.
// Elsewhere they may differ, as they do inside a container.
enum class OwnerPolicy { may_differ, must_match };

// The index of the attempt during which `measurement` ran: the nearest within 30 seconds, or within
// 2 minutes if the times of the attempt are estimated.
std::optional<size_t> match_attempt(std::span<const JobAttempt* const> attempts,
                                    const Measurement& measurement, OwnerPolicy owner_policy);

// Element i holds the measurements of attempts[i]. Each further element holds those of one attempt
// that no record describes. The result does not depend on the order of `measurements`.
std::vector<std::vector<Measurement>> group_by_attempt(std::span<const JobAttempt* const> attempts,
                                                       std::vector<Measurement> measurements,
                                                       OwnerPolicy owner_policy);

}  // namespace jobfit
