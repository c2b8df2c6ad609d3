#pragma once

#include <set>

#include "model/measurement.hpp"
#include "services/agent/action_logger.hpp"
#include "services/agent/record_buffer.hpp"

namespace jobfit {

// Writes the agent's records to the spool, through a buffer on the local disk. While the store is
// unavailable or hung they stay in that buffer or, if it cannot be written, in a bounded queue.
class AsyncRecordWriter {
 public:
  // With `must_exist`, `store` is never created: it may belong on a file system that is unmounted.
  AsyncRecordWriter(Path store, bool must_exist, Path buffer_directory, ActionLogger& logger);

  void enqueue_record(const Measurement& record, uid_t owner);
  // Returns whether every record reached the store. Each of the two stages may take `timeout`.
  bool wait_until_written(Seconds timeout);

  std::int64_t get_dropped_count() const;
  Bytes get_queued_bytes() const;

 private:
  void buffer_record(uid_t owner, const Path& name, const std::string& text);
  void enqueue_drain();
  bool try_write_record(uid_t owner, const Path& name, const std::string& text);
  Result<> write_record(uid_t owner, const Path& name, const std::string& text) const;
  void log_warning(Instant& warned_at, const std::string& message);

  Path store_;
  bool must_exist_;
  ActionLogger& logger_;
  RecordBuffer buffer_;
  std::set<Path> queued_names_;  // Of the records that may be in `store_queue_`.
  Instant buffer_warned_at_;
  Instant store_warned_at_;
  BoundedTaskQueue buffer_queue_{kMiB * 4};
  BoundedTaskQueue store_queue_{kMiB * 4};
};

}  // namespace jobfit
