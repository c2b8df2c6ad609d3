#include "store/history/store_writer.hpp"

#include <csignal>

#include "base/host.hpp"
#include "base/string_scanning.hpp"
#include "model/merge.hpp"
#include "store/history/advice_row.hpp"
#include "store/history/atomic_file_writer.hpp"
#include "store/history/measurement_rows.hpp"
#include "store/history/migration.hpp"
#include "store/history/sharing.hpp"
#include "store/history/snapshot.hpp"
#include "store/history/totals_files.hpp"
#include "store/spool/job_note.hpp"

namespace jobfit {
namespace {

template <class Row>
Result<> fold_all(StoredTable<Row>& table, ExternalSorter& incoming,
                  const RowUpdater<Row>& update) {
  for (incoming.sort(); !incoming.empty();) {
    if (auto merged = table.merge(incoming, update); !merged) return merged;
  }
  return incoming.status();
}

bool is_measured_row(const JobRow& row) { return row.job.measured_peak.has_value(); }

bool contains_row(std::span<const JobRow> rows, const JobRow& row) {
  return std::ranges::any_of(rows, [&](const JobRow& other) {
    return other.last_seen == row.last_seen && Codec<JobRow>::equal(other, row);
  });
}

enum class RemovalScope { whole_files, all_rows };

// Returns the number of jobs removed from the tables in `directory`.
Result<std::int64_t> remove_rows(const Path& directory, const ScanFilter& filter,
                                 RemovalScope scope) {
  const auto remove_from_table = [&](auto table) {
    return scope == RemovalScope::whole_files ? table.remove_whole_files(filter)
                                              : table.remove(filter);
  };
  return remove_from_table(StoredTable<MeasurementRow>(directory)).and_then([&](std::int64_t) {
    return remove_from_table(StoredTable<JobRow>(directory));
  });
}

}  // namespace

Result<StoreWriter> StoreWriter::open(const Path& store, std::function_ref<bool()> should_wait,
                                      Verification verification) {
  std::signal(SIGXFSZ, SIG_IGN);  // Exceeding RLIMIT_FSIZE is then a write error.
  const StoreLayout layout{std::filesystem::absolute(store)};
  auto lock =
      layout.check_format()
          .and_then([&] { return check_store_owner(layout); })
          .and_then([&] { return make_directory(layout.root, 0700); })
          .and_then([&] { return make_directory(layout.history(), 0700); })
          .and_then([&] { return StoreLock::acquire(layout.history() / "lock", should_wait); });
  if (!lock) return propagate_error(lock);
  auto erased_users = layout.write_format().and_then([&] { return ErasedUsers::load(layout); });
  if (!erased_users) return propagate_error(erased_users);
  StoreWriter writer(layout, std::move(*lock), std::move(*erased_users));
  return writer.jobs_.prepare()
      .and_then([&] { return writer.measurements_.prepare(); })
      .and_then([&] { return make_readable_directory(layout.history() / AdviceRow::kTable); })
      .and_then([&] { return writer.recover_rows(verification); })
      .transform([&] { return std::move(writer); });
}

StoreWriter::StoreWriter(StoreLayout layout, StoreLock lock, ErasedUsers erased_users)
    : layout_(std::move(layout)),
      owners_(get_owner_policy(layout_)),
      lock_(std::move(lock)),
      erased_users_(std::move(erased_users)),
      manifest_(layout_),
      jobs_(layout_.history()),
      measurements_(layout_.history()),
      pending_(layout_.history()),
      publisher_(layout_),
      model_updater_(layout_) {}

Result<> StoreWriter::recover_rows(Verification verification) {
  auto damage = detect_damage(layout_, manifest_, verification);
  if (!damage) return propagate_error(damage);
  damage_ = std::move(*damage);
  if (!damage_.has_lost_files() && verification == Verification::file_sizes) return {};
  remove_stored_spool_index(layout_);
  return load_recoverable_rows(layout_, damage_, verification, pending_)
      .and_then([&] { return commit(); })
      .and_then([&](const ChangeCounts&) { return finish_recovery(layout_); });
}

bool StoreWriter::admit_job(const JobAttempt& job) {
  if (!erased_users_.is_erased(job)) return true;
  ++counts_.erased;
  return false;
}

void StoreWriter::add(JobRecord&& record) {
  const JobKey key = normalize_record(record);
  if (admit_job(record.job)) pending_.add_record(record, key);
}

void StoreWriter::add(Measurement&& measurement) {
  MeasurementRow row = make_row(std::move(measurement));
  Codec<MeasurementRow>::sanitize(row);
  if (erased_users_.is_erased(row.user, row.start)) {
    ++counts_.erased;
    return;
  }
  pending_.add(row);
  pending_.add(JobRow{{}, row.key});  // An unreported row only triggers an update of its key.
}

void StoreWriter::add_spool(std::function_ref<bool(const Measurement&)> should_add,
                            std::function_ref<void(const std::string&)> on_error) {
  std::ranges::for_each(quarantine_misowned_entries(layout_), on_error);
  const auto on_record = [&](Measurement&& record) {
    if (should_add(record)) add(std::move(record));
  };
  const auto on_note = [&](JobRecord&& note) {
    if (note.job.end) {
      if (!admit_job(note.job)) return;
      JobRow row = make_row(std::move(note));
      row.is_from_note = true;
      pending_.add(row);
    } else {
      submissions_.emplace(compute_job_key(get_leading_digits(note.job.id)), std::move(note.job));
    }
  };
  const auto on_finished_record = [&](uid_t owner, FileFingerprint fingerprint) {
    (*finished_records_)[owner].push_back(fingerprint);
  };
  finished_records_.emplace();
  expired_files_ = read_spool(layout_, {.on_record = on_record,
                                        .on_note = on_note,
                                        .on_error = on_error,
                                        .on_finished_record = on_finished_record});
}

Result<bool> StoreWriter::update_measurements(std::vector<MeasurementRow>& rows,
                                              std::span<MeasurementRow> incoming) {
  const std::vector<MeasurementRow> before = rows;
  for (MeasurementRow& row : incoming) merge_row(rows, std::move(row));
  if (std::ranges::equal(before, rows, Codec<MeasurementRow>::equal)) return false;
  publisher_.on_rows_changed<MeasurementRow>(rows);
  return true;
}

Result<bool> StoreWriter::update_jobs(std::vector<JobRow>& rows, std::vector<JobRow>& incoming) {
  const JobKey key = incoming.front().key;
  const std::vector<JobRow> before = rows;
  bool is_measured = std::ranges::any_of(rows, is_measured_row);
  size_t record_count = 0;
  for (JobRow& row : incoming) {
    is_measured |= !row.is_reported;
    if (!row.is_reported) continue;
    ++record_count;
    merge_submission_note(row.job);
    if (rows.empty() && incoming.size() == 1) {
      rows.swap(incoming);  // The usual case, where moving the row would add 3% to an ingest.
      break;
    }
    merge_row(rows, std::move(row), owners_);
  }
  if (const auto completed = complete_key(rows, key, is_measured); !completed)
    return propagate_error(completed);
  if (!count_changes(before, rows, record_count)) return false;
  update_model(before, rows);
  publisher_.on_rows_changed<JobRow>(rows);
  return true;
}

Result<> StoreWriter::complete_key(std::vector<JobRow>& rows, JobKey key, bool is_measured) {
  auto measurements =
      is_measured ? measurements_.find_rows(key).and_then(decode_rows) : std::vector<Measurement>();
  if (!measurements) return propagate_error(measurements);
  complete_rows(rows, std::move(*measurements), owners_, commit_time_);
  return {};
}

Result<> StoreWriter::migrate() {
  const auto is_outdated = has_outdated_jobs(layout_.history());
  if (!is_outdated || !*is_outdated) return is_outdated.transform([](bool) {});
  publisher_.republish_all();
  model_updater_.force_rebuild();
  return migrate_jobs(layout_.history(), owners_);
}

// A new run can change the verdict of a kill in another row, and so what the predictor learns.
Result<> StoreWriter::update_related_runs() {
  if (changed_times_.empty() && !model_updater_.is_rebuilding()) return {};
  ScanFilter filter =
      model_updater_.is_rebuilding() ? ScanFilter() : changed_times_.make_related_filter();
  filter.flag_column = "depends_on_related_runs";
  RelatedRunScan scan;
  Result<> result = jobs_.scan(filter, [&](const JobRow& row) { scan.add_killed_job(row.job); });
  if (!result || scan.empty()) return result;

  RelatedRunIndex index;
  PendingRows annotated(layout_.history());
  const auto annotate = [&](JobRow& row) {
    const auto previous =
        std::pair(row.evidence.completed_rerun_count, row.evidence.completed_rerun_peak);
    index.annotate_record(row);
    if (deferred_keys_.contains(row.key) ||
        previous !=
            std::pair(row.evidence.completed_rerun_count, row.evidence.completed_rerun_peak)) {
      annotated.add(row);
    }
  };
  return scan.read_runs(jobs_, index)
      .and_then([&] { return jobs_.scan(filter, annotate); })
      .and_then([&] {
        return fold_all<JobRow>(jobs_, annotated.jobs,
                                std::bind_front(&StoreWriter::apply_related_runs, this));
      });
}

Result<bool> StoreWriter::apply_related_runs(std::vector<JobRow>& rows,
                                             std::span<JobRow> annotated) {
  const std::vector<JobRow> before = rows;
  for (JobRow& row : rows) {
    for (const JobRow& update : annotated) {
      if (row.last_seen == update.last_seen && is_same_attempt(row.job, update.job))
        row.evidence = update.evidence;
    }
  }
  const auto completed =
      complete_key(rows, annotated.front().key, std::ranges::any_of(rows, is_measured_row));
  if (!completed) return propagate_error(completed);
  if (std::ranges::equal(before, rows, Codec<JobRow>::equal)) return false;
  update_model(before, rows);
  publisher_.on_rows_changed<JobRow>(rows);
  return true;
}

void StoreWriter::update_model(std::span<const JobRow> before, std::span<const JobRow> after) {
  for (const JobRow& row : before) {
    if (!contains_row(after, row)) model_updater_.on_row_removed(row);
  }
  for (const JobRow& row : after) {
    if (!contains_row(before, row)) model_updater_.on_row_added(row);
  }
}

void StoreWriter::merge_submission_note(JobAttempt& job) const {
  if (submissions_.empty()) return;
  const auto [first, last] = submissions_.equal_range(compute_job_key(get_leading_digits(job.id)));
  for (const auto& [key, note] : std::ranges::subrange(first, last)) {
    if (!is_submission_of(note, job)) continue;
    merge_missing_fields(job, {.cores = {.original_request = note.cores.original_request},
                               .memory = {.original_request = note.memory.original_request,
                                          .limit = note.memory.limit},
                               .input_size = note.input_size});
  }
}

bool StoreWriter::count_changes(std::span<const JobRow> before, std::span<const JobRow> after,
                                size_t record_count) {
  std::int64_t changed_count = 0;
  for (const JobRow& row : after) {
    if (contains_row(before, row)) continue;
    ++changed_count;
    changed_times_.add(row.last_seen);
    if (row.derived.depends_on_related_runs) deferred_keys_.insert(row.key);
  }
  const auto added = std::clamp(std::ssize(after) - std::ssize(before), 0L, changed_count);
  counts_.added += added;
  counts_.updated += changed_count - added;
  counts_.unchanged += std::max(static_cast<std::int64_t>(record_count) - changed_count, 0L);
  return changed_count > 0 || before.size() != after.size();
}

// Measurements are written first, because job rows derive from them. The spool is cleaned last.
Result<ChangeCounts> StoreWriter::commit(const ProgressCallback& on_progress) {
  commit_time_ = now();
  Result<> result = pending_.jobs.status().and_then([&] { return publisher_.begin(); });
  if (result) result = model_updater_.begin();
  if (publisher_.has_new_account()) model_updater_.force_rebuild();
  if (result) result = migrate();
  if (result) {
    result = fold_all<MeasurementRow>(measurements_, pending_.measurements,
                                      std::bind_front(&StoreWriter::update_measurements, this));
  }
  std::int64_t record_count = 0;
  const auto update_key = [&](std::vector<JobRow>& rows, std::vector<JobRow>& incoming) {
    if (on_progress) on_progress(record_count += std::ssize(incoming));
    return update_jobs(rows, incoming);
  };
  if (result) result = fold_all<JobRow>(jobs_, pending_.jobs, update_key);
  if (result) result = update_related_runs();
  remove_stale_totals(layout_);
  if (result) manifest_.update_directory(layout_.history());
  if (result) result = publisher_.finish(manifest_);
  if (result) result = model_updater_.finish(manifest_);
  if (!result) return propagate_error(result);
  remove_expired_files(std::exchange(expired_files_, {}));
  if (const auto finished = std::exchange(finished_records_, {}))
    save_stored_spool_index(layout_, *finished);
  pending_ = PendingRows(layout_.history());
  publisher_ = Publisher(layout_);
  model_updater_ = ModelUpdater(layout_);
  changed_times_ = {};
  deferred_keys_.clear();
  return std::exchange(counts_, {});
}

// Whole files are removed first, which frees the space that the rewrites need on a full disk.
Result<std::int64_t> StoreWriter::remove(const ScanFilter& filter) {
  if (const auto invalidated = invalidate_model(layout_); !invalidated)
    return propagate_error(invalidated);
  jobs_ = StoredTable<JobRow>(layout_.history());  // Closes the files that will be replaced.
  measurements_ = StoredTable<MeasurementRow>(layout_.history());
  std::vector<Path> directories = list_published_directories(layout_);
  directories.push_back(layout_.history());
  // After an interruption, the removed files would be reported as lost. The disk may be full.
  manifest_.remove_directory(layout_.history());
  std::ignore = manifest_.save();
  std::int64_t job_count = 0;
  for (const RemovalScope scope : {RemovalScope::whole_files, RemovalScope::all_rows}) {
    for (const Path& directory : directories) {
      const auto removed = remove_rows(directory, filter, scope);
      manifest_.update_directory(directory);
      if (!removed) {
        std::ignore = manifest_.save();  // Or the removed files would be reported as lost.
        return removed;
      }
      if (directory == layout_.history()) job_count += *removed;
    }
  }
  return manifest_.save().and_then([&] { return commit(); }).transform([&](const ChangeCounts&) {
    return job_count;
  });
}

Result<std::int64_t> StoreWriter::remove_before(Timestamp time) {
  if (auto removed = remove_quarantined_files(layout_, time); !removed)
    return propagate_error(removed);
  const auto jobs = jobs_.get_time_range();
  const auto measurements = measurements_.get_time_range();
  if (!jobs || !measurements) return jobs ? propagate_error(measurements) : propagate_error(jobs);
  const auto has_expired_rows = [&](const std::optional<TimeRange>& range) {
    return range && range->first < time;
  };
  return has_expired_rows(*jobs) || has_expired_rows(*measurements) ? remove({.until = time}) : 0;
}

Result<std::int64_t> StoreWriter::remove_since(Timestamp time) { return remove({.since = time}); }

// A spool that cannot be emptied is reported last, so that it does not keep the user in history.
Result<std::int64_t> StoreWriter::erase_user(const std::string& user) {
  if (user.empty()) return make_error("the user name is empty");
  const Result<> prepared =
      erased_users_.add_user(user, floor<std::chrono::seconds>(now())).and_then([&] {
        return remove_quarantined_files(layout_, Timestamp::max());
      });
  if (!prepared) return propagate_error(prepared);
  invalidate_unresolved_logins(layout_);
  const Result<> spool_result = erase_spooled_records(layout_, user);
  if (const auto uid = find_user_id(user)) {
    const Path directory = layout_.get_published_directory(*uid);
    std::error_code error;
    remove_all(directory, error);
    if (error) return make_error("cannot remove {}: {}", directory.native(), error.message());
    manifest_.update_directory(directory);
  }
  const auto job_count = remove({.user = user});
  if (!job_count || spool_result) return job_count;
  return make_error("the jobs of {} are removed, but records may remain in the spool: {}", user,
                    spool_result.error().message);
}

}  // namespace jobfit
