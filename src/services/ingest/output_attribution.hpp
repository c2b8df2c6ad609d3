#pragma once

// Connects job records with the errors in their jobs' output.

#include "formats/parse_input.hpp"
#include "schedulers/client.hpp"
#include "services/job_output.hpp"

namespace jobfit {

// Receives the scan of an input that has no job record.
using OutputCallback = std::function<void(const std::string& path, OutputScan&&)>;

// parse_path, which also scans the text in the same pass. A record gets the errors in its own file,
// and those in its job's separate error file.
Result<> parse_path_with_output(const Path& path, const ParseSettings& settings,
                                const std::shared_ptr<const SignatureSet>& signatures,
                                const RecordSink& sink, const OutputCallback& on_output = {});

// Likewise for parse_source.
Result<> parse_source_with_output(ByteSource source, std::string_view name,
                                  const ParseSettings& settings,
                                  const std::shared_ptr<const SignatureSet>& signatures,
                                  const RecordSink& sink, const OutputCallback& on_output);

// query_jobs, which also reads the output files that the scheduler names. It reads those of all
// ended jobs among a few queried IDs, and otherwise only those of the current user's failed jobs.
Result<> query_jobs_with_output(Scheduler scheduler, const JobQuery& query,
                                const ParseSettings& settings,
                                const std::shared_ptr<const SignatureSet>& signatures,
                                const RecordSink& sink);

// Finds and reads the output files of `records`, which are jobs of the local `scheduler`.
void read_scheduler_outputs(Scheduler scheduler, std::span<JobRecord* const> records,
                            const std::shared_ptr<const SignatureSet>& signatures,
                            OutputScope scope);

// Whether `path` has a usual name for a job's standard error, or for any of its output.
bool is_error_file_name(std::string_view path);
bool is_output_file_name(std::string_view path);

}  // namespace jobfit
