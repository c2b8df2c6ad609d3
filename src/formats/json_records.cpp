#include "formats/json_records.hpp"

#include "base/string_scanning.hpp"

namespace jobfit {
namespace {

constexpr size_t kNotFound = std::string_view::npos;
constexpr size_t kMaxPreambleSize = 8192;

// The offset after the closing quote of the string that contains `offset`.
size_t find_string_end(std::string_view text, size_t offset) {
  for (; offset < text.size(); ++offset) {
    if (text[offset] == '"') return offset + 1;
    // PBS leaves a backslash at the end of a value unescaped.
    if (text[offset] != '\\') continue;
    const std::string_view next = text.substr(offset + 1, 3);
    if (next != "\",\n" && next != "\",\r") ++offset;
  }
  return kNotFound;
}

// The length of the object at the start of `text`; kNotFound if it is unterminated.
size_t find_object_length(std::string_view text) {
  static constexpr auto kIsStructural = [] {
    std::array<bool, 256> table{};
    table['"'] = table['{'] = table['}'] = true;
    return table;
  }();
  size_t depth = 0;
  for (size_t offset = 0; offset < text.size();) {
    const char c = text[offset++];
    if (!kIsStructural[static_cast<unsigned char>(c)]) continue;
    if (c == '"') offset = find_string_end(text, offset);
    if (c == '{') ++depth;
    if (c == '}' && --depth == 0) return offset;
  }
  return kNotFound;
}

// PBS prints a job's variables and arguments without escaping them. It prints one member per line,
// so the lines that are invalid JSON can be removed.
std::string remove_invalid_lines(std::string_view record, simdjson::dom::parser& parser) {
  std::string result;
  for (std::string_view line : split(record, '\n')) {
    line = trim(line);
    consume_suffix(line, ",");
    const bool is_closing = line == "}" || line == "]";
    const bool is_opening = line == "{" || line.ends_with(":{") || line.ends_with(": {") ||
                            line.ends_with(":[") || line.ends_with(": [");
    if (line.empty() || (!is_opening && !is_closing &&
                         parser.parse(fmt("{{{}}}", line)).error() != simdjson::SUCCESS))
      continue;
    if (!is_closing && !result.empty() && !result.ends_with('{') && !result.ends_with('['))
      result += ',';
    result += line;
  }
  return result;
}

class JsonStream {
 public:
  explicit JsonStream(ParseContext& context) : context_(context), input_(context.input()) {}

  // Skips whitespace, commas and colons. Returns the next character, or 0 at end of input.
  char peek_char() {
    for (auto text = input_.peek(1); !text.empty(); text = input_.peek(1)) {
      const size_t offset = text.find_first_not_of(" \t\r\n,:");
      input_.skip(offset);
      if (offset != kNotFound) return text[offset];
    }
    return 0;
  }

  std::string consume_name() {
    const std::string_view text = input_.peek(4096);
    const size_t end = std::min(find_string_end(text, 1), text.size());
    std::string name(get_text_before(text.substr(1, end - 1), "\""));
    input_.skip(end);
    return name;
  }

  // Returns false if the input ended inside the object.
  bool consume_object(bool should_repair, std::function_ref<void(JsonValue)> on_record) {
    std::string_view text = input_.peek();
    size_t length = find_object_length(text);
    for (size_t buffered = 0; length == kNotFound && buffered != text.size();) {
      buffered = text.size();
      text = input_.peek(buffered * 2);
      length = find_object_length(text);
    }
    const std::string_view record = text.substr(0, length);
    auto parsed = parser_.parse(record.data(), record.size());
    if (parsed.error() != simdjson::SUCCESS && should_repair && length != kNotFound) {
      const std::string repaired = remove_invalid_lines(record, parser_);
      parsed = parser_.parse(repaired);
    }
    if (parsed.error() == simdjson::SUCCESS) {
      on_record(parsed.value_unsafe());
    } else {
      context_.report_error(
          length == kNotFound ? "the record is truncated" : "the record is not valid JSON",
          input_.line_number() + 1);
    }
    input_.skip(record.size());
    return length != kNotFound;
  }

 private:
  ParseContext& context_;
  InputBuffer& input_;
  simdjson::dom::parser parser_;
};

// The offset after the opening bracket of the member `key`.
size_t find_member_start(std::string_view text, std::string_view key) {
  const std::string quoted = fmt("\"{}\"", key);
  for (size_t offset = text.find(quoted); offset != kNotFound;
       offset = text.find(quoted, offset + 1)) {
    const size_t bracket = text.find_first_not_of(" \t\r\n:", offset + quoted.size());
    if (bracket != kNotFound && (text[bracket] == '[' || text[bracket] == '{')) return bracket + 1;
  }
  return kNotFound;
}

}  // namespace

bool starts_json_object_with(const Lookahead& lookahead, std::string_view key) {
  const std::string_view line = trim(lookahead.line.substr(0, 64));
  return (line == "{" || line.starts_with("{\"") || line.starts_with("{ \"")) &&
         find_member_start(lookahead.text.substr(0, kMaxPreambleSize), key) != kNotFound;
}

void for_each_json_record(ParseContext& context, std::string_view key,
                          std::function_ref<void(std::string_view, JsonValue)> on_record) {
  InputBuffer& input = context.input();
  input.skip(find_member_start(input.peek(), key));
  JsonStream stream(context);
  for (char next = stream.peek_char(); next != ']' && next != '}'; next = stream.peek_char()) {
    const std::string name = next == '"' ? stream.consume_name() : "";
    if (stream.peek_char() != '{') {
      context.report_error(
          stream.peek_char() == 0 ? "the list is truncated" : "expected a JSON object",
          input.line_number() + 1);
      return;
    }
    if (!stream.consume_object(!name.empty(), [&](JsonValue record) { on_record(name, record); }))
      return;
  }
}

void for_each_json_line(ParseContext& context, std::function_ref<void(JsonValue)> on_record) {
  simdjson::dom::parser parser;
  while (const auto line = context.input().read_line()) {
    if (trim(*line).empty() || line->starts_with('#')) continue;
    if (const auto parsed = parser.parse(line->data(), line->size());
        parsed.error() == simdjson::SUCCESS) {
      on_record(parsed.value_unsafe());
    } else {
      context.report_error("the line is not valid JSON");
    }
  }
}

std::string_view JsonStringifier::operator()(JsonResult value) {
  if (std::string_view text; value.get(text) == simdjson::SUCCESS) return text;
  if (std::int64_t integer = 0; value.get(integer) == simdjson::SUCCESS) {
    return numbers_.emplace_back(std::to_string(integer));
  }
  if (double real = 0; value.get(real) == simdjson::SUCCESS) {
    return numbers_.emplace_back(fmt("{:.3f}", real));
  }
  return {};
}

}  // namespace jobfit
