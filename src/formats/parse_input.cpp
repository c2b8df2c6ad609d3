#include "formats/parse_input.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <climits>
#include <ranges>

#include "base/text.hpp"
#include "formats/parse_context.hpp"
#include "formats/parse_directory.hpp"
#include "formats/parser_set.hpp"
#include "formats/signature_scanner.hpp"

namespace jobfit {
namespace {

// The number of lines on which all parsers are tried, by position in the file.
constexpr int kLinesAtTop = 500;
constexpr int kLinesAfterTable = 32;
constexpr int kLinesAfterRecord = 3;
constexpr size_t kLookaheadSize = 8192;

std::unexpected<Error> make_unrecognised_error(std::string_view name, std::string_view reason,
                                               const ParserSet& parsers) {
  std::vector<std::string> names;
  for (const Parser* parser : parsers.parsers()) {
    if (!std::ranges::contains(names, parser->name)) names.emplace_back(parser->name);
  }
  return std::unexpected(Error{
      fmt("{} {}. Looked for: {}. Tables need their header line", name, reason, join(names, ", ")),
      std::make_error_code(std::errc::no_message)});
}

// Advances to the first of the next `max_lines` lines for which `select_parser` returns a parser.
template <class Selector>
const Parser* seek_format_start(InputBuffer& input, int max_lines, std::int64_t max_offset,
                                Selector select_parser) {
  for (; max_lines > 0 && input.offset() <= max_offset; input.read_line()) {
    input.peek(kLookaheadSize);
    const auto line = input.peek_line();
    if (!line) break;
    if (line->empty()) continue;
    if (const Parser* parser = select_parser(Lookahead{*line, input.peek()})) return parser;
    max_lines -= 1 + static_cast<int>(line->size() / kLookaheadSize);  // Data may have no newlines.
  }
  return nullptr;
}

// After kLinesAfterRecord lines, parsers with signatures are tried only near a signature.
const Parser* find_nearby_parser(InputBuffer& input, int max_lines, const ParserSet& parsers) {
  const Parser* parser =
      seek_format_start(input, kLinesAfterRecord, INT64_MAX,
                        [&](const Lookahead& lookahead) { return parsers.find_parser(lookahead); });
  if (parser != nullptr || max_lines == kLinesAfterRecord) return parser;
  const std::string_view window = input.peek().substr(0, kLookaheadSize);
  const size_t signature_distance =
      parsers.scanner().find_signature(window).value_or({nullptr, window.size()}).distance;
  const auto signature_offset = input.offset() + static_cast<std::int64_t>(signature_distance);
  return seek_format_start(input, max_lines, INT64_MAX, [&](const Lookahead& lookahead) {
    return input.offset() + std::int64_t{kSignatureWindow} < signature_offset
               ? parsers.find_parser_without_signatures(lookahead)
               : parsers.find_parser(lookahead);
  });
}

const Parser* find_next_parser(InputBuffer& input, int max_lines, const ParserSet& parsers) {
  const Parser* parser = find_nearby_parser(input, max_lines, parsers);
  while (parser == nullptr) {
    const auto match = parsers.scanner().seek_signature(input);
    if (!match) break;
    parser = seek_format_start(input, INT_MAX,
                               input.offset() + static_cast<std::int64_t>(match->distance),
                               [&](const Lookahead& lookahead) {
                                 return match->parser->matches(lookahead) ? match->parser : nullptr;
                               });
  }
  return parser;
}

// Runs the matching parser on each section of the input.
void parse_sections(ParseContext& context) {
  const ParserSet& parsers = *context.settings().parsers;
  InputBuffer& input = context.input();
  const auto first_match = parsers.scanner().find_signature(input.peek());
  int max_lines = kLinesAtTop;
  if (first_match && first_match->signature == first_match->parser->trailer_signature) {
    max_lines = kLinesAfterRecord;
    if (!context.is_at_format_start())
      SignatureScanner::skip_to_signature(first_match->distance, input);
  }
  while (const Parser* parser = find_next_parser(input, max_lines, parsers)) {
    const auto start = input.offset();
    context.run_parser(*parser);
    if (input.offset() == start) input.read_line();
    max_lines = parser->signatures.empty() ? kLinesAfterTable : kLinesAfterRecord;
  }
}

}  // namespace

Result<> parse_directory(const Path& directory, const ParseSettings& settings,
                         const RecordSink& sink, PathListParser parse_entries) {
  std::error_code error;
  std::vector<std::string> paths;
  std::filesystem::directory_iterator entry(directory, error);
  for (; !error && entry != std::default_sentinel; entry.increment(error)) {
    std::error_code ignored;
    const bool is_readable = entry->is_regular_file(ignored) ||
                             (entry->is_directory(ignored) && !entry->is_symlink(ignored));
    if (is_readable && !entry->path().filename().native().starts_with('.')) {
      paths.push_back(entry->path());
    }
  }
  if (error) return make_error("cannot list {}: {}", directory.native(), error.message());
  std::ranges::sort(paths);
  bool any_recognised = false;
  parse_entries(paths, [&](const Result<>& result) {
    if (!result && is_unrecognised(result.error())) return;
    if (!result && sink.on_error) sink.on_error(result.error().message);
    any_recognised = true;
  });
  if (!any_recognised)
    return make_unrecognised_error(directory.native(), "contains no file in a known format",
                                   *settings.parsers);
  return {};
}

Result<> parse_source(ByteSource source, std::string_view name, const ParseSettings& settings,
                      const RecordSink& sink) {
  InputBuffer input(std::move(source), sink.on_text);
  const bool empty = input.peek(1).empty();
  ParseContext context(input, name, settings, sink);
  parse_sections(context);
  context.finish();
  if (sink.on_input_end) sink.on_input_end(name, context.is_recognised());
  if (const auto& error = input.error()) {
    return std::unexpected(Error{fmt("{}: {}", name, error->message), error->code});
  }
  if (!context.is_recognised())
    return make_unrecognised_error(name, empty ? "is empty" : "contains no record of a job",
                                   *settings.parsers);
  return {};
}

Result<> parse_path(const Path& path, const ParseSettings& settings, const RecordSink& sink) {
  if (path.native() == "-") {
    return parse_source(make_fd_source(STDIN_FILENO), "standard input", settings, sink);
  }
  const auto result = open_file(path, O_RDONLY).and_then([&](const Fd& file) {
    return parse_source(make_fd_source(file.get()), path.native(), settings, sink);
  });
  if (result || result.error().code != std::errc::is_a_directory) return result;
  return parse_directory(path, settings, sink, [&](auto paths, auto on_result) {
    for (const std::string& entry : paths) on_result(parse_path(entry, settings, sink));
  });
}

}  // namespace jobfit
