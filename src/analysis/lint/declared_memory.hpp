#pragma once

// The memory sizes that a script's commands specify in their arguments.

#include "analysis/lint/lint_context.hpp"

namespace jobfit {

struct DeclaredMemory {
  enum class Kind { heap, buffer, node_fraction, step };
  Kind kind{};
  Bytes size;  // On one host.
  int line = 0;
  std::string description;
};

std::vector<DeclaredMemory> find_declared_memory(const LintContext& context);

}  // namespace jobfit
