#pragma once

// Queries the local scheduler by running its commands, with a timeout and without a shell.

#include <optional>
#include <string>
#include <vector>

#include "formats/parse_input.hpp"
#include "formats/parser_set.hpp"

namespace jobfit {

// The parsers of every scheduler, followed by those of the formats that no scheduler writes.
const ParserSet& get_all_parsers();

// Settings for all parsers. Fails if site.time_zone is not a time zone.
Result<ParseSettings> make_parse_settings(const Config& config);

struct JobQuery {
  std::vector<std::string> ids;  // Job or array IDs. If empty, `since` and `all_users` apply.
  Timestamp since;               // Selects the jobs that were pending or running since this time.
  bool all_users = false;        // Otherwise only the current user's jobs.
  std::string cluster;           // Empty for the local cluster.
};

// Sends each attempt of each matching job to `sink`. A job that the scheduler has purged is an
// error only if the command fails and no job is found.
Result<> query_jobs(Scheduler scheduler, const JobQuery& query, const ParseSettings& settings,
                    const RecordSink& sink);

// Sets the output paths in the evidence of `records`, if `scheduler` has a query for them.
void query_output_paths(Scheduler scheduler, std::span<JobRecord* const> records);

Result<std::vector<Node>> query_nodes(Scheduler scheduler, const ParseSettings& settings);

}  // namespace jobfit
