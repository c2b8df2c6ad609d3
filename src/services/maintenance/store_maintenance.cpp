#include "services/maintenance/store_maintenance.hpp"

#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/host.hpp"
#include "base/text.hpp"
#include "services/ingest/ingest.hpp"
#include "services/mail_log.hpp"
#include "store/history/sharing.hpp"
#include "store/node_status_files.hpp"

namespace jobfit {
namespace {

Result<> switch_to_owner(const Path& store, const std::string& owner) {
  const auto uid = find_user_id(owner);
  if (!uid) return make_error("--owner: there is no user named {}", owner);
  if (uid == geteuid()) return {};
  if (geteuid() != 0) return make_error("only root can make a store for {}", owner);
  const auto entry = find_user(*uid);
  const gid_t gid = entry ? entry->gid : *uid;
  umask(022);  // Every user must be able to traverse the parent directories.
  if (auto created = make_directory(store, 0700); !created) return created;
  std::error_code ignored;
  if (is_empty(store, ignored) && lchown(store.c_str(), *uid, gid) != 0) {
    return make_errno_error("cannot change the owner of {} to {}", store.native(), owner);
  }
  if (setgroups(0, nullptr) != 0 || setgid(gid) != 0 || setuid(*uid) != 0) {
    return make_errno_error("cannot switch to user {}", owner);
  }
  return {};
}

Result<StoreWriter> open_writer(const Path& store,
                                Verification verification = Verification::file_sizes) {
  return StoreWriter::open(store, [] { return true; }, verification);
}

Result<std::int64_t> count_jobs(const StoreLayout& store, const ScanFilter& filter) {
  StoredTable<JobRow> jobs(store.history());
  const auto files = jobs.open_all_blocks();
  if (!files) return propagate_error(files);
  std::int64_t job_count = 0;
  for (const parquet::Reader* file : *files) {
    for (size_t group = 0; group < file->groups().size(); ++group) {
      const auto rows = filter.select_rows(*file, group);
      if (!rows) return propagate_error(rows);
      job_count += std::ssize(*rows);
    }
  }
  return job_count;
}

Result<> rebuild_advice_tables(const Path& store) {
  return update_mail_log(store, [](const MailLog& log) { return log.write_tables(); });
}

}  // namespace

Result<> check_store_exists(const Path& store) {
  if (access(store.c_str(), F_OK) == 0) return {};
  return make_errno_error("cannot open the store {}", store.native());
}

Result<> set_up_shared_store(const Path& store, const std::optional<std::string>& owner,
                             const Config& config) {
  const Result<> shared =
      (owner ? switch_to_owner(store, *owner) : Result<>())
          .and_then([&] { return open_writer(store); })
          .and_then([](const StoreWriter& writer) { return share_store(writer.layout()); })
          .and_then([&] { return rebuild_advice_tables(store); });
  if (!shared) return shared;
  return ingest_records({.store = store, .spool_only = true}, config)
      .transform([](const IngestResult&) {});
}

Result<CheckResult> check_store(const Path& store) {
  const auto writer = check_store_exists(store).and_then(
      [&] { return open_writer(store, Verification::contents); });
  if (!writer) return propagate_error(writer);
  if (const auto rebuilt = rebuild_advice_tables(store); !rebuilt) return propagate_error(rebuilt);
  const auto job_count = count_jobs(writer->layout(), {});
  if (!job_count) return propagate_error(job_count);
  const auto future_count = count_jobs(writer->layout(), {.since = get_max_record_time()});
  if (!future_count) return propagate_error(future_count);
  CheckResult result{writer->damage().messages,
                     writer->damage().has_lost_files() || *future_count > 0, *job_count};
  if (*future_count > 0) {
    result.messages.push_back(
        fmt("found {} dated more than a day ahead: run `jobfit store prune --future`",
            format_count(*future_count, "job")));
  }
  return result;
}

// The first removal frees the space that the ingest needs on a full disk. The second removes the
// old records that were in the spool.
Result<std::int64_t> prune_store(const Path& store, Timestamp cutoff, const Config& config) {
  const auto remove_jobs = [&] {
    return open_writer(store).and_then(
        [&](StoreWriter writer) { return writer.remove_before(cutoff); });
  };
  const auto stored_count = check_store_exists(store).and_then(remove_jobs);
  if (!stored_count) return stored_count;
  return ingest_records({.store = store, .spool_only = true}, config)
      .and_then([&](const IngestResult&) {
        return update_mail_log(store,
                               [&](MailLog& log) { return log.remove_advice_before(cutoff); });
      })
      .and_then(remove_jobs)
      .transform([&](std::int64_t spooled_count) { return *stored_count + spooled_count; });
}

Result<std::int64_t> prune_future_jobs(const Path& store) {
  return check_store_exists(store)
      .and_then([&] { return open_writer(store); })
      .and_then([](StoreWriter writer) { return writer.remove_since(get_max_record_time()); });
}

Result<std::int64_t> erase_user(const Path& store, const std::string& user) {
  return check_store_exists(store)
      .and_then([&] { return open_writer(store); })
      .and_then([&](StoreWriter writer) {
        erase_node_statuses({store}, user);
        return update_mail_log(store, [&](MailLog& log) { return log.erase_user(user); })
            .and_then([&] { return writer.erase_user(user); });
      });
}

}  // namespace jobfit
