#pragma once

// The request of a job in the queue, in the form that the sizing of scripts takes.

#include "schedulers/syntax.hpp"

namespace jobfit {

// `arguments` is QueuedJob::arguments.
Submission parse_queued_request(Scheduler scheduler, std::vector<std::string> arguments,
                                const Config& config);

// `current` with the sizes of `memory_request`, each in its own form. Keeps the name and script.
Submission apply_memory_request(const Submission& current, const MemoryRequest& memory_request,
                                const Config& config);

// The options that state the memory of `submission`. With `is_limit_kept`, only its reservation.
std::vector<std::string> format_memory_arguments(const Submission& submission, bool is_limit_kept);

// The job's total request, or else its limit.
inline std::optional<Bytes> get_requested_size(const Submission& submission) {
  return submission.resources.request ? submission.resources.request : submission.resources.limit;
}

}  // namespace jobfit
