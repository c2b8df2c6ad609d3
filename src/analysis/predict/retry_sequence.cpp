#include "analysis/predict/retry_sequence.hpp"

namespace jobfit::predict {
namespace {

// The cost of continuing with one candidate, as a linear function of the remaining time share.
struct Line {
  double slope;
  double intercept;
  size_t candidate_index;

  double evaluate_at(double time_share) const { return slope * time_share + intercept; }
};

// The minimum of a set of lines (the convex hull trick). Lines are added by descending slope and
// queries ascend, so each line is added and removed once, and the total time is linear.
class LowerEnvelope {
 public:
  explicit LowerEnvelope(size_t capacity) { lines_.reserve(capacity); }

  void add_line(const Line& line) {
    while (lines_.size() >= first_index_ + 2 &&
           is_dominated(lines_[lines_.size() - 2], lines_.back(), line)) {
      lines_.pop_back();
    }
    lines_.push_back(line);
  }

  const Line& find_minimum(double time_share) {
    while (first_index_ + 1 < lines_.size() && lines_[first_index_ + 1].evaluate_at(time_share) <=
                                                   lines_[first_index_].evaluate_at(time_share)) {
      ++first_index_;
    }
    return lines_[first_index_];
  }

 private:
  static bool is_dominated(const Line& steep, const Line& middle, const Line& flat) {
    return (flat.intercept - steep.intercept) * (steep.slope - middle.slope) <=
           (middle.intercept - steep.intercept) * (steep.slope - flat.slope);
  }

  std::vector<Line> lines_;
  size_t first_index_ = 0;
};

double to_double(Bytes size) { return static_cast<double>(size.count()); }

}  // namespace

std::vector<CandidateRequest> optimize_retry_sequence(std::span<const CandidateRequest> candidates,
                                                      KillPenalty penalty) {
  const size_t last_index = candidates.size() - 1;
  std::vector<size_t> next_indexes(candidates.size());
  LowerEnvelope envelope(candidates.size());
  envelope.add_line({to_double(candidates[last_index].size), 0, last_index});
  for (size_t i = last_index; i-- > 0;) {
    const CandidateRequest& candidate = candidates[i];
    if (candidate.size == candidates[i + 1].size) continue;
    const Line best = envelope.find_minimum(candidate.exceedance_time_share);
    next_indexes[i] = best.candidate_index;
    envelope.add_line({to_double(candidate.size),
                       best.evaluate_at(candidate.exceedance_time_share) +
                           to_double(penalty.per_kill) * candidate.exceedance_probability +
                           to_double(penalty.per_time_share) * candidate.exceedance_time_share,
                       i});
  }
  std::vector<CandidateRequest> sequence;
  for (size_t i = envelope.find_minimum(1).candidate_index;; i = next_indexes[i]) {
    sequence.push_back(candidates[i]);
    if (i == last_index) return sequence;
  }
}

}  // namespace jobfit::predict
