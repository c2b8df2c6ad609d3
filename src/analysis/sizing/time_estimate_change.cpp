#include "analysis/sizing/time_estimate_change.hpp"

#include "base/text.hpp"
#include "schedulers/resource_syntax.hpp"

namespace jobfit {

std::optional<OptionChange> make_time_estimate_change(const Submission& submission,
                                                      const predict::ResourcePrediction& prediction,
                                                      const Config& config) {
  const ResourceSyntax& syntax = get_resource_syntax(submission.scheduler);
  const auto has_option = [&](std::string_view key) {
    return submission.find_option(key) != nullptr;
  };
  // Without a limit of the job's own, an estimate might exceed the queue's default limit.
  const auto limit = submission.resources.time_limit;
  if (syntax.estimate_option.empty() || !prediction.time_estimate || !limit ||
      has_option(syntax.estimate_option) ||
      std::ranges::any_of(split_words(syntax.conflicting_time_options), has_option)) {
    return std::nullopt;
  }
  const auto min_estimate =
      syntax.get_min_estimate != nullptr ? syntax.get_min_estimate(*limit, config) : Seconds();
  if (!min_estimate) return std::nullopt;
  const Seconds estimate =
      std::chrono::ceil<std::chrono::minutes>(std::max(*prediction.time_estimate, *min_estimate));
  if (estimate >= *limit) return std::nullopt;
  return OptionChange{.key = std::string(syntax.estimate_option),
                      .value = syntax.format_time(estimate)};
}

}  // namespace jobfit
