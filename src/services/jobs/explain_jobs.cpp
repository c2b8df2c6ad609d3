#include "services/jobs/explain_jobs.hpp"

#include <unistd.h>

#include <deque>
#include <mutex>
#include <unordered_map>

#include "analysis/usage/sibling_demands.hpp"
#include "analysis/verdict/host_evidence.hpp"
#include "base/parallel_map.hpp"
#include "base/string_scanning.hpp"
#include "model/attempt_matching.hpp"
#include "model/job_id.hpp"
#include "model/merge.hpp"
#include "services/change_index.hpp"
#include "services/ingest/output_attribution.hpp"
#include "services/jobs/failure_selection.hpp"
#include "services/jobs/related_runs.hpp"
#include "services/node_sizes.hpp"
#include "services/workflow/workflow_input.hpp"
#include "store/history/history.hpp"
#include "store/spool/spool.hpp"

namespace jobfit {
namespace {

constexpr size_t kMaxLookupCount = 20;
constexpr size_t kExplanationBatchSize = 256;

bool is_measurement_of(const LoadedAttempt& run, const LoadedAttempt& reported) {
  return run.origin.format == kMeasurementFormat && reported.origin.format != kMeasurementFormat &&
         match_attempt(std::array{&reported.job}, run.measured->total, OwnerPolicy::may_differ);
}

// Returns whether `other` describes the same attempt as `attempt`, and so was merged into it.
bool merge_attempt(LoadedAttempt& attempt, LoadedAttempt& other) {
  if (is_measurement_of(attempt, other)) std::swap(attempt, other);
  if (is_measurement_of(other, attempt)) {
    if (!attempt.measured) attach_measurements(attempt, {&other.measured->total, 1});
    return true;
  }
  if (!is_same_attempt(attempt.job, other.job)) return false;
  if (!attempt.measured) attempt.measured = std::move(other.measured);
  merge_missing_fields(attempt, std::move(other));
  return true;
}

// A job's output, its accounting record and its measurement may all be among the arguments.
void merge_sources(std::deque<LoadedAttempt>& attempts) {
  const auto get_file = [](const LoadedAttempt& attempt) -> auto& { return attempt.origin.file; };
  if (std::ranges::adjacent_find(attempts, std::not_equal_to(), get_file) == attempts.end()) return;
  std::unordered_map<std::string, size_t> latest_index_by_id;
  std::deque<LoadedAttempt> merged;
  for (; !attempts.empty(); attempts.pop_front()) {
    LoadedAttempt& attempt = attempts.front();
    const std::string id(strip_server_suffix(attempt.job.id));
    const auto previous = id.empty() ? latest_index_by_id.end() : latest_index_by_id.find(id);
    if (previous != latest_index_by_id.end() &&
        merged[previous->second].origin.file != attempt.origin.file &&
        merge_attempt(merged[previous->second], attempt)) {
      continue;
    }
    latest_index_by_id[id] = merged.size();
    merged.push_back(std::move(attempt));
  }
  attempts = std::move(merged);
}

// A kill message in a job's output has little more than the ID, so query the scheduler.
void complete_from_scheduler(std::deque<LoadedAttempt>& attempts, JobSelector selector,
                             const Config& config) {
  const auto scheduler = detect_local_scheduler(config);
  const auto is_incomplete = [&](const LoadedAttempt& attempt) {
    return scheduler && attempt.job.scheduler == scheduler && !attempt.job.elapsed &&
           !attempt.job.submit && is_job_id(attempt.job.id);
  };
  selector.arguments.clear();
  for (const LoadedAttempt& attempt : attempts) {
    if (is_incomplete(attempt) && selector.arguments.size() < kMaxLookupCount)
      selector.arguments.push_back(attempt.job.id);
  }
  if (selector.arguments.empty()) return;
  for (LoadedAttempt& queried : load_attempts(selector, config).value_or(LoadResult()).attempts) {
    for (LoadedAttempt& attempt : attempts) {
      const bool is_match =
          (attempt.job.id == queried.job.id || attempt.job.id == queried.evidence.raw_id) &&
          queried.job.state != State::completed;
      if (!is_incomplete(attempt) || !is_match) continue;
      if (!attempt.measured) attempt.measured = queried.measured;
      merge_missing_fields(attempt, queried);
    }
  }
}

// A run has many tasks, and its user needs those that failed.
void retain_failed_tasks(std::deque<LoadedAttempt>& attempts) {
  const auto is_task = [](const LoadedAttempt& attempt) {
    return attempt.origin.format == kWorkflowFormat;
  };
  const auto has_failed = [](const LoadedAttempt& attempt) {
    return attempt.job.state >= State::failed;
  };
  if (std::ranges::none_of(attempts | std::views::filter(is_task), has_failed)) return;
  std::erase_if(attempts, [&](const LoadedAttempt& attempt) {
    return is_task(attempt) && !has_failed(attempt);
  });
}

void annotate_kills(std::deque<LoadedAttempt>& attempts, const Path& store) {
  std::vector<LoadedAttempt*> kills;
  for (LoadedAttempt& attempt : attempts) {
    if (needs_related_runs(attempt)) kills.push_back(&attempt);
  }
  if (kills.empty()) return;
  RelatedRunIndex index;
  for (const LoadedAttempt& attempt : attempts) index.add_job(attempt.job);
  add_related_runs(kills, index, store);
}

// A node listing among the arguments describes the jobs' cluster, which may not be the local one.
NodeSizes select_node_sizes(std::optional<Scheduler> scheduler, const LoadResult& loaded,
                            const Config& config) {
  if (scheduler && !loaded.nodes.empty()) return NodeSizes::from_nodes(loaded.nodes, *scheduler);
  return get_current_node_sizes(scheduler, config);
}

Path locate_optional_store(const JobSelector& selector, const Config& config) {
  return locate_store(selector.store, config).value_or("/dev/null");
}

// Reads the output files that the records name, if no file among the arguments had an error.
void read_named_outputs(std::deque<LoadedAttempt>& attempts, const Config& config) {
  std::vector<JobRecord*> records;
  for (LoadedAttempt& attempt : attempts) {
    if (has_unexplained_failure(attempt.job) && attempt.evidence.error_signature.empty())
      records.push_back(&attempt);
  }
  const auto signatures = records.empty() ? nullptr : SignatureSet::load(config).value_or(nullptr);
  if (!signatures) return;
  const auto scope = records.size() > kMaxLookupCount ? OutputScope::tail : OutputScope::whole_file;
  for (JobRecord* record : records) {
    // Another cluster's log may have the ID of a local job, but the store has the user's own jobs.
    if (record->origin.file.empty()) set_default_output_paths(*record);
    read_job_output(*record, signatures, scope);
  }
}

// Adds the latest failure for each of `loaded.names`, or of all recent jobs for an empty name.
Result<> add_latest_failures(LoadResult& loaded, JobSelector selector, const Config& config) {
  selector.arguments.clear();
  selector.reads_output = false;
  auto loaded_recent = load_attempts(selector, config);
  if (!loaded_recent) return propagate_error(loaded_recent);
  LoadResult& recent = *loaded_recent;
  const bool is_bare = loaded.names.size() == 1 && loaded.names.front().empty();
  (is_bare ? loaded.errors : loaded.warnings).append_range(recent.errors);
  loaded.warnings.append_range(recent.warnings);
  for (const std::string& name : loaded.names) {
    if (select_latest_failure(recent.attempts, name) == nullptr && !is_bare) {
      const HistoryFilter filter{.user = get_user_name(getuid()), .name = name};
      for (StoredJob& stored :
           find_jobs(locate_optional_store(selector, config), filter, kMaxLookupCount).value_or({}))
        recent.attempts.push_back(make_loaded_attempt(std::move(stored)));
    }
    const LoadedAttempt* selected = select_latest_failure(recent.attempts, name);
    if (selected == nullptr) {
      if (!is_bare)
        loaded.errors.push_back(
            fmt("{} is not a file, a job id, or the name of one of your jobs", name));
      continue;
    }
    JobRecord* const record = &loaded.attempts.emplace_back(*selected);
    const auto scheduler = detect_local_scheduler(config);
    const auto signatures = SignatureSet::load(config);
    if (scheduler && signatures && record->job.scheduler && record->job.state > State::running)
      read_scheduler_outputs(*scheduler, {&record, 1}, *signatures, OutputScope::whole_file);
  }
  return {};
}

// A job is often named after its script or its program, which may be in the current directory.
void resolve_file_as_name(LoadResult& loaded, const JobSelector& selector, const Config& config) {
  if (selector.arguments.size() != 1 || loaded.outputs.size() != 1) return;
  const UnattributedOutput& output = loaded.outputs.front();
  if (output.scan.has_error() || is_output_file_name(output.path)) return;
  LoadResult named{.names = {output.path}};
  if (add_latest_failures(named, selector, config) && !named.attempts.empty())
    loaded = std::move(named);
}

Result<LoadResult> load_merged_attempts(const JobSelector& selector, const Config& config) {
  const bool is_bare = selector.accepts_outputs_and_names && selector.arguments.empty();
  auto loaded = is_bare ? LoadResult{.names = {""}} : load_attempts(selector, config);
  if (!loaded) return loaded;
  if (!loaded->names.empty()) {
    if (const auto added = add_latest_failures(*loaded, selector, config); !added)
      return propagate_error(added);
  }
  resolve_file_as_name(*loaded, selector, config);
  merge_sources(loaded->attempts);
  complete_from_scheduler(loaded->attempts, selector, config);
  join_unattributed_outputs(*loaded);
  if (selector.reads_output) read_named_outputs(loaded->attempts, config);
  annotate_kills(loaded->attempts, locate_optional_store(selector, config));
  return loaded;
}

// Joins each attempt of a LoadResult with the kernel logs, the node listings and the other jobs.
class TerminationIndex {
 public:
  // If `loaded` has no attempts, adds one for the victim of each of its kills.
  explicit TerminationIndex(LoadResult& loaded)
      : loaded_(loaded), has_only_kills_(loaded.attempts.empty()) {
    for (const OomKill& kill : has_only_kills_ ? std::span(loaded.oom_kills) : std::span<OomKill>())
      loaded.attempts.push_back({make_victim_record(kill)});
    for (const Node& node : loaded.nodes) memory_by_host_.try_emplace(node.name, node.memory);
    for (const OomKill& kill : loaded.oom_kills)
      kills_by_job_number_[get_leading_digits(kill.job_id)].push_back(kill);
  }

  // Thread-safe.
  void visit_attempt(size_t index, AttemptCallback on_attempt) {
    const LoadedAttempt& attempt = loaded_.attempts[index];
    TerminationContext context = make_termination_context(attempt);
    context.oom_kill = has_only_kills_ ? &loaded_.oom_kills[index] : find_kill(attempt);
    context.host_memory = find_host_memory(attempt, context.oom_kill);
    // Neighbors matter only for explaining a kill.
    const bool is_unaffected =
        attempt.job.state == State::completed && context.oom_kill == nullptr && !attempt.measured;
    const auto neighbors = is_unaffected ? std::vector<const JobAttempt*>()
                                         : get_neighbor_index().find_neighbors(attempt.job);
    context.neighbors = neighbors;
    on_attempt(attempt, context);
  }

 private:
  // Kills that name no job have an empty number, and are the weakest evidence.
  const OomKill* find_kill(const JobRecord& record) const {
    for (const std::string_view id :
         {std::string_view(record.job.id), std::string_view(record.evidence.raw_id)}) {
      const std::string_view number = get_leading_digits(id);
      if (const OomKill* kill = number.empty() ? nullptr : find_kill(record, number)) return kill;
    }
    return find_kill(record, "");
  }

  const OomKill* find_kill(const JobRecord& record, std::string_view job_number) const {
    const auto kills = kills_by_job_number_.find(job_number);
    return kills == kills_by_job_number_.end() ? nullptr : find_oom_kill(record, kills->second);
  }

  std::optional<Bytes> find_host_memory(const LoadedAttempt& attempt, const OomKill* kill) const {
    if (attempt.measured && attempt.measured->total.host_memory)
      return attempt.measured->total.host_memory;
    if (kill != nullptr && kill->host_memory) return kill->host_memory;
    const auto host = memory_by_host_.find(attempt.job.hosts);
    return host == memory_by_host_.end() ? std::nullopt : host->second;
  }

  const NeighborIndex& get_neighbor_index() {
    const std::scoped_lock lock(mutex_);
    if (neighbor_index_) return *neighbor_index_;
    const auto get_job = [](const LoadedAttempt& attempt) { return &attempt.job; };
    return neighbor_index_.emplace(
        std::vector(std::from_range, loaded_.attempts | std::views::transform(get_job)));
  }

  const LoadResult& loaded_;
  bool has_only_kills_;
  std::map<std::string_view, std::optional<Bytes>> memory_by_host_;
  std::map<std::string_view, std::vector<OomKill>> kills_by_job_number_;
  std::mutex mutex_;
  std::optional<NeighborIndex> neighbor_index_;  // Built on first use.
};

}  // namespace

Result<LoadResult> load_terminations(const JobSelector& selector, const Config& config,
                                     AttemptCallback on_attempt) {
  auto loaded = load_merged_attempts(selector, config);
  if (!loaded) return loaded;
  TerminationIndex terminations(*loaded);
  for (size_t index = 0; index < loaded->attempts.size(); ++index)
    terminations.visit_attempt(index, on_attempt);
  return loaded;
}

void explain_loaded_attempts(LoadResult& loaded, const Path& store, RequestAdvisor& advisor,
                             HistoryAccess access, const ExplanationSink& sink) {
  TerminationIndex terminations(loaded);
  ChangeIndex change_index(store);
  SiblingDemands siblings;
  for (const LoadedAttempt& attempt : loaded.attempts) siblings.add_attempt(attempt);
  std::mutex change_mutex;
  const auto find_changes = [&](const JobAttempt& job) {
    const std::scoped_lock lock(change_mutex);
    return change_index.find_changes(job);
  };
  const auto explain = [&](size_t index, size_t /*worker_index*/) {
    std::string text;
    terminations.visit_attempt(
        index, [&](const LoadedAttempt& attempt, const TerminationContext& context) {
          text = sink.format(
              {attempt, advisor.explain_attempt(context, access, siblings.find_demand(attempt)),
               context.oom_kill, find_changes(attempt.job)},
              index);
        });
    return text;
  };
  map_in_parallel(loaded.attempts.size(), kExplanationBatchSize, explain,
                  [&](size_t /*index*/, const std::string& text) { sink.print(text); });
}

Result<LoadResult> explain_jobs(const JobSelector& selector, const Config& config,
                                const ExplanationSink& sink) {
  auto loaded = load_merged_attempts(selector, config);
  if (!loaded) return loaded;
  retain_failed_tasks(loaded->attempts);
  RequestAdvisor advisor(
      locate_optional_store(selector, config), config, SpoolScan::full,
      [&](auto scheduler) { return select_node_sizes(scheduler, *loaded, config); });
  explain_loaded_attempts(*loaded, locate_optional_store(selector, config), advisor,
                          HistoryAccess::allowed, sink);
  return loaded;
}

}  // namespace jobfit
