#include "services/agent/async_record_writer.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "services/agent/account.hpp"
#include "services/effective_user.hpp"
#include "store/spool/record.hpp"
#include "store/spool/spool.hpp"

namespace jobfit {
namespace {

Result<> write_as_user(const Path& store, uid_t writer, const Path& name, const std::string& text) {
  const ScopedFileCredentials credentials(writer);
  const Spool spool(store, writer);
  return spool.write(spool.directory() / name, text);
}

// Users can rewrite the records in their own directories, so a shared store's totals use a second
// copy of each final record, in the directory of the store's owner.
Result<> write_site_copy(const StoreLayout& store, const Path& name, const std::string& text) {
  if (!acts_for_users(store) ||
      !decode_record(text).transform(&Measurement::has_ended).value_or(false)) {
    return {};
  }
  struct stat status{};
  if (stat(store.spool().c_str(), &status) != 0)
    return make_errno_error("cannot access {}", store.spool().native());
  return write_as_user(store.root, status.st_uid, name, text);
}

}  // namespace

AsyncRecordWriter::AsyncRecordWriter(Path store, bool must_exist, Path buffer_directory,
                                     ActionLogger& logger)
    : store_(std::move(store)),
      must_exist_(must_exist),
      logger_(logger),
      buffer_(std::move(buffer_directory)) {
  enqueue_drain();
}

void AsyncRecordWriter::enqueue_record(const Measurement& record, uid_t owner) {
  std::string text = encode_record(record);
  text.shrink_to_fit();
  const Bytes size(std::ssize(text));
  const auto task = [this, name = Spool(store_, owner).get_record_path(record).filename(),
                     text = std::move(text), owner] {
    buffer_record(owner, name, text);
    return true;
  };
  buffer_queue_.enqueue_task({task, size, record.id});
}

bool AsyncRecordWriter::wait_until_written(Seconds timeout) {
  return buffer_queue_.wait_until_empty(timeout) && store_queue_.wait_until_empty(timeout);
}

std::int64_t AsyncRecordWriter::get_dropped_count() const {
  return buffer_queue_.get_dropped_count() + store_queue_.get_dropped_count();
}

Bytes AsyncRecordWriter::get_queued_bytes() const {
  return buffer_queue_.get_queued_bytes() + buffer_.size() + store_queue_.get_queued_bytes();
}

void AsyncRecordWriter::buffer_record(uid_t owner, const Path& name, const std::string& text) {
  const Result<> buffered = buffer_.write_record(owner, name, text);
  if (store_queue_.wait_until_empty(Seconds())) queued_names_.clear();
  if (!buffered) {
    queued_names_.insert(name);
    log_warning(buffer_warned_at_, "records are queued in memory: " + buffered.error().message);
    store_queue_.enqueue_task(
        {[=, this] { return try_write_record(owner, name, text); }, Bytes(std::ssize(text)), name});
    return;
  }
  // Cancels the write of any earlier version that is queued in memory.
  if (queued_names_.erase(name) > 0)
    store_queue_.enqueue_task({[] { return true; }, Bytes(), name});
  enqueue_drain();
}

void AsyncRecordWriter::enqueue_drain() {
  const auto drain_buffer = [this] {
    return buffer_.drain_records(std::bind_front(&AsyncRecordWriter::try_write_record, this));
  };
  store_queue_.enqueue_task({drain_buffer, Bytes(), "drain"});
}

bool AsyncRecordWriter::try_write_record(uid_t owner, const Path& name, const std::string& text) {
  const Result<> written = write_record(owner, name, text);
  if (written) {
    if (const Result<> copied = write_site_copy({store_}, name, text); !copied)
      log_warning(store_warned_at_,
                  "the site's totals will lack a record: " + copied.error().message);
  } else {
    log_warning(store_warned_at_, fmt("records wait in {}: {}", buffer_.directory().native(),
                                      written.error().message));
  }
  return written.has_value();
}

void AsyncRecordWriter::log_warning(Instant& warned_at, const std::string& message) {
  if (now() - warned_at < std::chrono::minutes(5)) return;
  warned_at = now();
  logger_.log_message(message);
}

// In a shared store, root writes as the job's owner. Only the owner can then read the record, and
// the write succeeds under NFS root squashing.
Result<> AsyncRecordWriter::write_record(uid_t owner, const Path& name,
                                         const std::string& text) const {
  if (must_exist_ && access(store_.c_str(), F_OK) != 0)
    return make_errno_error("cannot access the configured store {}", store_.native());
  return write_as_user(store_, get_spool_owner({store_}, owner), name, text);
}

}  // namespace jobfit
