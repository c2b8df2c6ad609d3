#pragma once

// The part of `doctor` that says whether take-over can lower reservations and keep limits.

#include "base/config.hpp"
#include "schedulers/diagnosis.hpp"

namespace jobfit {

struct KeptLimitInspection {
  bool is_limit_held = false;      // The agents enforce limits in place of the scheduler.
  bool qualifies = false;          // The scheduler and the agents allow it.
  std::vector<Finding> changes;    // What must change. Empty if take-over keeps limits now.
  std::vector<std::string> notes;  // Sentences on what cannot be checked from this host.
};

// Absent without a scheduler.
std::optional<KeptLimitInspection> inspect_kept_limit(std::optional<Scheduler> scheduler,
                                                      const Config& config);

// At a site that keeps limits, the scheduler is meant not to enforce memory.
void adapt_diagnosis(Diagnosis& diagnosis, const KeptLimitInspection& inspection);

}  // namespace jobfit
