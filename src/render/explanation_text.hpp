#pragma once

// The parts of an explanation that `why` and the pages both show.

#include "analysis/explain/explanation.hpp"

namespace jobfit {

enum class MemoryMetricKind { reported, measured, request, allocation, limit };
constexpr auto get_enum_names(MemoryMetricKind) {
  return std::array{"reported", "measured", "request", "allocation", "limit"};
}

struct MemoryMetric {
  MemoryMetricKind kind{};
  std::string label;
  Bytes value;
  std::string note;
};

// The known values of `attempt`. An allocation or a limit is listed only where it differs.
std::vector<MemoryMetric> list_memory_metrics(const LoadedAttempt& attempt,
                                              const Explanation& explanation);

// "8 GiB" or, since directives are per node, "4 GiB on each of 2 nodes (8 GiB in total)".
std::string describe_request_size(const MemoryRequest& memory_request);

// A paragraph for `memory`, and one for `changes`, where each has any.
std::vector<std::string> describe_recommendation(const std::optional<Recommendation>& memory,
                                                 const ResourceChanges& changes);

// The next steps and the recommendation or, without either, the fixes of the findings. Never empty.
std::vector<std::string> list_advice_paragraphs(const JobAttempt& job,
                                                const Explanation& explanation);

// How the peak of a job relates to the memory that it needed.
struct PeakQualifier {
  Bound demand_bound = Bound::none;
  std::string_view note;  // A few words; empty if the peak is exact or unknown.
};
PeakQualifier qualify_peak(const JobAttempt& job, Verdict verdict);

}  // namespace jobfit
