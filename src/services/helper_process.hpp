#pragma once

#include <sys/types.h>

#include <functional>
#include <initializer_list>

#include "base/file.hpp"

namespace jobfit {

// A forked child that runs one task, and the parent's end of a socket pair to it.
struct HelperProcess {
  pid_t pid = 0;
  Fd socket;
};

// The helper closes all descriptors except its socket and `kept_descriptors`, so it never keeps a
// user's pipe open. It renames itself to `name`, so that `pkill jobfit` does not match it.
Result<HelperProcess> fork_helper(const char* name, std::initializer_list<int> kept_descriptors,
                                  std::function_ref<void(int socket)> task);

}  // namespace jobfit
