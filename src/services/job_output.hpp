#pragma once

// Reads the output files that a job's record names. Only the result of the scan is kept.

#include "analysis/output/output_scanner.hpp"

namespace jobfit {

enum class OutputScope {
  // The end of each file, if no later job may have written it. For many jobs, or inside a hook.
  tail,
  whole_file,
};

// Absent unless `path` is a readable regular file.
std::optional<OutputScan> scan_output_file(const Path& path,
                                           const std::shared_ptr<const SignatureSet>& signatures,
                                           OutputScope scope);

// Scans the output_path and the error_path of `record`, and adds the result to its evidence.
void read_job_output(JobRecord& record, const std::shared_ptr<const SignatureSet>& signatures,
                     OutputScope scope);

// If `record` names no output file, names those that its scheduler writes by default.
void set_default_output_paths(JobRecord& record);

// Whether the job ended in a way that its output could explain.
bool has_unexplained_failure(const JobAttempt& job);

}  // namespace jobfit
