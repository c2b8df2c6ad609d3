#include "analysis/predict/resource_prediction.hpp"

#include "analysis/predict/feature_completion.hpp"
#include "analysis/predict/recent_demand.hpp"
#include "analysis/predict/time_estimate.hpp"

namespace jobfit::predict {

ResourcePrediction predict_resources(const JobFeatures& job, std::uint32_t submit_time,
                                     const UserModelView& user_model) {
  const JobFeatures features = complete_features(job, user_model.examples);
  return {summarize_recent_demand(features, user_model.examples),
          estimate_run_time(features, submit_time, user_model.examples,
                            user_model.site.log_time_penalty_scale)};
}

}  // namespace jobfit::predict
