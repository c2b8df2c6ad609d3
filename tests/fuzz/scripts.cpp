// Fuzzes each scheduler's directive parser, and the lint rules and their fixes.

#include "analysis/lint/lint.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace jobfit;
  const auto empty_environment = [](const char*) { return std::optional<std::string>(); };
  const auto scheduler = static_cast<Scheduler>(size % get_enum_names(Scheduler{}).size());
  const Submission submission = parse_submission({scheduler, {data, size}}, empty_environment, {});
  const LintFacts facts{.prediction =
                            predict::Prediction{.basis = predict::Basis::similar_jobs,
                                                .retry_sequence = {kGiB * 5},
                                                .required = kGiB * 5,
                                                .recent_runs = {.completed_count = 5,
                                                                .has_same_name = true,
                                                                .max_required = kGiB * 4,
                                                                .median_required = kGiB * 3}}};
  std::ignore = fix_script(submission, facts, empty_environment, {});
  return 0;
}
