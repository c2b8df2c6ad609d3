#pragma once

// Classifies why a job ended, from its record, its measurement and evidence from its host.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/finding.hpp"
#include "model/job_record.hpp"
#include "model/measurement.hpp"
#include "model/measurement_aggregation.hpp"
#include "model/oom_kill.hpp"

namespace jobfit {

enum class Verdict {
  completed,
  running,
  out_of_memory,
  miscounted,            // Killed for memory that it did not need.
  host_out_of_memory,    // Killed because other jobs exhausted the host's memory.
  program_memory_limit,  // The program reached a limit of its own, such as -Xmx.
  gpu_out_of_memory,
  shared_memory_full,
  time_limit,
  cancelled,
  failed,  // With no evidence of a memory problem.
  unknown,
};
constexpr auto get_enum_names(Verdict) {
  return std::array{"completed",
                    "running",
                    "out_of_memory",
                    "miscounted",
                    "host_out_of_memory",
                    "program_memory_limit",
                    "gpu_out_of_memory",
                    "shared_memory_full",
                    "time_limit",
                    "cancelled",
                    "failed",
                    "unknown"};
}

enum class Confidence { sure, probable, unsure };
constexpr auto get_enum_names(Confidence) { return std::array{"sure", "probable", "unsure"}; }

// One attempt of one job. Only `record` is required.
struct TerminationContext {
  const JobRecord& record;
  const Measurement* measurement = nullptr;      // Aggregated over all its records.
  const OomKill* oom_kill = nullptr;             // For one of its processes.
  std::span<const JobAttempt* const> neighbors;  // On its host when it ended.
  std::optional<Bytes> host_memory;
  std::optional<Bytes> max_per_node;  // The maximum of the hosts' measured peaks.

  const JobAttempt& job() const { return record.job; }
  // The size at which the job would be killed or, if that is unknown, its reservation.
  std::optional<Bytes> get_limit() const;
  // The largest memory value that the scheduler reports.
  std::optional<Bytes> get_reported_peak() const;
  std::string get_source_name() const;
};

// `aggregate` may be null.
TerminationContext make_termination_context(const JobRecord& record,
                                            const AggregatedMeasurement* aggregate);

inline TerminationContext make_termination_context(const LoadedAttempt& attempt) {
  return make_termination_context(attempt, attempt.measured.get());
}

struct Classification {
  Verdict verdict = Verdict::unknown;
  Confidence confidence = Confidence::unsure;
  std::vector<std::string> evidence;  // Sentences, the strongest first.
  std::vector<Finding> findings;      // Those that support the verdict.
  bool is_address_space_kill = false;
  bool is_from_output = false;  // An error in the job's own output decided the verdict.
};

// Matches Slurm's NODE_FAIL and NODE FAILURE.
bool is_node_failure(const TerminationContext& context);

// A memory verdict requires evidence, and Confidence::sure requires that no other cause fits.
Classification classify_termination(const TerminationContext& context);

// Whether `verdict` is a kill at the job's own memory limit, including a miscount.
constexpr bool is_limit_kill(Verdict verdict) {
  return verdict == Verdict::out_of_memory || verdict == Verdict::miscounted;
}

// Whether `verdict` is a failure for any kind of memory.
constexpr bool is_memory_failure(Verdict verdict) {
  return verdict >= Verdict::out_of_memory && verdict <= Verdict::shared_memory_full;
}

// Whether the job, or one step of a job that continued, was killed for memory.
bool was_killed_for_memory(const JobRecord& record, Verdict verdict);

}  // namespace jobfit
