#pragma once

// Reads the directories and logs of Nextflow, Snakemake and Cromwell, as one record for each
// attempt of each task.

#include "formats/parse_input.hpp"

namespace jobfit {

// The Origin::format of these records.
inline constexpr std::string_view kWorkflowFormat = "workflow";

// Whether the file `path` must be tried as a workflow's log before it is parsed as a scheduler's
// output, which such a log may quote.
bool may_be_workflow_log(std::string_view path);

// Returns false, and emits nothing, unless `path` is a workflow's directory or log.
bool read_workflow_path(const Path& path, const ParseSettings& settings, const RecordSink& sink);

}  // namespace jobfit
