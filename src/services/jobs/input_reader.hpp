#pragma once

// Parses many small files concurrently. The callbacks run on the calling thread, in the order in
// which a sequential parse would call them.

#include <variant>

#include "services/ingest/output_attribution.hpp"

namespace jobfit {

// The recorded callbacks and the result of parsing one regular file.
struct ParsedFile {
  struct Message {
    std::string text;
    bool is_warning = false;
  };
  using Event = std::variant<JobRecord, Node, OomKill, Message, OutputScan>;

  std::vector<Event> events;
  Result<> result;
};

struct Input {
  const std::string& path;
  std::optional<ParsedFile> parsed;  // Absent if the input must be streamed.
};

class InputReader {
 public:
  InputReader(const ParseSettings& settings, std::shared_ptr<const SignatureSet> signatures)
      : settings_(settings), signatures_(std::move(signatures)) {}

  // Calls `on_input` for each of `paths` in order, while other threads parse the later ones.
  void for_each_input(std::span<const std::string> paths,
                      std::function_ref<void(Input&)> on_input) const;

  // Equivalent to parse_path_with_output. Consumes `input.parsed`. `sink` needs all its callbacks
  // for records and messages.
  Result<> read_input(Input& input, const RecordSink& sink, const OutputCallback& on_output) const;

 private:
  const ParseSettings& settings_;
  std::shared_ptr<const SignatureSet> signatures_;
};

}  // namespace jobfit
