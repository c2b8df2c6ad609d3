#pragma once

// The scheduler-independent policy of a submission hook.

#include <optional>
#include <span>
#include <string>

#include "analysis/sizing/recommendation.hpp"
#include "schedulers/hook_protocol.hpp"

namespace jobfit {

enum class HookMode {
  advise,
  fill,  // Sets a missing request, and otherwise only advises.
  take_over,
};
constexpr auto get_enum_names(HookMode) { return std::array{"advise", "fill", "take_over"}; }

// The `hook` settings.
struct HookPolicy {
  HookMode mode{};
  predict::Policy sizing_policy{};
  // Take-over lowers only the reservation. `from_config` gives what the site declares, and
  // load_hook_policy also checks that the site qualifies.
  bool is_limit_kept = false;
  SiteBounds bounds;
  Config::List users;  // If `users` and `groups` are both empty, every user is covered.
  Config::List groups;
  Config::List except_users;
  Config::List queues;
  int refuse_after_overruns = 0;  // 0 disables rejection.

  static HookPolicy from_config(const Config& config);

  bool covers_user(const std::string& user, std::span<const std::string> user_groups) const;
  bool covers_queue(std::string_view queue) const;
};

// Restrictions on what the hook's mode would otherwise do.
struct HookConstraints {
  bool has_opted_out = false;
  std::string unchangeable_reason;  // A clause; empty if the request can be changed.
  // A heap or buffer in an unread script may need the whole request, which is then never lowered.
  bool has_read_script = true;
  std::string reduction_blocker;    // A clause: why the request may be raised, but not lowered.
  std::string opt_out_instruction;  // A clause, for a hook that cannot find the script's marker.
};

struct HookDecision {
  std::optional<MemoryRequest> memory_request;  // Replaces the job's request.
  std::string message;                          // For the user. Contains no job name.
  bool is_rejected = false;
};

// Asks for a reservation if the hook could keep the job's limit.
predict::PredictionOptions make_prediction_options(const HookPolicy& policy,
                                                   const HookConstraints& constraints);

// For a recommendation with a kept limit, the decision is a change or nothing. It is never advice,
// since a reservation that the owner copied into a script would become the limit.
HookDecision decide_hook_action(const JobAttempt& job, const predict::Prediction& prediction,
                                const Recommendation& recommendation, const HookPolicy& policy,
                                const HookConstraints& constraints);

}  // namespace jobfit
