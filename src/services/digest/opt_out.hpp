#pragma once

#include <set>

#include "base/config.hpp"

namespace jobfit {

// An opt-out is a marker file in the user's spool directory, where no other user can write.
Result<> set_opted_out(const Path& store, bool is_opted_out);

// The users who have opted out, or whom mail.opt_out lists.
class OptOutList {
 public:
  OptOutList(Path store, const Config& config);

  bool contains(const std::string& login) const;

 private:
  Path store_;
  std::set<std::string> configured_logins_;
  bool may_have_marker_;  // If false, no login needs a lookup in the directory service.
};

}  // namespace jobfit
