#include "measure/command_name.hpp"

#include <algorithm>
#include <array>

#include "base/string_scanning.hpp"
#include "base/text.hpp"

namespace jobfit {
namespace {

using Arguments = std::span<const std::string_view>;

constexpr size_t kMaxWordLength = 64;
constexpr std::string_view kShells = "sh bash dash zsh ksh csh tcsh";

// Every member is a list of words.
struct Interpreter {
  std::string_view programs;        // Without a version suffix.
  std::string_view code_letters;    // The short options whose value is program text.
  std::string_view code_options;    // The long ones.
  std::string_view value_options;   // Those whose value is the next argument.
  std::string_view script_options;  // Those whose value names the script.
};
constexpr auto kInterpreters = std::to_array<Interpreter>({
    {"python pypy ipython", "c", "", "-W -X --check-hash-based-pycs", "-m"},
    {"Rscript", "e", "", "", ""},
    {"R", "e", "--args", "-d -g --encoding", "-f --file"},
    {"perl", "e E", "", "-I", ""},
    {"ruby", "e", "", "-I -r -C -E", ""},
    {"node nodejs", "e p", "--eval --print", "-r --require --import", ""},
    {"julia", "e E", "--eval --print", "-t -p -J -L -C --threads --procs --sysimage", ""},
    {"lua luajit", "e", "", "-l", ""},
    {"php", "r", "", "-d -c", "-f"},
    {"java", "", "",
     "-cp -classpath --class-path -p --module-path --upgrade-module-path --add-modules "
     "--add-opens --add-exports --add-reads --patch-module --enable-native-access --source",
     "-jar -m --module"},
    {kShells, "c s", "", "-o +o -O +O --rcfile --init-file", ""},
});

// "python3.12" gives "python", and so do names with ABI flags, such as "python3.13t".
std::string_view strip_version(std::string_view program) {
  if (consume_prefix(program, "python3.")) return "python";
  return program.substr(0, program.find_last_not_of("0123456789.") + 1);
}

// `option` may be a cluster such as "-uc", or have its value attached.
bool has_code_letter(std::string_view option, const Interpreter& interpreter) {
  if (option.starts_with("--") || contains_word(option.substr(0, 2), interpreter.value_options))
    return false;
  return std::ranges::any_of(get_leading_identifier(option.substr(1)), [&](const char& letter) {
    return contains_word({&letter, 1}, interpreter.code_letters);
  });
}

struct Script {
  std::string_view path;  // Empty if the program text is an argument or the standard input.
  size_t index = 0;       // Of the first argument that is not an option of the interpreter.
};

Script find_script(Arguments arguments, const Interpreter& interpreter) {
  for (size_t index = 1; index < arguments.size(); ++index) {
    const std::string_view argument = arguments[index];
    if (argument.starts_with('@')) continue;  // A file of Java options.
    if (!argument.starts_with('-') && !argument.starts_with('+'))
      return {argument == "CMD" ? "" : argument, index};
    const std::string_view option = get_text_before(argument, "=");
    if (contains_word(option, interpreter.script_options)) {
      if (option != argument) return {argument.substr(option.size() + 1), index};
      // Java's -jar only changes the meaning of the first argument that is not an option.
      if (option == "-jar") continue;
      return {index + 1 < arguments.size() ? arguments[index + 1] : "", index};
    }
    if (argument == "-" || contains_word(option, interpreter.code_options) ||
        has_code_letter(argument, interpreter)) {
      return {"", index};
    }
    // In "-euo pipefail", the last letter of the cluster takes the value.
    const bool is_shell_cluster = interpreter.programs == kShells && argument.ends_with('o');
    if (is_shell_cluster || contains_word(argument, interpreter.value_options)) ++index;
  }
  return {"", arguments.size()};
}

const Interpreter* find_interpreter(Arguments arguments) {
  if (arguments.empty()) return nullptr;
  const std::string_view program = strip_version(get_base_name(arguments[0]));
  const auto* const interpreter = std::ranges::find_if(
      kInterpreters, [&](const Interpreter& row) { return contains_word(program, row.programs); });
  return interpreter == kInterpreters.end() ? nullptr : interpreter;
}

}  // namespace

bool is_interpreter_program(std::string_view program) {
  return find_interpreter({&program, 1}) != nullptr;
}

bool is_shell_program(std::string_view program) { return contains_word(program, kShells); }

Arguments get_interpreter_options(Arguments arguments) {
  const Interpreter* const interpreter = find_interpreter(arguments);
  return interpreter == nullptr
             ? Arguments()
             : arguments.first(find_script(arguments, *interpreter).index).subspan(1);
}

std::string get_command_name(Arguments arguments) {
  if (arguments.empty()) return "";
  std::string name(get_base_name(arguments[0]).substr(0, kMaxWordLength));
  const Interpreter* const interpreter = find_interpreter(arguments);
  if (interpreter == nullptr) return name;
  // Rscript immediately executes R with this option first.
  if (name == "R" && arguments.size() > 1 && contains_word(arguments[1], "--no-echo --slave"))
    name = "Rscript";
  const std::string_view script = get_base_name(find_script(arguments, *interpreter).path);
  if (!script.empty()) name.append(" ").append(script.substr(0, kMaxWordLength));
  return name;
}

}  // namespace jobfit
