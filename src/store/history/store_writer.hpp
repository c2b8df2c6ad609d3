#pragma once

#include <functional>

#include "model/job_record.hpp"
#include "store/history/erased_users.hpp"
#include "store/history/measurement_rows.hpp"
#include "store/history/model_updater.hpp"
#include "store/history/publisher.hpp"
#include "store/history/recovery.hpp"
#include "store/history/related_run_scan.hpp"
#include "store/history/spool_reader.hpp"
#include "store/history/store_lock.hpp"
#include "store/history/stored_spool_index.hpp"
#include "store/history/table.hpp"

namespace jobfit {

// Counts of job attempts.
struct ChangeCounts {
  std::int64_t added = 0;
  std::int64_t updated = 0;
  std::int64_t unchanged = 0;  // Records that changed no row.
  std::int64_t erased = 0;     // Records that were skipped because their user was erased.
};

// Holds the exclusive write lock on a store's history. Each file is replaced by one rename and
// adding a record is idempotent, so an interrupted ingest can be repeated.
class StoreWriter {
 public:
  // Creates the store if it is missing. If another writer holds the lock, calls `should_wait`, and
  // fails with `device_or_resource_busy` if that returns false. Recovers what it can from the
  // damage that `verification` detects.
  static Result<StoreWriter> open(const Path& store, std::function_ref<bool()> should_wait,
                                  Verification verification = Verification::file_sizes);

  const StoreLayout& layout() const { return layout_; }
  const DamageReport& damage() const { return damage_; }

  // Rows are buffered until `commit`, which also reports any buffering error.
  void add(JobRecord&& record);
  void add(Measurement&& measurement);

  // Adds the spooled records that `should_add` accepts. `commit` removes the expired files.
  void add_spool(std::function_ref<bool(const Measurement&)> should_add,
                 std::function_ref<void(const std::string&)> on_error);

  // `on_progress` receives the number of job records that have been merged so far.
  using ProgressCallback = std::function<void(std::int64_t record_count)>;
  Result<ChangeCounts> commit(const ProgressCallback& on_progress = {});

  // Remove jobs and measurements from history and the published copies, and return the job count.
  // Each also commits.
  Result<std::int64_t> remove_before(Timestamp time);
  Result<std::int64_t> remove_since(Timestamp time);
  Result<std::int64_t> erase_user(const std::string& user);

 private:
  StoreWriter(StoreLayout layout, StoreLock lock, ErasedUsers erased_users);

  Result<> recover_rows(Verification verification);
  void update_model(std::span<const JobRow> before, std::span<const JobRow> after);
  bool admit_job(const JobAttempt& job);
  Result<bool> update_measurements(std::vector<MeasurementRow>& rows,
                                   std::span<MeasurementRow> incoming);
  Result<bool> update_jobs(std::vector<JobRow>& rows, std::vector<JobRow>& incoming);
  Result<> complete_key(std::vector<JobRow>& rows, JobKey key, bool is_measured);
  Result<> migrate();
  Result<> update_related_runs();
  Result<bool> apply_related_runs(std::vector<JobRow>& rows, std::span<JobRow> annotated);
  void merge_submission_note(JobAttempt& job) const;
  bool count_changes(std::span<const JobRow> before, std::span<const JobRow> after,
                     size_t record_count);
  Result<std::int64_t> remove(const ScanFilter& filter);

  StoreLayout layout_;
  OwnerPolicy owners_;
  StoreLock lock_;
  ErasedUsers erased_users_;
  Manifest manifest_;
  DamageReport damage_;
  StoredTable<JobRow> jobs_;
  StoredTable<MeasurementRow> measurements_;
  PendingRows pending_;
  Publisher publisher_;
  ModelUpdater model_updater_;
  // Submission notes, by the key of their job or array.
  std::multimap<JobKey, JobAttempt> submissions_;
  std::vector<ExpiredFile> expired_files_;
  std::optional<FingerprintsByOwner> finished_records_;  // Set by add_spool.
  Instant commit_time_;
  TimeSpan changed_times_;
  // Keys of the changed rows whose verdict update_related_runs must recompute.
  std::set<JobKey> deferred_keys_;
  ChangeCounts counts_;
};

}  // namespace jobfit
