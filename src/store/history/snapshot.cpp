#include "store/history/snapshot.hpp"

#include <unistd.h>

#include <cctype>
#include <set>

#include "store/history/measurement_rows.hpp"
#include "store/history/migration.hpp"
#include "store/history/spool_reader.hpp"
#include "store/spool/record.hpp"

namespace jobfit {
namespace {

Result<> overlay_rows(Snapshot& snapshot, JobKey key, std::vector<MeasurementRow> spooled) {
  auto jobs = snapshot.jobs.find_rows(key);
  if (!jobs) return propagate_error(jobs);
  auto measurements = snapshot.measurements.find_rows(key);
  if (!measurements) return propagate_error(measurements);
  for (MeasurementRow& row : spooled) merge_row(*measurements, std::move(row));
  auto records = decode_rows(*measurements);
  if (!records) return propagate_error(records);
  complete_rows(*jobs, std::move(*records), snapshot.owners);
  snapshot.overlay[key] = {std::move(*jobs), std::move(*measurements)};
  return {};
}

// Consumes the leading letters and digits of `text`, which it returns, and one delimiter.
std::string_view consume_token(std::string_view& text) {
  const auto is_alphanumeric = [](unsigned char c) { return std::isalnum(c) != 0; };
  const std::string_view token(text.begin(), std::ranges::find_if_not(text, is_alphanumeric));
  text.remove_prefix(std::min(token.size() + 1, text.size()));
  return token;
}

// The name of a record's file contains the ID of its job, with other punctuation.
std::function<bool(std::string_view)> make_name_filter(std::span<const std::string> ids) {
  if (ids.empty()) return {};
  std::set<std::string_view> tokens;
  for (std::string_view id : ids) tokens.insert(consume_token(id));
  return [first_tokens = std::move(tokens)](std::string_view name) {
    while (!name.empty()) {
      if (first_tokens.contains(consume_token(name))) return true;
    }
    return false;
  };
}

}  // namespace

Result<Snapshot> Snapshot::open(const StoreLayout& store, std::span<const std::string> ids) {
  if (auto checked = store.check_format(); !checked) return propagate_error(checked);

  // Read the spool first: an ingest removes a spooled record only after storing it.
  std::map<JobKey, std::vector<MeasurementRow>> spooled;
  const auto on_record = [&](Measurement&& record) {
    MeasurementRow row = make_row(std::move(record));
    spooled[row.key].push_back(std::move(row));
  };
  read_spool(store,
             {.on_record = on_record, .only_uid = getuid(), .name_filter = make_name_filter(ids)});

  const Path directory = store.get_visible_directory();
  Snapshot snapshot{open_migrated_jobs(directory, get_owner_policy(store)),
                    StoredTable<MeasurementRow>(directory), get_owner_policy(store)};
  for (auto& [key, rows] : spooled) {
    if (auto overlaid = overlay_rows(snapshot, key, std::move(rows)); !overlaid)
      return propagate_error(overlaid);
  }
  return snapshot;
}

}  // namespace jobfit
