#include "analysis/usage/job_selection.hpp"

#include <fnmatch.h>

#include "analysis/usage/waste.hpp"
#include "model/job_id.hpp"
#include "model/usage.hpp"

namespace jobfit {

bool JobFilter::accepts_job(const JobAttempt& job) const {
  return (states.empty() || std::ranges::contains(states, job.state)) &&
         (id.empty() || matches_job_id(id, job.id)) && (user.empty() || job.user == user) &&
         (name.empty() || fnmatch(name.c_str(), job.name.c_str(), 0) == 0) &&
         (!since || job.end.value_or(*since) >= *since);
}

std::optional<double> compute_sort_value(SortKey key, const LoadedAttempt& attempt) {
  const JobAttempt& job = attempt.job;
  const auto to_byte_count = [](Bytes size) { return size / kByte; };
  switch (key) {
    case SortKey::peak:
      return select_peak_bytes(job).transform(to_byte_count);
    case SortKey::request:
      return job.memory.request.transform(to_byte_count);
    case SortKey::waste:
      return compute_waste(attempt, classify_termination(make_termination_context(attempt)).verdict)
          .transform([](const Waste& waste) { return waste.unused; });
    case SortKey::efficiency:
      return compute_memory_efficiency(job).transform(std::negate());
    case SortKey::cpu:
      return compute_cpu_efficiency(job).transform(std::negate());
    case SortKey::elapsed:
      return job.elapsed.transform([](Seconds duration) { return duration.count(); });
    case SortKey::start:
      return job.start.transform(
          [](Timestamp time) { return Seconds(time.time_since_epoch()).count(); });
  }
  std::unreachable();
}

}  // namespace jobfit
