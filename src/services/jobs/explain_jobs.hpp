#pragma once

#include "analysis/explain/explanation.hpp"
#include "model/request_change.hpp"
#include "services/jobs/job_loader.hpp"
#include "services/request_advisor.hpp"

namespace jobfit {

using AttemptCallback = std::function_ref<void(const LoadedAttempt&, const TerminationContext&)>;

// Loads the attempts that `selector` names, merges the records of each, and passes each with the
// evidence of the other jobs, the kernel logs and the node listings among the arguments.
Result<LoadResult> load_terminations(const JobSelector& selector, const Config& config,
                                     AttemptCallback on_attempt);

struct ExplainedAttempt {
  const LoadedAttempt& attempt;
  Explanation explanation;
  const OomKill* kill = nullptr;
  std::vector<const RequestChange*> changes;  // See find_applied_changes.
};

// Receives the explanations. `format` runs concurrently, with the attempt's index. `print` receives
// the results of `format` in order, on the calling thread.
struct ExplanationSink {
  std::function<std::string(const ExplainedAttempt&, size_t index)> format;
  std::function<void(std::string_view text)> print = [](std::string_view) {};
};

// Explains each of `loaded.attempts`. `why` and the dashboard both get their explanations here.
void explain_loaded_attempts(LoadResult& loaded, const Path& store, RequestAdvisor& advisor,
                             HistoryAccess access, const ExplanationSink& sink);

// load_terminations, with an explanation and a recommendation for each attempt.
Result<LoadResult> explain_jobs(const JobSelector& selector, const Config& config,
                                const ExplanationSink& sink);

}  // namespace jobfit
