#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/config.hpp"
#include "model/job_record.hpp"
#include "model/measurement.hpp"
#include "store/layout.hpp"

namespace jobfit {

// The first of `store_option` (--store), $JOBFIT_STORE, the `store` setting and the user's default.
Result<Path> locate_store(const std::optional<std::string>& store_option, const Config& config);

// One user's records, as STORE/spool/UID/GROUP@ID.json. Each has a single writer, which replaces
// it by rename: that is safe on NFS and Lustre, from any number of nodes, without locks.
class Spool {
 public:
  Spool(Path store, uid_t owner);

  const Path& directory() const { return directory_; }

  // Writes a checkpoint or the final record. Creates a missing store with mode 0700.
  Result<> write(const Measurement& measurement) const;
  // The same in two steps, for a record that is already encoded.
  Path get_record_path(const Measurement& measurement) const;
  Result<> write(const Path& file, std::string_view text) const;

  // Also creates the store if it is missing.
  Result<> create_directory() const;

  // Writes a termination note if the job has an end time, otherwise a submission note.
  Result<> write_note(const JobRecord& record) const;

  // The order is unspecified.
  std::vector<std::string> list_file_names() const;

  // The paths of all records, or of those in `group`. Opens no file.
  std::vector<Path> list_record_files(const std::optional<std::string>& group = std::nullopt) const;

  // The readable records of a group.
  std::vector<Measurement> read_group(const std::string& group) const;

 private:
  Result<> check_owner() const;

  StoreLayout store_;
  uid_t owner_;
  Path directory_;
};

Result<Measurement> read_record(const Path& file);

}  // namespace jobfit
