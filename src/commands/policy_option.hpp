#pragma once

#include "analysis/predict/predict.hpp"
#include "commands/command.hpp"

namespace jobfit {

// The --policy option of the commands that use the predictor.
struct PolicyOption {
  std::string name = "safe";

  Option make_option() {
    return {"--policy", "POLICY",
            "safe (the default) is rarely killed; lean wastes least, given retries", &name,
            list_enum_names<predict::Policy>()};
  }
  predict::Policy get_policy() const { return parse_enum_name<predict::Policy>(name).value(); }
};

}  // namespace jobfit
