#pragma once

// Reads the scheduler's live queue: what it takes to change a job, which accounting does not have.

#include "base/subprocess.hpp"
#include "schedulers/job_control.hpp"

namespace jobfit {

// One job, one array element, or several waiting elements of an array.
struct QueuedJob {
  std::string id;      // As the scheduler's commands take it.
  std::string raw_id;  // Slurm's numeric ID of an array element.
  std::string user;
  std::string name;  // Without an array index.
  std::string cluster;
  JobPhase phase{};
  bool is_array = false;
  std::int64_t element_count = 1;
  std::optional<Timestamp> submit;
  std::optional<Timestamp> start;  // Only where a requeue is possible.

  bool is_completed = false;   // It ended with success.
  bool is_completing = false;  // It has ended, but still has its nodes. It may be requeued already.
  bool is_held = false;
  bool is_blocked = false;  // A dependency has failed.
  bool is_requeueable = true;
  int restart_count = 0;

  // Options of the submit command that equal the job's current request, without its name.
  std::vector<std::string> arguments;
  // Options that an update must repeat: see make_update_commands. They keep the job's other
  // resources, or make the scheduler reject the update once the job has started.
  std::vector<std::string> update_options;
  bool is_memory_scope_ambiguous = false;  // Until QueuedJobDetails resolves it.
  std::string_view unchangeable_reason;    // A clause, or empty.
  std::string dependency;
  std::string comment;
  std::string variables;  // Those that may contain an opt-out or a SizingMark.
  // Where the listing has them: the script's text or its path.
  std::string script;
  std::string script_path;

  bool is_active() const { return phase != JobPhase::ended || is_completing; }
};

// What takes another query or a file, and is equal for all the elements of an array.
struct QueuedJobDetails {
  std::optional<std::string> script;  // Absent if the submitted text is not available.
  std::string variables;
  // The memory option that QueuedJob::arguments assumed, and the one that the job has.
  std::optional<std::pair<std::string, std::string>> memory_option_correction;
  int request_count = 0;  // That were sent to the scheduler.
};

struct QueueQuery {
  Scheduler scheduler{};
  std::string user;     // Empty for all users.
  std::string cluster;  // Empty for the local cluster.
};

// The waiting and running jobs, and those ended jobs that the scheduler still lists.
Result<std::vector<QueuedJob>> list_queued_jobs(const QueueQuery& query, const Config& config);

QueuedJobDetails read_job_details(const QueueQuery& query, const QueuedJob& job);

// One scheduler's part of this interface.
struct QueueReader {
  Result<std::vector<QueuedJob>> (*list_jobs)(const QueueQuery& query, const Config& config);
  QueuedJobDetails (*read_details)(const QueueQuery& query, const QueuedJob& job);
};

// The text of `path`, unless it was modified after `submit`.
std::optional<std::string> read_unmodified_script(const Path& path,
                                                  std::optional<Timestamp> submit);

// Parses a time that a scheduler's command has just printed.
std::optional<Timestamp> parse_listed_time(std::string_view text);

// The longest time without output from a listing.
inline constexpr Seconds kListingTimeout{120};

namespace gridengine {
extern const QueueReader kQueueReader;
}
namespace lsf {
extern const QueueReader kQueueReader;
}
namespace pbs {
extern const QueueReader kQueueReader;
}
namespace slurm {
extern const QueueReader kQueueReader;
}

}  // namespace jobfit
