#pragma once

// Decides the one entry of a mail for a job name.

#include "services/digest/name_history.hpp"
#include "services/request_advisor.hpp"
#include "store/history/advice_row.hpp"

namespace jobfit {

struct KilledJob {
  std::string id;
  std::string summary;
};

struct NameAdvice {
  std::string label;
  std::set<std::int64_t> patterns;
  JobAttempt latest;
  std::int64_t run_count = 0;         // This and the next two are of the period.
  std::optional<Bytes> mean_request;  // Weighted by run time.
  std::int64_t kill_count = 0;
  std::optional<KilledJob> last_kill;
  std::optional<Bytes> peak;  // This and the next are maximums of the name's history.
  std::optional<Bytes> killed_at;
  std::optional<Bytes> request;  // Absent if the memory needs no change.
  double freed_gib_hours = 0;    // Positive if `request` is a reduction.
  ResourceChanges changes;       // Its directives include that for `request`.
};

struct AdviceContext {
  const NameHistories& histories;
  RequestAdvisor& advisor;
  const Config& config;
};

// The request is at least what `report --changes`, `suggest` and `why` give for the sampled runs.
// It is a reduction only if that frees `min_freed_gib_hours`. Absent if the runs have been removed.
std::optional<NameAdvice> make_name_advice(const JobName& name, double min_freed_gib_hours,
                                           const AdviceContext& context);

// One row for each name pattern and changed resource. `mail` has the fields that describe the mail.
std::vector<AdviceRow> make_advice_rows(const NameAdvice& advice, const AdviceRow& mail);

}  // namespace jobfit
