#pragma once

#include "formats/parse_input.hpp"

namespace jobfit {

// Must parse each of `paths` in order, and pass each result to `on_result`.
using PathListParser = std::function_ref<void(std::span<const std::string> paths,
                                              std::function_ref<void(const Result<>&)> on_result)>;

// parse_path for a directory, whose entries `parse_entries` parses. Skips unrecognised files,
// because directories also contain scripts and data.
Result<> parse_directory(const Path& directory, const ParseSettings& settings,
                         const RecordSink& sink, PathListParser parse_entries);

}  // namespace jobfit
