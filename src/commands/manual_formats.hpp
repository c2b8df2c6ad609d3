#pragma once

#include <span>
#include <string>

#include "base/enum_names.hpp"
#include "commands/command.hpp"

namespace jobfit {

enum class ManualFormat { markdown, man, bash, zsh, fish };
constexpr auto get_enum_names(ManualFormat) {
  return std::array{"markdown", "man", "bash", "zsh", "fish"};
}

// Generates a reference page or a completion script from the argument parser's definitions.
std::string render_manual(std::span<const Command> commands, ManualFormat format);

}  // namespace jobfit
