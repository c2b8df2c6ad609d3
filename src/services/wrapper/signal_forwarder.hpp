#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "base/time.hpp"
#include "services/wrapper/signal_probe.hpp"

namespace jobfit {

// Decides which of the wrapper's signals to forward: those that the SignalProbe does not also
// receive from the same sender within `kMatchTimeout`.
class SignalForwarder {
 public:
  // A scheduler signals a job's processes one after another, on a node that may be overloaded.
  static constexpr Seconds kMatchTimeout{0.1};

  void on_wrapper_signal(SignalInfo info, Seconds time);
  void on_probe_signal(SignalInfo info, Seconds time);

  // Returns the signals to forward at `time`, in order of arrival.
  std::vector<SignalInfo> pop_due_signals(Seconds time);
  std::optional<Seconds> get_next_deadline() const;
  bool has_pending(int number) const;
  // Call when the signal has already taken effect on the command.
  void discard_signal(int number);

 private:
  struct Entry {
    SignalInfo info;
    Seconds time;
  };

  static void match_entry(Entry entry, std::deque<Entry>& others, std::deque<Entry>& unmatched);

  std::deque<Entry> wrapper_signals_;
  std::deque<Entry> probe_signals_;
};

}  // namespace jobfit
