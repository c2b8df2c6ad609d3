#include "services/wrapper/signal_forwarder.hpp"

#include <algorithm>

namespace jobfit {

void SignalForwarder::match_entry(Entry entry, std::deque<Entry>& others,
                                  std::deque<Entry>& unmatched) {
  const auto duplicate = std::ranges::find(others, entry.info, &Entry::info);
  if (duplicate == others.end()) {
    unmatched.push_back(entry);
  } else {
    others.erase(duplicate);
  }
}

void SignalForwarder::on_wrapper_signal(SignalInfo info, Seconds time) {
  match_entry({info, time}, probe_signals_, wrapper_signals_);
}

void SignalForwarder::on_probe_signal(SignalInfo info, Seconds time) {
  match_entry({info, time}, wrapper_signals_, probe_signals_);
}

std::vector<SignalInfo> SignalForwarder::pop_due_signals(Seconds time) {
  std::erase_if(probe_signals_,
                [&](const Entry& entry) { return entry.time + kMatchTimeout <= time; });
  std::vector<SignalInfo> due;
  for (; !wrapper_signals_.empty() && wrapper_signals_.front().time + kMatchTimeout <= time;
       wrapper_signals_.pop_front()) {
    due.push_back(wrapper_signals_.front().info);
  }
  return due;
}

std::optional<Seconds> SignalForwarder::get_next_deadline() const {
  const std::deque<Entry>& pending = wrapper_signals_.empty() ? probe_signals_ : wrapper_signals_;
  if (pending.empty()) return std::nullopt;
  return pending.front().time + kMatchTimeout;
}

bool SignalForwarder::has_pending(int number) const {
  return std::ranges::contains(wrapper_signals_, number,
                               [](const Entry& entry) { return entry.info.number; });
}

void SignalForwarder::discard_signal(int number) {
  std::erase_if(wrapper_signals_, [&](const Entry& entry) { return entry.info.number == number; });
}

}  // namespace jobfit
