#include "analysis/usage/waste.hpp"

#include "model/usage.hpp"

namespace jobfit {

std::optional<Waste> compute_waste(const JobRecord& record, Verdict verdict) {
  const auto reserved = record.job.memory.get_reserved();
  const auto peak = select_peak(record.job);
  const auto wall_time = select_wall_time(record.job);
  if (!reserved || !wall_time || !peak || peak->bound == Bound::lower) return std::nullopt;
  return compute_waste(*reserved, peak->value, wall_time->value,
                       was_killed_for_memory(record, verdict));
}

}  // namespace jobfit
