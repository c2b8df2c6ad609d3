#pragma once

// Parses the log of one run. The records are completed from the files that the log names, where
// those still exist.

#include "formats/parse_input.hpp"

namespace jobfit {

// `input` is .nextflow.log, or what Nextflow printed.
std::vector<JobRecord> parse_nextflow_log(InputBuffer& input, const Path& path,
                                          const ParseSettings& settings);

// `input` is a file of .snakemake/log, or what Snakemake printed.
std::vector<JobRecord> parse_snakemake_log(InputBuffer& input, const Path& path,
                                           const ParseSettings& settings);

}  // namespace jobfit
