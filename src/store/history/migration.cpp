#include "store/history/migration.hpp"

#include "schedulers/traits.hpp"
#include "store/history/atomic_file_writer.hpp"
#include "store/history/measurement_rows.hpp"
#include "store/parquet/writer.hpp"

namespace jobfit {
namespace {

using parquet::Reader;

bool is_outdated(const Reader& file) {
  return std::ranges::any_of(std::views::iota(size_t{0}, file.groups().size()), [&](size_t group) {
    return file.get_range(group, "derived_version").value_or(parquet::Range()).min <
           kDerivedVersion;
  });
}

// `rows` are all that have one key.
Result<> migrate_rows(std::vector<JobRow>& rows, StoredTable<MeasurementRow>& measurements,
                      OwnerPolicy owners) {
  bool is_measured = false;
  for (JobRow& row : rows) {
    if (row.derived.version == 0) migrate_unversioned_row(row);
    is_measured |= row.job.measured_peak.has_value();
  }
  auto records = is_measured ? measurements.find_rows(rows.front().key).and_then(decode_rows)
                             : std::vector<Measurement>();
  if (!records) return propagate_error(records);
  complete_rows(rows, std::move(*records), owners, now());
  return {};
}

Result<> write_migrated_file(const Reader& file, const Path& directory, OwnerPolicy owners,
                             int output_fd) {
  StoredTable<MeasurementRow> measurements(directory);
  parquet::Writer writer(output_fd, file.name(), Codec<JobRow>::get_schema());
  std::vector<JobRow> rows;
  for (size_t group = 0; group < file.groups().size(); ++group) {
    const auto decoded = DecodedRows<JobRow>::load(file, group);
    if (!decoded) return propagate_error(decoded);
    for (size_t index = 0; index < decoded->size(); rows.clear()) {
      for (const JobKey key = decoded->get_key(index);
           index < decoded->size() && decoded->get_key(index) == key; ++index) {
        decoded->read(index, rows.emplace_back());
      }
      if (auto migrated = migrate_rows(rows, measurements, owners); !migrated) return migrated;
      for (const JobRow& row : rows) Codec<JobRow>::append(writer, row);
    }
    if (auto ended = writer.end_group(); !ended) return ended;
  }
  return writer.finish();
}

}  // namespace

void migrate_unversioned_row(JobRow& row) {
  JobAttempt& job = row.job;
  // A limit from a kill message may be that of one step or one node.
  if (row.is_reported && !row.is_from_note && get_traits(job.scheduler).limit_is_allocation &&
      (job.memory.limit != row.evidence.kill_limit || job.memory.limit > job.memory.request)) {
    job.memory.allocation = job.memory.limit;
  }
  if (row.evidence.request_form == "--mem-per-cpu") row.evidence.request_form.clear();
}

Result<bool> has_outdated_jobs(const Path& directory) {
  StoredTable<JobRow> jobs(directory);
  return jobs.open_all_blocks().transform([](const std::vector<const Reader*>& files) {
    return std::ranges::any_of(files, [](const Reader* file) { return is_outdated(*file); });
  });
}

StoredTable<JobRow> open_migrated_jobs(const Path& directory, OwnerPolicy owners) {
  return StoredTable<JobRow>(directory, [directory, owners](Reader file) -> Result<Reader> {
    if (!is_outdated(file)) return file;
    auto copy = create_unlinked_file(get_temporary_directory());
    // Drops the error code, because StoredTable treats ENOENT as a block without a file.
    if (!copy) return make_error("{}", copy.error().message);
    return write_migrated_file(file, directory, owners, copy->get()).and_then([&] {
      return Reader::open(std::move(*copy), file.name());
    });
  });
}

Result<> migrate_jobs(const Path& directory, OwnerPolicy owners) {
  StoredTable<JobRow> jobs(directory);
  const auto files = jobs.open_all_blocks();
  if (!files) return propagate_error(files);
  for (const Reader* file : *files) {
    if (!is_outdated(*file)) continue;
    auto output = AtomicFileWriter::open(file->name());
    if (!output) return propagate_error(output);
    auto replaced = write_migrated_file(*file, directory, owners, output->fd()).and_then([&] {
      return output->commit();
    });
    if (!replaced) return replaced;
  }
  return {};
}

}  // namespace jobfit
