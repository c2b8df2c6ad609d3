#include "render/diagnostics.hpp"

#include "base/text.hpp"

namespace jobfit {

std::string get_script_name(const Submission& submission) {
  if (submission.is_command) return "<command line>";
  return submission.file.empty() ? "<stdin>" : submission.file;
}

void print_diagnostics(const Stream& stream, const Submission& submission,
                       std::span<const Diagnostic> diagnostics) {
  const std::vector<ScriptLine> lines = split_script_lines(submission.script);
  const std::string name = sanitize_text(get_script_name(submission));
  for (const Diagnostic& diagnostic : diagnostics) {
    const TextStyle style = std::array{TextStyle::dim, TextStyle::warning,
                                       TextStyle::error}[std::to_underlying(diagnostic.severity)];
    const std::string location =
        diagnostic.line > 0 ? fmt("{}:{}", name, diagnostic.line) : "<command line>";
    stream.print_line(fmt("{}: {} [{}]", stream.colorize(TextStyle::bold, location),
                          stream.colorize(style, get_enum_name(diagnostic.severity)),
                          diagnostic.code));
    if (diagnostic.line > 0) {
      std::string text(trim(lines[diagnostic.line - 1].text).substr(0, 4 * kTerminalWidth));
      std::ranges::replace(text, '\t', ' ');
      stream.print_line(stream.colorize(
          TextStyle::dim, "  | " + truncate_text(sanitize_text(text), kTerminalWidth - 4)));
    }
    stream.print(wrap_text(diagnostic.message, "  "));
    if (!diagnostic.fix.empty()) stream.print(wrap_text(diagnostic.fix, "  Fix: "));
    stream.print_line();
  }
}

std::string format_gcc_diagnostic(const Submission& submission, const Diagnostic& diagnostic) {
  return sanitize_text(fmt("{}:{}:1: {}: {}{}{} [{}]", get_script_name(submission),
                           std::max(diagnostic.line, 1), get_enum_name(diagnostic.severity),
                           diagnostic.message, diagnostic.fix.empty() ? "" : " ", diagnostic.fix,
                           diagnostic.code));
}

}  // namespace jobfit
