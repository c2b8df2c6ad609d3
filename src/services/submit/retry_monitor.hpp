#pragma once

#include <functional>

#include "services/resize/resizer.hpp"
#include "services/submit/submit.hpp"

namespace jobfit {

struct RetrySettings {
  int max_retry_count = 0;
  std::optional<std::string> store;
  std::function<void(const SubprocessResult&)> on_reply;  // From the scheduler's submit command.
  std::function<void(const std::string&)> on_message;
  predict::Policy policy{};
  int probe_count = 0;
  std::vector<std::string> probe_options;  // See make_probe_options.
};

// A resizer for the job that was submitted as `plan`. `reply` is the submit command's output.
Result<Resizer> make_submission_resizer(const SubmitPlan& plan, const RetrySettings& settings,
                                        std::string_view reply, const Config& config);

// Submits the job, or resumes from its journal, and reruns each job or array element that is killed
// for memory: in place if the scheduler allows it, and otherwise as a new job. Blocks until all
// have ended, and returns whether all completed.
Result<bool> submit_with_retries(const SubmitPlan& plan, const RetrySettings& settings,
                                 const Config& config);

}  // namespace jobfit
