#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/sizing/node_sizes.hpp"
#include "analysis/sizing/recommendation.hpp"
#include "base/subprocess.hpp"
#include "schedulers/submission.hpp"
#include "store/spool/spool.hpp"
#include "store/user_model.hpp"

namespace jobfit {

// A submission, with its prediction and the resulting request.
struct SubmitPlan {
  Submission submission;
  JobAttempt job;
  predict::Prediction prediction;
  std::optional<MemoryRequest> memory_request;  // For the first attempt; absent if unchanged.
  std::string explanation;                      // Shown to the user.
  NodeSizes nodes;
};

SubmitPlan plan_submission(Submission submission, std::optional<Bytes> input_size,
                           const UserModel& user_model, predict::Policy policy,
                           const NodeSizes& nodes, const Config& config);

// The scheduler's command for the whole job or for one element of its array.
Result<SubprocessSpec> make_submit_subprocess(const SubmitPlan& plan,
                                              const std::optional<MemoryRequest>& memory_request,
                                              std::optional<std::int64_t> element,
                                              const Config& config);

// Formats `subprocess` as a shell command line.
std::string format_command_line(const SubprocessSpec& subprocess, const Submission& submission);

Result<> record_submission(const SubmitPlan& plan, const std::string& id, const Spool& spool);

}  // namespace jobfit
