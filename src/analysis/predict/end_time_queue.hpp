#pragma once

#include <cstdint>
#include <functional>
#include <queue>
#include <vector>

namespace jobfit::predict {

// Holds back the attempts of a replay until they have ended, so that no decision sees the future.
// `Attempt` has a TrainingExample `example`.
template <class Attempt>
class EndTimeQueue {
 public:
  void push(Attempt attempt) { entries_.push({std::move(attempt), next_sequence_number_++}); }

  // Removes the attempts that ended strictly before `time`, in seconds since 1970. Calls `on_ended`
  // for each, by end time and then in the order of `push`.
  void pop_ended(std::int64_t time, std::function_ref<void(const Attempt&)> on_ended) {
    for (; !entries_.empty() && entries_.top().attempt.example.end_time < time; entries_.pop())
      on_ended(entries_.top().attempt);
  }

 private:
  struct Entry {
    Attempt attempt;
    std::int64_t sequence_number;

    bool operator>(const Entry& other) const {
      return std::pair(attempt.example.end_time, sequence_number) >
             std::pair(other.attempt.example.end_time, other.sequence_number);
    }
  };

  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> entries_;
  std::int64_t next_sequence_number_ = 0;
};

}  // namespace jobfit::predict
