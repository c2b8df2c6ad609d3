#pragma once

#include "commands/command.hpp"
#include "render/table.hpp"

namespace jobfit {

// The --json and --csv flags of a command that prints a table.
struct FormatFlags {
  bool json = false;
  bool csv = false;

  Option make_json_option() { return {"--json", "", "Print JSON", &json}; }
  Option make_csv_option() { return {"--csv", "", "Print CSV", &csv}; }
  Format get_format() const { return json ? Format::json : (csv ? Format::csv : Format::terminal); }
};

}  // namespace jobfit
