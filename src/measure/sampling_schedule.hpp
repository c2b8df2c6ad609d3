#pragma once

#include <algorithm>

#include "base/bytes.hpp"
#include "base/time.hpp"

namespace jobfit {

// A CPU time budget that holds up to `burst`, and gains `rate` CPU seconds per elapsed second.
class TokenBucket {
 public:
  TokenBucket(Seconds burst, double rate) : burst_(burst), rate_(rate), tokens_(burst) {}

  Seconds get_tokens(Seconds time) const {
    return std::min(burst_, tokens_ + (time - consumed_at_) * rate_);
  }
  void consume_tokens(Seconds cost, Seconds time) {
    tokens_ = get_tokens(time) - cost;
    consumed_at_ = time;
  }

 private:
  Seconds burst_;
  double rate_;
  Seconds tokens_;
  Seconds consumed_at_{};
};

// Decides when to sample. A wake-up costs more than a sample, so the rate is low except while
// several processes grow: high-water marks cannot show whether their peaks overlap.
class SamplingSchedule {
 public:
  void record_growth(Seconds time) { last_growth_at_ = time; }

  // Returns the delay after a sample that used `cost` of CPU time. `enforces_limit` shortens it.
  Seconds compute_delay(Seconds cost, Seconds time, bool enforces_limit);

 private:
  TokenBucket budget_{Seconds(0.12), 0.004};
  Seconds average_cost_{};
  Seconds last_growth_at_{-1e9};
};

// Decides when to read smaps, which walks the page tables.
class SmapsSchedule {
 public:
  struct State {
    Bytes total;
    Bytes peak;
    Bytes uncertainty;
    Bytes expected_growth;
    Bytes walk_size;  // The RSS of the processes to read.
    bool is_rising;   // `uncertainty` grew in the last sample.
  };

  bool is_due(const State& state, Seconds time) const;
  void record_read(const State& state, Bytes peak_increase, Seconds cost, Seconds time);

 private:
  TokenBucket budget_{Seconds(0.25), 0.01};
  Seconds cost_per_gib_{0.007};
  Seconds last_read_at_{};
  double backoff_factor_ = 0;  // A read beyond the budget waits this multiple of its cost.
};

// The smallest change in `peak` that justifies reading more than `stat` and `status`.
constexpr Bytes compute_tolerance(Bytes peak) { return std::max(peak / 200, kKiB * 512); }

}  // namespace jobfit
