#pragma once

// Compares the advice of mails with the runs that were submitted after them.

#include <set>

#include "query/engine.hpp"
#include "query/report/report.hpp"
#include "store/history/advice_row.hpp"

namespace jobfit {

enum class AdoptionStatus {
  adopted,   // The latest run follows the advice.
  reverted,  // Only earlier runs do.
  not_adopted,
  not_run,
};
constexpr auto get_enum_names(AdoptionStatus) {
  return std::array{"adopted", "reverted", "not_adopted", "not_run"};
}

// A run follows the advice if its owner moved the value at least halfway to the suggestion.
struct AdviceOutcome {
  Timestamp time;  // Of the first mail with this advice.
  std::string user;
  std::string name;
  AdvisedResource resource{};
  std::int64_t previous_value = 0;
  std::int64_t suggested_value = 0;
  std::optional<std::int64_t> latest_value;
  AdoptionStatus status{};
  std::int64_t run_count = 0;
  std::int64_t following_count = 0;
  // GiB-hours or core-hours, less those of `kill_count`. Absent unless the advice lowers memory or
  // cores and the job has run since.
  std::optional<double> freed_hours;
  // Following runs that were killed: for memory if that is the resource, and otherwise for time.
  std::int64_t kill_count = 0;
  std::string killed_job_id;  // The latest of them.
};

// The advice that was mailed in the period of `scope`, or that has runs in it. Advice with kills is
// first, and then that which freed the most memory.
Result<std::vector<AdviceOutcome>> query_advice_outcomes(Engine& engine, const Scope& scope);

// The mails before the end of a scope.
struct MailHistory {
  std::set<std::string> recipients;     // The users of the whole store who were advised.
  std::optional<Timestamp> first_time;  // Of the mails about the scope's jobs.
};

Result<MailHistory> query_mail_history(Engine& engine, const Scope& scope);

}  // namespace jobfit
