#pragma once

#include <string>
#include <string_view>

namespace jobfit {

// Whether `text` has the syntax of a job ID: 48213, 48213[7], 846_2, 123.4, 123.server.
bool is_job_id(std::string_view text);

// Removes the name of a PBS server, which some outputs truncate and others omit.
std::string_view strip_server_suffix(std::string_view id);

// Rewrites the array index of an output file's name (12-3 or 12.3) as 12[3].
std::string to_bracket_notation(std::string_view id);

// Whether `id` is `requested_id`, or a task of that array.
bool matches_job_id(std::string_view requested_id, std::string_view id);

// The ID in a default output file name (slurm-846_2.out, run.sh.o123-4); empty for other names.
std::string_view parse_job_id_from_path(std::string_view path);

}  // namespace jobfit
