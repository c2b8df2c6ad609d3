#pragma once

// Extracts the memory setting and the rank of a process from its arguments and environment.

#include <optional>
#include <span>
#include <string_view>

#include "model/memory_setting.hpp"

namespace jobfit {

// Whether parse_memory_setting may return a value for a process named `program`.
bool has_memory_setting(std::string_view program);

// `environment` has the format of /proc/PID/environ. The result has no peak.
std::optional<MemorySetting> parse_memory_setting(std::string_view program,
                                                  std::span<const std::string_view> arguments,
                                                  std::string_view environment);

std::optional<int> parse_rank_index(std::string_view environment);

}  // namespace jobfit
