#pragma once

#include "analysis/predict/end_time_queue.hpp"
#include "analysis/predict/model.hpp"

namespace jobfit::predict {

// The model of a replay or a simulation, which learns from each attempt once that has ended.
class OnlineModel {
 public:
  struct Attempt {
    std::string user;
    TrainingExample example;
    std::optional<Bytes> first_limit;  // See Model::update_site_model.
  };

  void add_attempt(Attempt attempt) { untrained_.push(std::move(attempt)); }

  // Trains on the attempts that ended strictly before `time`, and calls `on_trained` for each.
  void train_until(std::int64_t time, std::function_ref<void(const Attempt&)> on_trained) {
    untrained_.pop_ended(time, [&](const Attempt& attempt) {
      model_.get_user_history(attempt.user).add_example(attempt.example);
      model_.update_site_model(attempt.user, attempt.example, attempt.first_limit);
      on_trained(attempt);
    });
  }

  UserModelView get_user_view(std::string_view user) const { return model_.get_user_view(user); }

 private:
  Model model_;
  EndTimeQueue<Attempt> untrained_;
};

}  // namespace jobfit::predict
