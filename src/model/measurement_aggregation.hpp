#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "model/job_record.hpp"
#include "model/measurement.hpp"

namespace jobfit {

struct HostPeak {
  std::string host;
  Bytes peak;
};

struct AggregatedMeasurement {
  Measurement total;  // Equivalent to one measurement of the whole job.
  std::vector<HostPeak> hosts;
};

// Aggregates the non-empty `records` of one attempt: ranks, steps and sequential commands. They are
// summed only where they overlap in time. The shared memory of a launch counts once per host.
AggregatedMeasurement aggregate_measurements(std::span<const Measurement> records);

// The largest peak of any node. Absent unless the coverage is complete.
std::optional<Bytes> get_max_node_peak(const AggregatedMeasurement& measured);

// Whether a counter of `total`, such as its RSS sum, accounts for the reported peak of `job`.
bool explains_reported_peak(const Measurement& total, const JobAttempt& job);

// The peak of a metric that is summed over processes. If `enforced` is unknown it defaults to the
// RSS sum, which every scheduler uses without cgroups.
std::optional<Bytes> compute_summed_peak(const MemoryUsage& maximums,
                                         std::optional<EnforcedMetric> enforced);

// The peak of the metric that the site compares with the limit: a cgroup's charge, or a sum.
std::optional<Bytes> compute_enforced_peak(const Measurement& measurement,
                                           std::optional<EnforcedMetric> enforced);

// The attempt that `measurement` describes, for use when no scheduler record exists.
JobAttempt make_job_attempt(const Measurement& measurement);

// Like make_job_attempt, but ranks outside any job use their launch ID as the job ID.
JobAttempt make_launch_attempt(const Measurement& measurement);

// Aggregates `records`, sets the measured fields of `job`, and fills in its missing fields. The
// coverage becomes partial if `job` shows that `records` missed a part of it.
AggregatedMeasurement attach_measurements(JobAttempt& job, std::span<const Measurement> records);

// An attempt with its record and measurements. If it has only measurements, origin.format is
// kMeasurementFormat.
struct LoadedAttempt : JobRecord {
  std::shared_ptr<const AggregatedMeasurement> measured;
};

inline constexpr std::string_view kMeasurementFormat = "run";

void attach_measurements(LoadedAttempt& attempt, std::span<const Measurement> records);

LoadedAttempt make_loaded_attempt(AggregatedMeasurement measured);

}  // namespace jobfit
