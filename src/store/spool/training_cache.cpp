#include "store/spool/training_cache.hpp"

#include "model/attempt_matching.hpp"
#include "model/measurement_aggregation.hpp"
#include "model/merge.hpp"
#include "store/model_file.hpp"
#include "store/spool/job_note.hpp"

namespace jobfit {
namespace {

constexpr std::string_view kMagic = "jobfit training 1";

enum class EntryState : std::uint32_t { unread, unfinished, has_example, no_example };

// `signature` sums the hashes of `names`, so it changes when a file is added or removed.
struct JobFiles {
  std::uint64_t signature = 0;
  std::vector<std::string> names;
};

struct CacheEntry {
  std::uint64_t signature;
  EntryState state;
  predict::TrainingExample example;
};

// A name is "JOB@PART", or "@PART" for a command outside any job.
std::vector<JobFiles> group_files_by_job(const Spool& spool) {
  std::unordered_map<std::string, size_t> index_by_job;
  std::vector<JobFiles> groups;
  for (std::string& name : spool.list_file_names()) {
    if (!name.ends_with(".json") && !name.ends_with(kNoteSuffix)) continue;
    size_t index = groups.size();
    if (const size_t separator = name.find('@'); separator > 0) {
      index = index_by_job.try_emplace(name.substr(0, separator), index).first->second;
    }
    if (index == groups.size()) groups.emplace_back();
    groups[index].signature += std::hash<std::string>()(name);
    groups[index].names.push_back(std::move(name));
  }
  return groups;
}

// The attempt that `note` describes, or a later attempt that has only measurements.
LoadedAttempt load_latest_attempt(const std::optional<JobRecord>& note,
                                  std::vector<Measurement> records) {
  std::vector<const JobAttempt*> attempts;
  if (note) attempts.push_back(&note->job);
  const auto groups = group_by_attempt(attempts, std::move(records), OwnerPolicy::may_differ);
  if (groups.size() > attempts.size() && (!note || groups.back().back().start > note->job.end)) {
    return make_loaded_attempt(aggregate_measurements(groups.back()));
  }
  LoadedAttempt attempt{*note};
  if (!groups.front().empty()) attach_measurements(attempt, groups.front());
  return attempt;
}

void read_job_files(const Path& directory, const JobFiles& group, CacheEntry& entry) {
  std::vector<Measurement> records;
  std::optional<JobRecord> end_note;
  std::optional<JobRecord> submission_note;
  for (const std::string& name : group.names) {
    if (name.ends_with(".json")) {
      if (auto record = read_record(directory / name)) records.push_back(std::move(*record));
    } else if (auto note = read_file(directory / name, kMiB).and_then(decode_note)) {
      (note->job.end ? end_note : submission_note) = std::move(*note);
    }
  }
  entry.state = EntryState::no_example;
  if (records.empty() && !end_note) return;
  LoadedAttempt attempt = load_latest_attempt(end_note, std::move(records));
  JobAttempt& job = attempt.job;
  if (submission_note) merge_missing_fields(job, submission_note->job);
  if (job.state == State::running) entry.state = EntryState::unfinished;
  const TerminationContext context = make_termination_context(attempt);
  if (const auto example = predict::make_model_example(
          job, estimate_demand(context, classify_termination(context).verdict))) {
    entry.state = EntryState::has_example;
    entry.example = *example;
  }
}

std::vector<CacheEntry> decode_entries(std::string_view cache) {
  if (!cache.starts_with(kMagic)) return {};
  std::vector<CacheEntry> entries((cache.size() - kMagic.size()) / sizeof(CacheEntry));
  std::ranges::copy(cache.substr(kMagic.size(), entries.size() * sizeof(CacheEntry)),
                    reinterpret_cast<char*>(entries.data()));
  return entries;
}

}  // namespace

std::vector<predict::TrainingExample> load_spooled_examples(const Spool& spool,
                                                            size_t max_job_count) {
  std::vector<JobFiles> groups = group_files_by_job(spool);
  if (groups.empty()) return {};
  std::ranges::sort(groups, {}, &JobFiles::signature);
  const Path cache_path = spool.directory() / kTrainingCacheName;
  const std::string old_bytes = read_file(cache_path).value_or("");
  const std::vector<CacheEntry> cached = decode_entries(old_bytes);

  std::vector<CacheEntry> entries;
  entries.reserve(groups.size());
  for (const JobFiles& group : groups) {
    const auto found =
        std::ranges::lower_bound(cached, group.signature, {}, &CacheEntry::signature);
    const bool is_cached = found != cached.end() && found->signature == group.signature;
    entries.push_back(is_cached ? *found : CacheEntry{group.signature, EntryState::unread});
  }
  // Unread jobs have priority, because a killed wrapper leaves a record that never finishes.
  std::vector<size_t> pending_indexes;
  for (const EntryState state : {EntryState::unread, EntryState::unfinished}) {
    for (size_t i = 0; i < entries.size() && pending_indexes.size() < max_job_count; ++i) {
      if (entries[i].state == state) pending_indexes.push_back(i);
    }
  }
  for (const size_t i : pending_indexes) read_job_files(spool.directory(), groups[i], entries[i]);

  std::string new_bytes(kMagic);
  new_bytes.append(reinterpret_cast<const char*>(entries.data()),
                   entries.size() * sizeof(CacheEntry));
  if (new_bytes != old_bytes)
    std::ignore = replace_file(cache_path, new_bytes, 0600, Sync::no);  // Only a cache.

  std::vector<predict::TrainingExample> examples;
  for (const CacheEntry& entry : entries) {
    if (entry.state == EntryState::has_example && is_plausible(entry.example)) {
      examples.push_back(entry.example);
    }
  }
  return examples;
}

}  // namespace jobfit
