#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "formats/parser.hpp"
#include "schedulers/client.hpp"

namespace jobfit {

using StringList = std::vector<std::string>;

// The state of one scheduler query, which may run several commands.
class QueryContext {
 public:
  using RecordCallback = std::function<void(JobRecord&&)>;

  QueryContext(Scheduler scheduler, const JobQuery& query, const ParseSettings& settings,
               const RecordSink& sink);

  Scheduler scheduler() const { return scheduler_; }
  const JobQuery& query() const { return query_; }
  static std::string get_current_user();

  // NAME=value, for the commands that follow.
  void set_environment(StringList environment) { environment_ = std::move(environment); }

  // Runs `command` and parses its output. Records go to `on_record`, or else to `forward_record`.
  // Returns false if the command failed and printed nothing that could be parsed.
  bool run_command(const StringList& command, const RecordCallback& on_record = {});

  // Runs `command` and returns the job IDs at the start of its output lines.
  StringList list_job_ids(const StringList& command);

  // Sends `record` to the sink if it matches the query and no earlier command returned its ID.
  void forward_record(JobRecord&& record);

  // The queried IDs that no command has returned yet.
  StringList get_missing_ids() const;

  // The first error, unless it was cleared or, in a query that is not of all users, a job was
  // found.
  Result<> get_result() const;
  void clear_error() { first_error_.reset(); }

 private:
  bool matches_query(const JobRecord& record) const;

  Scheduler scheduler_;
  const JobQuery& query_;
  const ParseSettings& settings_;
  const RecordSink& sink_;
  StringList environment_;
  std::set<std::string> previous_ids_;  // Returned by earlier commands.
  std::set<std::string> current_ids_;
  std::set<std::string> matched_ids_;
  bool has_records_ = false;
  std::optional<Error> first_error_;
  std::optional<Error> truncation_error_;
};

// The part of a scheduler's interface that only jobfit-full links.
struct SchedulerClient {
  std::span<const Parser* const> parsers;
  void (*query_jobs)(QueryContext& context);
  std::string_view node_command;  // Its words are separated by spaces.
  // Sets the output paths in the evidence of ended jobs. Null if a job's record has them.
  void (*query_output_paths)(std::span<JobRecord* const> records) = nullptr;
};

namespace gridengine {
extern const SchedulerClient kClient;
}
namespace lsf {
extern const SchedulerClient kClient;
}
namespace pbs {
extern const SchedulerClient kClient;
}
namespace slurm {
extern const SchedulerClient kClient;
}

inline StringList operator+(StringList command, const StringList& suffix) {
  command.append_range(suffix);
  return command;
}

}  // namespace jobfit
