#include "services/jobs/input_reader.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/parallel_map.hpp"
#include "formats/parse_directory.hpp"

namespace jobfit {
namespace {

constexpr size_t kBatchSize = 16;
// A file with more events is a log, which is streamed so that memory usage stays bounded.
constexpr size_t kMaxEventCount = 128;

// Absent unless `path` is a regular file with few events. Opening a FIFO would affect its writer.
std::optional<ParsedFile> try_parse_file(const std::string& path, const ParseSettings& settings,
                                         const std::shared_ptr<const SignatureSet>& signatures) {
  struct stat status{};
  if (path == "-" || stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode))
    return std::nullopt;
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return std::nullopt;

  ParsedFile parsed;
  const auto is_full = [&] { return parsed.events.size() == kMaxEventCount; };
  const auto add_event = [&](auto&& event) {
    if (!is_full()) parsed.events.emplace_back(std::forward<decltype(event)>(event));
  };
  const RecordSink sink{
      .on_job = add_event,
      .on_node = add_event,
      .on_oom_kill = add_event,
      .on_error = [&](const std::string& text) { add_event(ParsedFile::Message{text}); },
      .on_warning = [&](const std::string& text) { add_event(ParsedFile::Message{text, true}); }};
  const ByteSource read_file_bytes = make_fd_source(file.get());
  parsed.result = parse_source_with_output(
      [&](std::span<char> buffer) { return is_full() ? 0 : read_file_bytes(buffer); }, path,
      settings, signatures, sink,
      [&](const std::string& /*path*/, OutputScan&& scan) { add_event(std::move(scan)); });
  return is_full() ? std::nullopt : std::optional(std::move(parsed));
}

struct EventDispatcher {
  const std::string& path;
  const RecordSink& sink;
  const OutputCallback& on_output;

  void operator()(JobRecord& record) const { sink.on_job(std::move(record)); }
  void operator()(Node& node) const { sink.on_node(std::move(node)); }
  void operator()(OomKill& kill) const { sink.on_oom_kill(std::move(kill)); }
  void operator()(OutputScan& scan) const { on_output(path, std::move(scan)); }
  void operator()(const ParsedFile::Message& message) const {
    (message.is_warning ? sink.on_warning : sink.on_error)(message.text);
  }
};

}  // namespace

void InputReader::for_each_input(std::span<const std::string> paths,
                                 std::function_ref<void(Input&)> on_input) const {
  const std::vector worker_settings(get_worker_count(), settings_);
  const auto parse = [&](size_t index, size_t worker_index) -> Input {
    if (paths.size() <= kBatchSize) return {paths[index]};
    return {paths[index], try_parse_file(paths[index], worker_settings[worker_index], signatures_)};
  };
  map_in_parallel(paths.size(), kBatchSize, parse,
                  [&](size_t /*index*/, Input&& input) { on_input(input); });
}

Result<> InputReader::read_input(Input& input, const RecordSink& sink,
                                 const OutputCallback& on_output) const {
  if (input.parsed) {
    for (ParsedFile::Event& event : input.parsed->events)
      std::visit(EventDispatcher{input.path, sink, on_output}, event);
    return std::move(input.parsed->result);
  }
  if (std::error_code ignored;
      input.path == "-" || !std::filesystem::is_directory(input.path, ignored))
    return parse_path_with_output(input.path, settings_, signatures_, sink, on_output);
  return parse_directory(input.path, settings_, sink, [&](auto paths, auto on_result) {
    for_each_input(paths, [&](Input& entry) { on_result(read_input(entry, sink, on_output)); });
  });
}

}  // namespace jobfit
