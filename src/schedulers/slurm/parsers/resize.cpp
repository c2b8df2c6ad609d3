#include "schedulers/slurm/parsers/resize.hpp"

#include "base/string_scanning.hpp"
#include "model/merge.hpp"

namespace jobfit::slurm {
namespace {

bool is_continued_by(const JobAttempt& job, const JobAttempt& next) {
  return job.cluster == next.cluster && (!job.end || !next.start || job.end == next.start);
}

std::optional<Seconds> add_durations(std::optional<Seconds> a, std::optional<Seconds> b) {
  return a && b ? *a + *b : coalesce_values(a, b);
}

}  // namespace

bool ends_at_resize(const JobRecord& record) { return record.evidence.reason == "RESIZING"; }

void add_step_allocation(JobRecord& record, std::optional<Bytes> step_allocation) {
  auto& memory = record.job.memory;
  if (ends_at_resize(record) && step_allocation > memory.get_reserved())
    memory.request = memory.allocation = memory.limit = step_allocation;
}

// The result has the first record's request and start, and the last record's termination.
void ResizeMerger::append_record(ResizedJob& resized, JobRecord next) {
  JobAttempt& first = resized.record.job;
  JobAttempt& job = next.job;
  const auto elapsed = add_durations(first.elapsed, job.elapsed);
  const auto reserved = job.memory.get_reserved();
  const bool has_weights = first.elapsed && job.elapsed && elapsed > Seconds();
  resized.mean_allocation = has_weights && reserved && resized.mean_allocation > Bytes()
                                ? round_up(resized.mean_allocation * (*first.elapsed / *elapsed) +
                                               *reserved * (*job.elapsed / *elapsed),
                                           kKiB)
                                : Bytes();
  if (first.reported_peak >= job.reported_peak) {
    job.reported_peak = first.reported_peak;
    job.reported_kind = first.reported_kind;
    next.evidence.task_count = resized.record.evidence.task_count;
  }
  update_maximum(next.evidence.max_per_node, resized.record.evidence.max_per_node);
  update_maximum(next.evidence.address_space, resized.record.evidence.address_space);
  update_maximum(job.reported_gpu_usage.peak, first.reported_gpu_usage.peak);
  update_maximum(job.reported_gpu_usage.utilization, first.reported_gpu_usage.utilization);
  update_maximum(next.evidence.max_peak_per_gpu, resized.record.evidence.max_peak_per_gpu);
  if (job.reported_gpu_usage.peak > Bytes())
    first.reported_gpu_usage.unused_count = job.reported_gpu_usage.unused_count = std::nullopt;
  update_maximum(next.evidence.nodes_used, resized.record.evidence.nodes_used);

  // The mean keeps the reserved GiB-hours exact. A peak above it may have been within the
  // allocation of its time, so it is not counted as an overrun.
  const auto max_reserved = std::max(first.memory.get_reserved(), reserved);
  const auto max_limit = std::max(first.memory.limit, job.memory.limit);
  job.memory.allocation = resized.mean_allocation > Bytes()
                              ? std::max(std::optional(resized.mean_allocation),
                                         std::min(job.reported_peak, max_reserved))
                              : max_reserved;
  job.memory.request = first.memory.request;
  if (job.state != State::out_of_memory) job.memory.limit = max_limit;
  job.cores = first.cores;
  job.nodes = first.nodes;
  job.hosts = first.hosts;
  job.submit = first.submit;
  job.start = first.start;
  job.assumed_offset = first.assumed_offset;
  job.elapsed = elapsed;
  job.cpu_time =
      job.state == State::running ? std::nullopt : add_durations(first.cpu_time, job.cpu_time);
  first.end.reset();
  first.cpu_time.reset();
  resized.record.evidence.reason.clear();
  merge_missing_fields(next, std::move(resized.record));
  resized.record = std::move(next);
}

void ResizeMerger::add_record(JobRecord&& record) {
  if (ends_at_resize(record)) record.job.exit_code.reset();
  auto [entry, last] = resized_jobs_.equal_range(record.job.id);
  while (entry != last && !is_continued_by(entry->second.record.job, record.job)) ++entry;
  if (entry != last) {
    append_record(entry->second, std::move(record));
    if (ends_at_resize(entry->second.record)) return;
    context_.emit(std::move(entry->second.record));
    resized_jobs_.erase(entry);
  } else if (ends_at_resize(record) && !record.job.id.empty()) {
    std::string id = record.job.id;
    const Bytes reserved = record.job.memory.get_reserved().value_or(Bytes());
    resized_jobs_.emplace(std::move(id), ResizedJob{std::move(record), reserved});
  } else {
    context_.emit(std::move(record));
  }
}

void ResizeMerger::finish() {
  for (auto& [id, resized] : std::exchange(resized_jobs_, {}))
    context_.emit(std::move(resized.record));
}

}  // namespace jobfit::slurm
