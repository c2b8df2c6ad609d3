#pragma once

#include "base/string_scanning.hpp"
#include "base/subprocess.hpp"
#include "base/text.hpp"

namespace jobfit {

// The error for a run of `program` that failed, with the first line of its message.
inline std::unexpected<Error> make_command_error(std::string_view program,
                                                 const SubprocessResult& result) {
  const std::string_view message = trim(result.error_output);
  return make_error("{} failed with status {}: {:.300}", program, result.exit_code,
                    get_text_before(message.empty() ? trim(result.output) : message, "\n"));
}

}  // namespace jobfit
