#include "schedulers/resource_syntax.hpp"

#include "base/format.hpp"

namespace jobfit {

OptionChange make_option_change(const Submission& submission, std::string_view key,
                                std::string value) {
  OptionChange change{.key = std::string(key), .value = std::move(value)};
  if (const SubmitOption* option = submission.find_option(key))
    change.option = option - submission.options.data();
  return change;
}

std::string format_clock_time(Seconds time) {
  const auto seconds = std::chrono::ceil<std::chrono::seconds>(time).count();
  return fmt("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

}  // namespace jobfit
