#pragma once

// A user's spool directory is named "UID". While another user owns that name in a shared store,
// records go to the first of "UID.1", "UID.2" and so on that no other user owns.

#include <sys/types.h>

#include "base/text.hpp"

namespace jobfit {

inline constexpr int kMaxSpoolDirectoryCount = 1000;

inline std::string format_spool_directory_name(uid_t uid, int index) {
  return index == 0 ? std::to_string(uid) : fmt("{}.{}", uid, index);
}

// The UID in a result of format_spool_directory_name.
inline std::optional<uid_t> parse_spool_directory_name(std::string_view name) {
  std::string_view suffix = name;
  const auto uid = parse_number<uid_t>(consume_until(suffix, '.'));
  const int index = parse_number<int>(suffix).value_or(0);
  return uid && name == format_spool_directory_name(*uid, index) ? uid : std::nullopt;
}

}  // namespace jobfit
