#include "services/jobs/job_loader.hpp"

#include <unistd.h>

#include <set>

#include "model/abandoned_run.hpp"
#include "model/job_id.hpp"
#include "model/merge.hpp"
#include "schedulers/backend.hpp"
#include "schedulers/client.hpp"
#include "services/change_index.hpp"
#include "services/ingest/ingest.hpp"
#include "services/ingest/output_attribution.hpp"
#include "services/jobs/input_reader.hpp"
#include "services/jobs/output_file_join.hpp"
#include "services/workflow/workflow_input.hpp"
#include "store/history/history.hpp"
#include "store/history/job_id_index.hpp"
#include "store/history/measurement_index.hpp"
#include "store/spool/spool.hpp"

namespace jobfit {
namespace {

constexpr std::chrono::days kDefaultLookback{7};
// Attempts of one job compete for its measurements only if they are this close in the input.
constexpr size_t kMaxUnmatchedCount = 10'000;
constexpr size_t kMaxKillOrNodeCount = 100'000;

// `attempts` have one job ID. Records from several files that describe one attempt all get its
// measurements.
void distribute_measurements(std::span<LoadedAttempt* const> attempts,
                             std::vector<Measurement> measurements, OwnerPolicy owners) {
  std::vector<const JobAttempt*> jobs;
  for (LoadedAttempt* attempt : attempts) {
    // A record that names no user cannot be checked against the owner.
    if (attempt->job.user.empty()) owners = OwnerPolicy::may_differ;
    jobs.push_back(&attempt->job);
  }
  const auto groups = group_by_attempt(jobs, std::move(measurements), owners);
  for (const auto& [matched, group] : std::views::zip(attempts, groups)) {
    if (group.empty()) continue;
    for (LoadedAttempt* attempt : attempts) {
      if (attempt == matched || (!attempt->measured && is_same_attempt(attempt->job, matched->job)))
        attach_measurements(*attempt, group);
    }
  }
}

class JobLoader {
 public:
  JobLoader(const JobSelector& selector, const Config& config, ParseSettings settings,
            std::shared_ptr<const SignatureSet> signatures, const Path& store,
            std::function<void(LoadedAttempt&&)> on_attempt)
      : selector_(selector),
        config_(config),
        settings_(std::move(settings)),
        signatures_(std::move(signatures)),
        store_(store),
        measurements_(store),
        changes_(store),
        on_attempt_(std::move(on_attempt)) {}

  LoadResult load_arguments() && {
    input_reader_.for_each_input(selector_.arguments, [&](Input& input) { read_argument(input); });
    for (const JobLookup& lookup : lookups_) lookup_index_.add_id(lookup.id);
    join_output_files(selector_.cluster);
    match_attempts();
    look_up_ids(selector_.cluster);
    return std::move(result_);
  }

  LoadResult load_recent(Timestamp since, const std::string& user) && {
    is_querying_ = true;
    if (const auto queried = query_scheduler({.since = since}); !queried) {
      result_.errors.push_back(queried.error().message);
    }
    match_attempts();
    ingest_pending_records(store_, config_);
    add_stored(find_jobs(store_, {.user = user, .since = since}));
    return std::move(result_);
  }

 private:
  // A job ID to look up, and the error to report if no source has it.
  struct JobLookup {
    std::string id;
    std::string error_message;
    std::optional<UnattributedOutput> output;  // The file whose name has the ID.
    bool is_found = false;
  };

  void read_argument(Input& input) {
    const std::string& argument = input.path;
    std::error_code ignored;
    const bool is_workflow_first =
        may_be_workflow_log(argument) ||
        (!input.parsed && std::filesystem::is_directory(argument, ignored));
    if (is_workflow_first && read_workflow(argument)) return;
    const std::string_view file_job_id = parse_job_id_from_path(argument);
    RecordSink sink = sink_;
    if (!file_job_id.empty()) {
      sink.on_job = [&](JobRecord&& record) { add_output_record(argument, std::move(record)); };
    }
    std::optional<UnattributedOutput> output;
    const size_t output_count = result_.outputs.size();
    const auto on_output = [&](const std::string& path, OutputScan&& scan) {
      if (path == argument || argument == "-") {
        output = {path, std::move(scan), true};
      } else if (selector_.accepts_outputs_and_names && scan.memory_error &&
                 is_output_file_name(path)) {
        result_.outputs.push_back({path, std::move(scan)});
      }
    };
    const auto read = input_reader_.read_input(input, sink, on_output);
    if (read || result_.outputs.size() > output_count) return;
    const Error& error = read.error();
    if (is_unrecognised(error) && !is_workflow_first && read_workflow(argument)) return;
    if (is_unrecognised(error) && add_record_file(argument)) return;
    if (!is_unrecognised(error)) output.reset();
    if (output) output->error_message = error.message;
    const bool is_missing = error.code == std::errc::no_such_file_or_directory;
    if ((is_missing || is_unrecognised(error)) && is_job_id(argument)) {
      lookups_.push_back({argument, is_missing ? "" : error.message, std::move(output)});
    } else if (is_unrecognised(error) && !file_job_id.empty()) {  // Slurm appends no report.
      lookups_.push_back({std::string(file_job_id), error.message, std::move(output)});
    } else if (output && selector_.accepts_outputs_and_names) {
      result_.outputs.push_back(std::move(*output));
    } else if (is_missing && !argument.empty() &&
               (add_stored(find_jobs_by_id(store_, {&argument, 1})) || add_launch(argument))) {
      return;
    } else if (is_missing && !argument.empty() && selector_.accepts_outputs_and_names) {
      result_.names.push_back(argument);
    } else {
      result_.errors.push_back(error.message);
    }
  }

  bool read_workflow(const std::string& path) {
    const auto add_task = [&](JobRecord&& task) {
      if (task.job.state >= State::failed)
        read_job_output(task, signatures_, OutputScope::whole_file);
      add_record(std::move(task));
    };
    return read_workflow_path(path, settings_, {.on_job = add_task, .on_error = sink_.on_error});
  }

  void add_output_record(const std::string& path, JobRecord&& record) {
    if (record.job.name.empty() && record.job.user.empty() && OutputFileJoin::has_job_name(path)) {
      output_join_.add_message(path, std::move(record));
    } else {
      add_record(std::move(record));
    }
  }

  // A message without a record is loaded on its own, so errors of the lookups are not reported.
  void join_output_files(const std::string& cluster) {
    if (output_join_.empty()) return;
    if (const auto scheduler = detect_local_scheduler(config_)) {
      std::ignore = query_jobs(
          *scheduler, {.ids = output_join_.get_unjoined_ids(), .cluster = cluster}, settings_,
          {.on_job = [&](JobRecord&& record) { output_join_.join_record(record); }});
    }
    for (const StoredJob& stored :
         find_jobs_by_id(store_, output_join_.get_unjoined_ids()).value_or({}))
      output_join_.join_record(stored);
    auto [joined, unjoined] = std::move(output_join_).get_results();
    for (JobRecord& record : unjoined) add_record(std::move(record));
    match_attempts();
    is_querying_ = true;
    for (JobRecord& record : joined) {
      std::string id(strip_server_suffix(record.job.id));
      add_record(std::move(record));
      joined_job_ids_.insert(std::move(id));
    }
  }

  // `path` is the output of `run --json`, or a spool file.
  bool add_record_file(const std::string& path) {
    if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return false;
    const auto record = read_record(path);
    if (record) add_run(aggregate_measurements({&*record, 1}), path);
    return record.has_value();
  }

  void look_up_ids(const std::string& cluster) {
    if (lookups_.empty()) return;
    std::set<std::string> unique_ids;
    for (const JobLookup& lookup : lookups_) unique_ids.insert(lookup.id);
    const std::vector ids(std::from_range, unique_ids);
    is_querying_ = true;
    const auto queried = query_scheduler({.ids = ids, .cluster = cluster});
    match_attempts();
    add_stored(find_jobs_by_id(store_, ids));
    const auto scheduler = detect_local_scheduler(config_);
    const std::string cause =
        !queried    ? queried.error().message
        : scheduler ? fmt("{} has no record of it, and `jobfit run` did not measure it",
                          get_display_name(*scheduler))
                    : "it is not a file, and no scheduler's commands are on PATH";
    for (JobLookup& lookup : lookups_) {
      if (lookup.is_found || add_launch(lookup.id)) continue;
      if (lookup.output && selector_.accepts_outputs_and_names) {
        result_.outputs.push_back(std::move(*lookup.output));
        continue;
      }
      result_.errors.push_back(lookup.error_message.empty()
                                   ? fmt("cannot find job {}: {}", lookup.id, cause)
                                   : lookup.error_message);
    }
    if (!queried && result_.errors.empty()) add_warning(queried.error().message);
  }

  // The history includes the spool, but identifies the ranks of a launch only by the launch.
  bool add_launch(const std::string& id) {
    const std::vector<Measurement> launch = measurements_.find_launch(id);
    if (!launch.empty()) add_run(aggregate_measurements(launch));
    return !launch.empty();
  }

  // Skips the jobs in `scheduler_job_ids_`. Returns whether `stored_jobs` has any job.
  bool add_stored(Result<std::vector<StoredJob>> stored_jobs) {
    if (!stored_jobs) result_.errors.push_back(stored_jobs.error().message);
    for (StoredJob& stored : stored_jobs ? std::span(*stored_jobs) : std::span<StoredJob>()) {
      if (scheduler_job_ids_.contains(strip_server_suffix(stored.job.id))) continue;
      emit_attempt(make_loaded_attempt(std::move(stored)));
    }
    return stored_jobs && !stored_jobs->empty();
  }

  Result<> query_scheduler(const JobQuery& query) {
    const auto scheduler = detect_local_scheduler(config_);
    if (!scheduler) return {};
    return selector_.reads_output
               ? query_jobs_with_output(*scheduler, query, settings_, signatures_, sink_)
               : query_jobs(*scheduler, query, settings_, sink_);
  }

  // Once an attempt has candidate measurements, it and all later ones wait for match_attempts,
  // because a later attempt of the same job may be the nearer one.
  void add_record(JobRecord&& record) {
    const std::string_view id = strip_server_suffix(record.job.id);
    if (joined_job_ids_.contains(id)) return;
    if (is_querying_) scheduler_job_ids_.emplace(id);
    if (!candidates_by_id_.contains(id)) {
      auto candidates = measurements_.find_by_job_id(record.job.id);
      if (!candidates) add_warning(candidates.error().message);
      if (candidates && !candidates->empty()) candidates_by_id_.emplace(id, std::move(*candidates));
    }
    if (candidates_by_id_.empty()) {
      emit_attempt({std::move(record)});
      return;
    }
    unmatched_attempts_.push_back({std::move(record)});
    if (unmatched_attempts_.size() == kMaxUnmatchedCount) match_attempts();
  }

  void match_attempts() {
    std::map<std::string, std::vector<LoadedAttempt*>> attempts_by_id;
    for (LoadedAttempt& attempt : unmatched_attempts_) {
      const std::string_view id = strip_server_suffix(attempt.job.id);
      if (candidates_by_id_.contains(id)) attempts_by_id[std::string(id)].push_back(&attempt);
    }
    for (const auto& [id, attempts] : attempts_by_id) {
      distribute_measurements(attempts, std::move(candidates_by_id_.at(id)),
                              measurements_.owners());
    }
    candidates_by_id_.clear();
    for (LoadedAttempt& attempt : std::exchange(unmatched_attempts_, {}))
      emit_attempt(std::move(attempt));
  }

  void add_run(AggregatedMeasurement run, const std::string& file = {}) {
    match_attempts();
    LoadedAttempt attempt = make_loaded_attempt(std::move(run));
    attempt.origin.file = file;
    end_if_abandoned(attempt.job, attempt.measured->total, now());
    emit_attempt(std::move(attempt));
  }

  std::set<size_t> find_lookups(const JobRecord& record) const {
    if (!is_querying_) return {};
    std::set indexes(std::from_range, lookup_index_.find_matches(record.job.id));
    indexes.insert_range(lookup_index_.find_matches(record.evidence.raw_id));
    return indexes;
  }

  void emit_attempt(LoadedAttempt&& attempt) {
    if (is_querying_) changes_.set_original_request(attempt.job);
    for (const size_t index : find_lookups(attempt)) {
      JobLookup& lookup = lookups_[index];
      lookup.is_found = true;
      // IDs are reused, so the name of the file may show that it is another job's.
      if (lookup.output && OutputFileJoin::may_belong_to(lookup.output->path, attempt.job))
        add_output_scan(attempt.evidence, lookup.output->scan);
    }
    if (on_attempt_) {
      on_attempt_(std::move(attempt));
    } else {
      result_.attempts.push_back(std::move(attempt));
    }
  }

  template <class T>
  void append_bounded(std::vector<T>& values, T&& value) {
    if (values.size() < kMaxKillOrNodeCount) {
      values.push_back(std::forward<T>(value));
    } else {
      add_warning(fmt("only the first {} nodes and kernel kills are kept", kMaxKillOrNodeCount));
    }
  }

  void add_warning(const std::string& text) {
    if (!std::ranges::contains(result_.warnings, text)) result_.warnings.push_back(text);
  }

  const JobSelector& selector_;
  const Config& config_;
  ParseSettings settings_;
  std::shared_ptr<const SignatureSet> signatures_;
  InputReader input_reader_{settings_, signatures_};
  Path store_;
  MeasurementIndex measurements_;
  ChangeIndex changes_;
  std::vector<LoadedAttempt> unmatched_attempts_;
  std::map<std::string, std::vector<Measurement>, std::less<>> candidates_by_id_;
  std::function<void(LoadedAttempt&&)> on_attempt_;
  std::vector<JobLookup> lookups_;
  JobIdIndex lookup_index_;
  bool is_querying_ = false;
  std::set<std::string, std::less<>> scheduler_job_ids_;
  OutputFileJoin output_join_;
  std::set<std::string, std::less<>> joined_job_ids_;
  LoadResult result_;
  RecordSink sink_{
      .on_job = [this](JobRecord&& record) { add_record(std::move(record)); },
      .on_node = [this](Node&& node) { append_bounded(result_.nodes, std::move(node)); },
      .on_oom_kill = [this](OomKill&& kill) { append_bounded(result_.oom_kills, std::move(kill)); },
      .on_error = [this](const std::string& text) { result_.errors.push_back(text); },
      .on_warning = [this](const std::string& text) { add_warning(text); }};
};

}  // namespace

Result<LoadResult> load_attempts(const JobSelector& selector, const Config& config,
                                 const std::function<void(LoadedAttempt&&)>& on_attempt) {
  const auto settings = make_parse_settings(config);
  if (!settings) return propagate_error(settings);
  const auto signatures = SignatureSet::load(config);
  if (!signatures) return propagate_error(signatures);
  // A user without a home directory has no store, but can still read files.
  const Path store = locate_store(selector.store, config).value_or("/nonexistent");
  JobLoader loader(selector, config, *settings, *signatures, store, on_attempt);
  if (!selector.arguments.empty()) return std::move(loader).load_arguments();
  return std::move(loader).load_recent(
      selector.since.value_or(settings->reference_time - kDefaultLookback),
      selector.user.empty() ? get_user_name(getuid()) : selector.user);
}

}  // namespace jobfit
