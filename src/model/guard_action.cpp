#include "model/guard_action.hpp"

#include "base/format.hpp"

namespace jobfit {

std::string describe_action(const GuardAction& action, std::string_view subject) {
  const std::string_view confine_verb =
      action.cause == GuardCause::cores ? "confined" : "lowered the priority of";
  const std::array<std::string_view, 3> verbs{"warned", confine_verb, "ended"};
  return fmt("{}{} {}", action.enforced ? "" : "would have ",
             verbs[std::to_underlying(action.step)], subject);
}

}  // namespace jobfit
