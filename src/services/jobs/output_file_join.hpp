#pragma once

#include <map>
#include <vector>

#include "model/job_record.hpp"

namespace jobfit {

// Joins the messages in output files named NAME.oID or NAME.eID with their jobs' records. IDs
// are reused, so the job's name must match too.
class OutputFileJoin {
 public:
  struct Results {
    std::vector<JobRecord> joined;
    std::vector<JobRecord> unjoined;  // Messages without a record.
  };

  static bool has_job_name(std::string_view path);
  // Whether any job name in `path` is that of `job`.
  static bool may_belong_to(std::string_view path, const JobAttempt& job);

  // `message` is a record that was parsed from `path`.
  void add_message(std::string_view path, JobRecord message);

  bool empty() const { return outputs_.empty(); }
  std::vector<std::string> get_unjoined_ids() const;

  // A later record of the same job replaces an earlier one, as its output files do.
  void join_record(const JobRecord& record);
  Results get_results() &&;

 private:
  struct JobOutput {
    std::string job_id;
    std::string job_name;
    std::optional<JobRecord> message;
    std::optional<JobRecord> record;
  };

  JobOutput& get_output(std::string_view path);

  std::multimap<std::string, JobOutput> outputs_;  // By job ID, in bracket notation.
};

}  // namespace jobfit
