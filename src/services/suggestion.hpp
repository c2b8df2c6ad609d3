#pragma once

// Helpers shared by `suggest`, `submit` and the hooks to derive a request from a submission.

#include <span>
#include <string>

#include "analysis/sizing/node_sizes.hpp"
#include "analysis/sizing/recommendation.hpp"
#include "schedulers/syntax.hpp"
#include "store/spool/spool.hpp"
#include "store/user_model.hpp"

namespace jobfit {

// The total size of the files in `paths`, recursing into directories. nullopt if `paths` is empty.
Result<std::optional<Bytes>> compute_input_size(std::span<const std::string> paths);

// Writes `job` to `spool` for `ingest`, since no scheduler records the input size or the original
// request.
Result<> record_submission(JobAttempt job, const Spool& spool);

// Loads from the store that `store_override`, the environment or the configuration names.
Result<UserModel> find_user_model(const std::string& user, SpoolScan spool_scan,
                                  const std::optional<std::string>& store_override,
                                  const Config& config);

// Predicts the next run of `job` with the safe policy. nullopt if the store cannot be read.
std::optional<predict::Prediction> predict_demand(const JobAttempt& job,
                                                  const std::optional<std::string>& store_override,
                                                  const Config& config,
                                                  bool is_request_per_core = false);

}  // namespace jobfit
