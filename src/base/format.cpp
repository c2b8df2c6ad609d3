#include "base/format.hpp"

namespace jobfit {

std::string format_type_erased(std::string_view pattern, std::format_args arguments) {
  return std::vformat(pattern, arguments);
}

}  // namespace jobfit
