#pragma once

#include <map>
#include <string>

#include "analysis/predict/history.hpp"

namespace jobfit::predict {

// The trained state for a site and all its users.
struct Model {
  std::map<std::string, UserHistory, std::less<>> users;
  SiteModel site;

  UserHistory& get_user_history(std::string_view user);
  UserModelView get_user_view(std::string_view user) const;

  // Call in order of end time. `first_request` is the safe policy's first limit for the job.
  void update_site_model(std::string_view user, const TrainingExample& example,
                         std::optional<Bytes> first_request);
};

}  // namespace jobfit::predict
