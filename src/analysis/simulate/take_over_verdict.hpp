#pragma once

// Decides from a backtest whether a site should turn on take-over.

#include <map>

#include "analysis/simulate/plan_score.hpp"
#include "analysis/simulate/queue_comparison.hpp"

namespace jobfit::simulate {

enum class TakeOverAdvice { turn_on, turn_on_for_users, do_not_turn_on, cannot_tell };
constexpr auto get_enum_names(TakeOverAdvice) {
  return std::array{"turn_on", "turn_on_for_users", "do_not_turn_on", "cannot_tell"};
}

struct TakeOverVerdict {
  TakeOverAdvice advice{};
  std::string reason;                 // Sentences.
  std::vector<std::string> users;     // For turn_on_for_users.
  std::vector<std::string> settings;  // TOML lines, if the advice is to turn it on.
};

using ScoresByLabel = std::map<std::string, PlanScore, std::less<>>;

// `queues` is absent if the nodes are unknown. `hook` has the settings that were evaluated.
TakeOverVerdict decide_take_over(const PlanScore& total, const ScoresByLabel& scores_by_user,
                                 const std::optional<QueueComparison>& queues,
                                 const HookPolicy& hook);

}  // namespace jobfit::simulate
