#pragma once

#include <string>

namespace jobfit {

// A diagnostic about a job.
struct Finding {
  std::string code;      // Stable, and listed in docs/findings.md.
  std::string message;   // One sentence.
  std::string evidence;  // The values that support `message`.
  std::string fix;       // The recommended action; may be empty.
};

}  // namespace jobfit
