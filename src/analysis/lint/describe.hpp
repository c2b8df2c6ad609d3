#pragma once

#include <string>
#include <vector>

#include "schedulers/submission.hpp"

namespace jobfit {

struct DescriptionRow {
  std::string subject;  // "Each host"
  std::string text;     // "3 cores, 1 GiB"
};

// Describes the effective request of `submission`: for the job, each host and each task.
std::vector<DescriptionRow> describe_submission(const Submission& submission);

}  // namespace jobfit
