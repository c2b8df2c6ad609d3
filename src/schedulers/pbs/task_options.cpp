#include "schedulers/pbs/task_options.hpp"

#include "base/string_scanning.hpp"
#include "base/text.hpp"

namespace jobfit::pbs {

std::vector<std::string_view> split_task_options(std::string_view options) {
  std::vector<std::string_view> values;
  for (size_t offset = 0; (offset = options.find("tasks=")) != std::string_view::npos;) {
    options.remove_prefix(offset);
    values.push_back(get_text_before(get_first_word(options), "-L"));
    options.remove_prefix(values.back().size());
  }
  return values;
}

std::string format_task_options(std::string_view options) {
  std::string text;
  for (const std::string_view value : split_task_options(options))
    text.append(text.empty() ? "-L " : " -L ").append(value);
  return text;
}

}  // namespace jobfit::pbs
