#include "services/wrapper/checkpointer.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>

#include "store/spool/record.hpp"

namespace jobfit {

CheckpointSchedule::CheckpointSchedule(unsigned seed, int rank_count)
    : random_(seed),
      rank_count_(rank_count),
      interval_scale_(compute_checkpoint_interval({}, rank_count) / Seconds(1)),
      next_periodic_at_(0.25 * interval_scale_) {}

bool CheckpointSchedule::is_due(const Progress& progress, Seconds time) const {
  if (time >= next_periodic_at_ || (progress.signal_count > saved_.signal_count && tokens_ > -10))
    return true;
  const Bytes level = std::max(progress.peak, progress.enforced_peak);
  const bool near_limit = progress.limit && level > *progress.limit * 0.8;
  const auto has_grown = [&](Bytes Progress::* field) {
    return progress.*field > saved_.*field * (near_limit ? 1.05 : 1.25) + kMiB * 4;
  };
  const Seconds min_interval = Seconds(near_limit ? 0.05 : 0.5) * interval_scale_;
  return (has_grown(&Progress::peak) || has_grown(&Progress::enforced_peak)) &&
         time - saved_at_ > min_interval && tokens_ > (near_limit ? 0 : 10);
}

void CheckpointSchedule::record_save(const Progress& progress, Seconds time) {
  const double refill = (time - saved_at_) / Seconds(60 * interval_scale_);
  tokens_ = std::min(tokens_ + refill - (time < next_periodic_at_ ? 1 : 0), 20.0);
  const double jitter = std::uniform_real_distribution(0.75, 1.25)(random_);
  next_periodic_at_ = time + compute_checkpoint_interval(time, rank_count_) * jitter;
  saved_at_ = time;
  saved_ = progress;
}

bool Checkpointer::is_busy() { return !reap_helper(Seconds()); }

// Returns whether no helper is still running after `timeout`.
bool Checkpointer::reap_helper(Seconds timeout) {
  if (!helper_) return true;
  pollfd ready{helper_->socket.get(), POLLIN, 0};
  if (poll(&ready, 1, static_cast<int>(timeout.count() * 1000)) <= 0) return false;
  std::array<char, 1024> error_message;
  const ssize_t length = recv(ready.fd, error_message.data(), error_message.size(), 0);
  result_ =
      length > 0 ? make_error("{}", std::string_view(error_message.data(), length)) : Result<>();
  waitpid(helper_->pid, nullptr, 0);
  if (result_) written_bytes_ += pending_bytes_;
  helper_.reset();
  return true;
}

void Checkpointer::save_checkpoint(const Measurement& measurement) {
  const std::string text = encode_record(measurement);
  const Path file = spool_.get_record_path(measurement);
  const int previous_socket = helper_ ? helper_->socket.get() : -1;
  auto helper = fork_helper("checkpoint", {previous_socket}, [&](int socket) {
    // Wait for the previous helper, so that its write cannot overwrite this one.
    if (pollfd done{previous_socket, POLLIN, 0}; previous_socket >= 0) poll(&done, 1, -1);
    const Result<> written = spool_.write(file, text);
    if (written) return;
    send(socket, written.error().message.data(), written.error().message.size(), MSG_NOSIGNAL);
  });
  if (!helper) {
    result_ = propagate_error(helper);
    return;
  }
  helper_ = std::move(*helper);
  started_ = now();
  pending_bytes_ = Bytes(std::ssize(text));
}

Result<> Checkpointer::save_final_record(const Measurement& measurement) {
  constexpr Seconds kTimeout{1};
  const bool is_stalled = is_busy() && now() - started_ > kTimeout;
  save_checkpoint(measurement);
  if (reap_helper(is_stalled ? Seconds() : kTimeout)) return result_;
  return make_error("timed out while writing the record to {}", spool_.directory().native());
}

}  // namespace jobfit
