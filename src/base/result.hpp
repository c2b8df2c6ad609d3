#pragma once

#include <cerrno>
#include <expected>
#include <string>
#include <system_error>

#include "base/format.hpp"

namespace jobfit {

// `message` names the cause for the user, without an initial capital or a full stop.
struct Error {
  std::string message;
  std::error_code code;  // Set if a system call failed.
};

template <class T = void>
using Result = std::expected<T, Error>;

template <class... Arguments>
std::unexpected<Error> make_error(std::format_string<const Arguments&...> pattern,
                                  const Arguments&... arguments) {
  return std::unexpected(Error{.message = fmt(pattern, arguments...)});
}

// Like make_error, but appends the description of errno.
template <class... Arguments>
std::unexpected<Error> make_errno_error(std::format_string<const Arguments&...> pattern,
                                        const Arguments&... arguments) {
  const std::error_code code(errno, std::generic_category());
  return std::unexpected(Error{fmt(pattern, arguments...) + ": " + code.message(), code});
}

// Converts the error of `result` to any Result type.
template <class T>
std::unexpected<Error> propagate_error(const Result<T>& result) {
  return std::unexpected(result.error());
}

}  // namespace jobfit
