#include "search.hpp"

#include "base/format.hpp"

namespace jobfit::tune {
namespace {

using predict::Tuning;

struct Parameter {
  std::string_view name;
  double Tuning::* member;
  double initial_value;  // An order of magnitude, so that the search starts from no tuned value.
  double max_value = 1000;
};

constexpr std::array kParameters{
    Parameter{"same_request_pseudocount", &Tuning::same_request_pseudocount, 1},
    Parameter{"tier_pseudocount", &Tuning::tier_pseudocount, 10},
    Parameter{"related_pseudocount", &Tuning::related_pseudocount, 1},
    Parameter{"extrapolation_discount", &Tuning::extrapolation_discount, 1},
    Parameter{"concurrent_weight", &Tuning::concurrent_weight, 0.3, 1},
    Parameter{"burst_novelty", &Tuning::burst_novelty, 0.1},
    Parameter{"input_novelty", &Tuning::input_novelty, 0.1},
    Parameter{"max_unrelated_weight", &Tuning::max_unrelated_weight, 0.3, 0.9},
    Parameter{"recency_scale", &Tuning::recency_scale, 10},
    Parameter{"wide_recency_scale", &Tuning::wide_recency_scale, 100},
    Parameter{"input_distance_scale", &Tuning::input_distance_scale, 0.1},
    Parameter{"request_distance_scale", &Tuning::request_distance_scale, 0.3},
    Parameter{"input_slope_prior", &Tuning::input_slope_prior, 0.3, 1.5},
    Parameter{"slope_shrinkage", &Tuning::slope_shrinkage, 0.3},
    Parameter{"prior_slope_error", &Tuning::prior_slope_error, 0.1},
    Parameter{"input_slope_damping", &Tuning::input_slope_damping, 0.3, 1},
    Parameter{"absolute_bandwidth_mib", &Tuning::absolute_bandwidth_mib, 3},
    Parameter{"small_sample_bandwidth", &Tuning::small_sample_bandwidth, 0.03},
    Parameter{"other_name_bandwidth", &Tuning::other_name_bandwidth, 0.1},
    Parameter{"deviation_bandwidth", &Tuning::deviation_bandwidth, 0.1},
    Parameter{"censoring_bandwidth", &Tuning::censoring_bandwidth, 1},
    Parameter{"extrapolation_bandwidth", &Tuning::extrapolation_bandwidth, 1},
    Parameter{"unrelated_bandwidth", &Tuning::unrelated_bandwidth, 0.1},
    Parameter{"tail_weight", &Tuning::tail_weight, 0.1, 0.5},
    Parameter{"tail_bandwidth_ratio", &Tuning::tail_bandwidth_ratio, 10},
    Parameter{"time_weight", &Tuning::time_weight, 0.3, 1},
    Parameter{"early_finisher_bias", &Tuning::early_finisher_bias, 0.3},
    Parameter{"lean_kill_penalty", &Tuning::lean_kill_penalty, 0.1},
    Parameter{"prior_shape", &Tuning::prior_shape, 1},
    Parameter{"work_kill_penalty", &Tuning::work_kill_penalty, 1},
    Parameter{"site_kill_penalty", &Tuning::site_kill_penalty, 1},
    Parameter{"max_kill_probability", &Tuning::max_kill_probability, 0.1, 0.2},
};
static_assert(kParameters.size() * sizeof(double) == sizeof(Tuning));

// One attempt to change each parameter.
struct Pass {
  double step_factor;
  double goal_weight;  // Small at first, since a full penalty traps the search in local minima.
};
constexpr std::array kCoarsePasses{Pass{3, 0.2}, Pass{2, 0.2}};
constexpr std::array kFinePasses{Pass{1.6, 1}, Pass{1.25, 1}};

// A smaller gain in mean loss is mostly noise from a few large jobs, so it would overfit.
constexpr double kMinImprovement = 0.001;
// So that one long trace does not take most of the time.
constexpr size_t kMaxJobCount = 13'000;
constexpr size_t kMaxJobCountWithoutRequests = 6000;
constexpr size_t kMaxLeanJobCount = 3000;
constexpr double kLeanWeight = 0.3;  // Of its waste, relative to the default policy's loss.

double compute_mean_loss(std::span<const Scenario* const> scenarios, const Tuning& tuning,
                         double goal_weight) {
  double total = 0;
  for (const Scenario* scenario : scenarios) {
    const auto score_policy = [&](predict::Policy policy, size_t max_job_count) {
      return score_jobs(
          scenario->jobs | std::views::take(max_job_count),
          {.policy = policy, .decision_time = scenario->decision_time, .tuning = &tuning});
    };
    total += compute_loss(
        score_policy(predict::Policy::safe,
                     scenario->jobs.front().request ? kMaxJobCount : kMaxJobCountWithoutRequests),
        goal_weight);
    if (scenario->decision_time != predict::DecisionTime::submit) continue;
    const Score lean = score_policy(predict::Policy::lean, kMaxLeanJobCount);
    total += kLeanWeight * std::log(lean.comparison.suggested.wasted_gib_hours);
  }
  return total / static_cast<double>(scenarios.size());
}

Tuning run_pass(Tuning best, Pass pass, std::span<const Scenario* const> scenarios) {
  double best_loss = compute_mean_loss(scenarios, best, pass.goal_weight);
  for (const Parameter& parameter : kParameters) {
    for (const double factor : {pass.step_factor, 1 / pass.step_factor}) {
      Tuning trial = best;
      trial.*parameter.member = std::min(best.*parameter.member * factor, parameter.max_value);
      const double loss = compute_mean_loss(scenarios, trial, pass.goal_weight);
      if (loss > best_loss - kMinImprovement) continue;
      best = trial;
      best_loss = loss;
      break;
    }
  }
  return best;
}

}  // namespace

Tuning refine_tuning(Tuning tuning, std::span<const Scenario* const> scenarios) {
  for (const Pass pass : kFinePasses) tuning = run_pass(tuning, pass, scenarios);
  return tuning;
}

Tuning search_tuning(std::span<const Scenario* const> scenarios) {
  Tuning tuning;
  for (const Parameter& parameter : kParameters) tuning.*parameter.member = parameter.initial_value;
  for (const Pass pass : kCoarsePasses) tuning = run_pass(tuning, pass, scenarios);
  return refine_tuning(tuning, scenarios);
}

std::string format_tuning(const Tuning& tuning) {
  std::string text;
  for (const Parameter& parameter : kParameters)
    text += fmt("  double {} = {:.4g};\n", parameter.name, tuning.*parameter.member);
  return text;
}

}  // namespace jobfit::tune
