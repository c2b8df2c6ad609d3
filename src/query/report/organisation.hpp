#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/file.hpp"

namespace jobfit {

// Maps users, accounts and groups to a tree of units, which are paths such as "Science/Physics".
class Organisation {
 public:
  // A line is a user, "account:NAME" or "group:NAME", followed by a path or one cell per level.
  // `file_name` is for error messages.
  static Result<Organisation> parse(std::string_view text, std::string_view file_name);
  static Result<Organisation> read(const Path& file);

  // The unit of the first of `user`, `account` and `group` that is listed. Empty if none is.
  std::string find_unit(std::string_view user, std::string_view account,
                        std::string_view group) const;

  // The unit of each "user:NAME", "account:NAME" and "group:NAME".
  const std::map<std::string, std::string>& members() const { return units_; }

 private:
  std::map<std::string, std::string> units_;
};

// Converts "Science / Physics" to "Science/Physics".
std::string normalize_unit_path(std::string_view text);

}  // namespace jobfit
