#include "store/history/measurement_index.hpp"

#include <unistd.h>

#include <set>

#include "model/job_id.hpp"
#include "store/history/measurement_rows.hpp"
#include "store/spool/spool.hpp"

namespace jobfit {

MeasurementIndex::MeasurementIndex(const Path& store)
    : store_{store}, owners_(get_owner_policy(store_)) {
  for (Path& file : Spool(store, getuid()).list_record_files()) {
    const JobKey key =
        compute_job_key(file.filename().native());  // The name starts with the job ID.
    spool_files_.emplace(key, std::move(file));
  }
  table_.emplace(store_.get_visible_directory());
  if (table_->list_blocks() == std::vector<int>()) table_.reset();
}

Result<std::vector<Measurement>> MeasurementIndex::find_by_job_id(const std::string& job_id) {
  std::vector<Measurement> measurements;
  if (job_id.empty() || (spool_files_.empty() && !table_)) return measurements;
  const JobKey key = compute_job_key(job_id);
  const auto [first, last] = spool_files_.equal_range(key);
  for (const Path& file : std::ranges::subrange(first, last) | std::views::values) {
    if (auto measurement = read_record(file)) measurements.push_back(std::move(*measurement));
  }
  if (!table_) return measurements;

  auto stored = table_->find_rows(key).and_then([&](const std::vector<MeasurementRow>& rows) {
    return rows.empty() ? std::vector<Measurement>()
                        : store_.check_format().and_then([&] { return decode_rows(rows); });
  });
  if (!stored) {
    table_.reset();
    return stored;
  }
  // The spool has the later checkpoint.
  const std::set spooled_ids(std::from_range,
                             measurements | std::views::transform(&Measurement::id));
  for (Measurement& measurement : *stored) {
    if (!spooled_ids.contains(measurement.id)) measurements.push_back(std::move(measurement));
  }
  return measurements;
}

std::vector<Measurement> MeasurementIndex::find_launch(const std::string& measurement_id) const {
  const std::string suffix = fmt("@{}.json", measurement_id);
  for (const Path& file : spool_files_ | std::views::values) {
    if (!file.native().ends_with(suffix)) continue;
    auto measurement = read_record(file);
    if (!measurement || measurement->job) return {};
    if (!measurement->rank) return {std::move(*measurement)};
    auto launches = group_by_attempt(
        {}, Spool(store_.root, getuid()).read_group(get_group_key(*measurement)), owners_);
    for (std::vector<Measurement>& launch : launches) {
      if (std::ranges::contains(launch, measurement_id, &Measurement::id)) return std::move(launch);
    }
  }
  return {};
}

}  // namespace jobfit
