#pragma once

// Parses scheduler output. The format is detected from the content, and one file may contain
// several formats. Memory usage is independent of the input size.

#include <any>
#include <functional>
#include <string>
#include <string_view>

#include "base/config.hpp"
#include "base/host.hpp"
#include "base/local_time.hpp"
#include "formats/input_buffer.hpp"
#include "model/job_record.hpp"
#include "model/node.hpp"
#include "model/oom_kill.hpp"

namespace jobfit {

class ParserSet;

// Settings that logs do not contain. Each thread needs its own copy.
struct ParseSettings {
  const ParserSet* parsers = nullptr;
  std::string_view (*get_cgroup_job_id)(std::string_view cgroup_path) = nullptr;
  TimeZone zone;
  Timestamp reference_time = floor<std::chrono::seconds>(now());  // For dates that lack a year.
  Config config;
  // The site settings of a scheduler, which its parsers load on first use.
  mutable std::any site_settings_cache;
};

// Receives the parsed records in input order. Each callback is optional.
struct RecordSink {
  std::function<void(JobRecord&&)> on_job;
  std::function<void(Node&&)> on_node;
  std::function<void(OomKill&&)> on_oom_kill;
  // "FILE:LINE: message", for a record that was wholly or partly lost. Parsing continues.
  std::function<void(const std::string&)> on_error;
  // An assumption of a parser. Reported once per file, with the same text for every file.
  std::function<void(const std::string&)> on_warning;
  // All the text of each input, decompressed, in pieces of any size.
  TextObserver on_text;
  // Follows the last record and the last text of each input.
  std::function<void(std::string_view name, bool is_recognised)> on_input_end;
};

// Parses a file, the recognised files below a directory, or standard input for "-". Fails on a read
// error, or if no format is recognised.
Result<> parse_path(const Path& path, const ParseSettings& settings, const RecordSink& sink);

// `name` appears in error messages and in Origin::file.
Result<> parse_source(ByteSource source, std::string_view name, const ParseSettings& settings,
                      const RecordSink& sink);

// Whether parsing failed only because no format was recognised.
inline bool is_unrecognised(const Error& error) { return error.code == std::errc::no_message; }

}  // namespace jobfit
