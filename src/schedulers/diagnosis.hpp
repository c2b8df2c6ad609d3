#pragma once

// The result of checking a site's memory accounting and enforcement.

#include <vector>

#include "model/finding.hpp"
#include "model/job_attempt.hpp"

namespace jobfit {

struct Diagnosis {
  struct Fact {
    std::string subject;
    std::string value;
  };
  std::vector<Fact> facts;
  std::vector<Finding> findings;
  std::optional<EnforcedMetric> enforced;
};

inline constexpr const char* kRssSumDescription =
    "a sampled sum of RSS: shared pages count once for each process, and mapped files count too";

inline Finding make_rss_sum_finding(std::string evidence, std::string fix, bool kills_jobs) {
  return {"site_sums_rss",
          kills_jobs
              ? "Jobs that fork, share memory or map files can be killed for memory that they do "
                "not need."
              : "Jobs that fork, share memory or map files are reported many times too large.",
          std::move(evidence), std::move(fix)};
}

inline Finding make_cache_counted_finding(std::string evidence, std::string fix) {
  return {
      "site_counts_cache",
      "File cache counts as use, so jobs that read or write much seem to need their whole limit.",
      std::move(evidence), std::move(fix)};
}

inline Finding make_not_enforced_finding(std::string evidence, std::string fix) {
  return {"site_not_enforced",
          "Nothing holds a job to its request, so one job can get its neighbours killed.",
          std::move(evidence), std::move(fix)};
}

}  // namespace jobfit
