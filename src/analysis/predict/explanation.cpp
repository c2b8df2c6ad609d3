#include "analysis/predict/predict.hpp"
#include "base/text.hpp"

namespace jobfit::predict {

std::string explain_prediction(const Prediction& prediction) {
  const RecentRunSummary& runs = prediction.recent_runs;
  if (prediction.retry_sequence.empty()) return "There is too little history to suggest a request.";
  if (prediction.basis == Basis::too_little_history) {
    return fmt(
        "There is too little history ({} of this job with a known peak), so the request is kept.",
        format_count(runs.completed_count, "completed run"));
  }
  if (prediction.is_request_kept) {
    return "The last job of this name was killed, but not because its request was too small.";
  }
  if (prediction.basis == Basis::last_kill) {
    return "The last job of this name was killed for memory, so it needs more than it had.";
  }
  if (prediction.basis == Basis::running_jobs)
    return "A running job of this name is close to its limit, or already uses more than the "
           "finished ones did.";
  if (prediction.is_unpredictable)
    return "Some runs of this job needed far more than those before them, so the request is kept.";
  if (prediction.basis == Basis::other_names) {
    return "No run of this job is recorded yet, so this is based on what other jobs used.";
  }
  if (runs.completed_count == 0)
    return "No run of this job has finished, so this is based on what the unfinished runs used.";
  const std::string min_text = to_string(runs.min_required);
  const std::string max_text = to_string(runs.max_required);
  std::string reason =
      fmt("The last {} of {} name needed {}, overhead included",
          runs.completed_count == 1 ? "job" : format_count(runs.completed_count, "job"),
          runs.has_same_name ? "this" : "a similar",
          min_text == max_text ? max_text : min_text + " to " + max_text);
  if (runs.max_enforced > runs.max_required * 1.5) {
    reason += fmt(", but the scheduler may count up to {} against the limit", runs.max_enforced);
  }
  if (prediction.uses_input_size) return reason + "; this allows for the size of the input.";
  if (runs.has_other_core_count) return reason + "; this allows for its different number of cores.";
  if (prediction.is_limit_kept) return reason + ".";
  const bool is_below_max = prediction.required < runs.max_required ||
                            prediction.retry_sequence.front() < runs.max_enforced;
  return reason + (is_below_max
                       ? "; a run like the largest of them would be killed and need a retry."
                       : ".");
}

}  // namespace jobfit::predict
