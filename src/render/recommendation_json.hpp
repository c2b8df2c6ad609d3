#pragma once

#include "analysis/sizing/recommendation.hpp"
#include "analysis/sizing/resource_changes.hpp"
#include "base/json.hpp"
#include "model/finding.hpp"

namespace jobfit {

inline void to_json(Json& json, const Finding& finding) {
  json = {{"code", finding.code},
          {"message", finding.message},
          {"evidence", finding.evidence},
          {"fix", make_nullable_json(finding.fix)}};
}

inline Json serialize_recommendation(const Recommendation& recommendation) {
  return {{"requested_bytes", recommendation.memory_request.request},
          {"limit_bytes", recommendation.memory_request.limit},
          {"directive", recommendation.directive},
          {"reason", recommendation.reason},
          {"nodes_that_fit", recommendation.fitting_node_count}};
}

inline void to_json(Json& json, const ResourceReason& reason) {
  json = {{"code", reason.issue}, {"reason", reason.text}};
}

inline Json serialize_changes(const ResourceChanges& changes) {
  return {{"cores", changes.cores},
          {"time_limit_seconds", changes.time_limit},
          {"issues", changes.reasons},
          {"directives", changes.directives}};
}

}  // namespace jobfit
