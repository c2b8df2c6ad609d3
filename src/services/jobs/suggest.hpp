#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/sizing/recommendation.hpp"
#include "analysis/sizing/resource_changes.hpp"

namespace jobfit {

struct SuggestQuery {
  std::string subject;  // A script, "-" for a piped one, a job's id, or a job's name.
  std::vector<std::string> inputs;
  std::optional<int> cores;
  std::string user;  // The history's user; defaults to the past job's owner, or the caller.
  std::optional<std::string> store;
  std::optional<Scheduler> scheduler;
  predict::Policy policy{};
};

struct Suggestion {
  JobAttempt job;  // As it would be submitted without jobfit.
  predict::Prediction prediction;
  std::optional<Recommendation> recommendation;
  ResourceChanges changes;
  bool is_subject_known = true;  // False for a name that resembles no recorded job.

  std::string get_reason() const {
    return recommendation ? recommendation->reason : explain_prediction(prediction);
  }
};

Result<Suggestion> suggest_request(const SuggestQuery& query, const Config& config);

}  // namespace jobfit
