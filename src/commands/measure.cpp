#include <memory>

#include "commands/core_commands.hpp"
#include "render/terminal.hpp"
#include "services/wrapper/script_entry.hpp"

namespace jobfit {
namespace {

struct MeasureOptions {
  std::optional<std::string> name;
  std::optional<std::string> json;
  std::optional<std::string> html;
  std::optional<std::string> store;
  bool quiet = false;
};

Result<int> print_entry_code(const MeasureOptions& options) {
  std::vector<std::string> run_options;
  for (const auto& [name, value] : {std::pair("--name", options.name),
                                    {"--json", options.json},
                                    {"--html", options.html},
                                    {"--store", options.store}}) {
    if (value) run_options.append_range(std::array<std::string, 2>{name, *value});
  }
  if (options.quiet) run_options.emplace_back("--quiet");
  const auto code = make_script_entry_code(std::move(run_options));
  if (code) {
    get_stdout().print_line(*code);
  } else {
    print_message(fmt("the script is not measured: {}. The line belongs above its first command",
                      code.error().message));
  }
  return kExitSuccess;  // A failure would end a script that runs under `csh -e`.
}

}  // namespace

Command make_measure_command() {
  const auto options = std::make_shared<MeasureOptions>();
  return {
      .name = "measure",
      .summary = "Measure a whole job script, from one line above its first command",
      .examples =
          "  eval \"$(jobfit measure)\"\n"
          "  eval \"`jobfit measure`\"     # in csh",
      .options = {{"--name", "NAME", "Save the measurement under this job name", &options->name},
                  {"--json", "FILE", "Also write the result to FILE, as JSON", &options->json},
                  {"--html", "FILE", "Also write it to FILE, as a web page", &options->html},
                  {"--store", "DIR", "Keep the record in this store", &options->store},
                  {"-q,--quiet", "", "Print no summary", &options->quiet}},
      .action = [options] { return print_entry_code(*options); }};
}

}  // namespace jobfit
