#include "analysis/lint/declared_memory.hpp"

namespace jobfit {
namespace {

using enum DeclaredMemory::Kind;

void add_heap(const ShellWord& word, std::vector<DeclaredMemory>& declarations) {
  if (const auto size = parse_java_heap_size(word.text)) {
    declarations.push_back({heap, *size, word.line, fmt("a Java heap of {}", *size)});
  }
}

void add_buffer(const LintContext& context, const ShellCommand& command,
                std::vector<DeclaredMemory>& declarations) {
  const auto option = find_buffer_option(command);
  if (!option) return;
  if (option->node_fraction <= 0) {
    declarations.push_back({buffer, option->size, option->line, option->description});
  } else if (!context.resources.exclusive) {
    // If the node sizes are unknown, assume a small node.
    const Bytes node_memory =
        context.nodes.empty() ? kGiB * 64 : context.nodes.types().front().memory;
    declarations.push_back(
        {node_fraction, node_memory * option->node_fraction, option->line, option->description});
  }
}

void add_step(const ShellCommand& command, std::vector<DeclaredMemory>& declarations) {
  const auto options = get_launcher_options(command);
  const auto value = options ? find_option_value(*options, "--mem") : std::nullopt;
  if (!value) return;
  if (const auto size = parse_bytes(value->text, kMiB)) {
    declarations.push_back({step, *size, value->line, fmt("a step of {}", *size)});
  }
}

}  // namespace

std::vector<DeclaredMemory> find_declared_memory(const LintContext& context) {
  std::vector<DeclaredMemory> declarations;
  // Java reads these variables implicitly. Other variables count where they are expanded.
  for (const auto& [name, value] : context.shell.assignments) {
    if (contains_word(name, "_JAVA_OPTIONS JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS NXF_OPTS") ||
        (name == "JAVA_OPTS" && !context.shell.code.contains("$JAVA_OPTS"))) {
      add_heap(value, declarations);
    }
  }
  for (const ShellCommand& command : context.shell.commands) {
    if (classify_parallelism(command) == Parallelism::none || submits_jobs(command)) continue;
    // Only the first component of a heterogeneous job is parsed.
    const auto group = find_option_value(command.words, "--het-group --pack-group");
    if (group && group->text != "0") continue;
    for (const ShellWord& word : command.words) add_heap(word, declarations);
    add_buffer(context, command, declarations);
    if (context.traits.has_step_memory) add_step(command, declarations);
  }
  return declarations;
}

}  // namespace jobfit
