#include "schedulers/slurm/parsers/steps.hpp"

#include "base/string_scanning.hpp"

namespace jobfit::slurm {
namespace {

constexpr Bytes kMaxSum = kTiB * 1e6;

// Without NTasks, a numbered step may have had a task on each of its CPUs.
int estimate_max_tasks(const Step& step, const JobAttempt& job) {
  if (step.tasks) return *step.tasks;
  const int nodes = step.nodes.value_or(1);
  if (step.kind != Step::Kind::numbered) return nodes;
  return std::max(nodes, coalesce_values(step.cores, job.cores.get_reserved()).value_or(1));
}

}  // namespace

void StepAggregator::add(JobRecord& record, const Step& step) {
  JobAttempt& job = record.job;
  Evidence& evidence = record.evidence;
  evidence.step_out_of_memory |= step.state == State::out_of_memory;
  evidence.step_cancelled_by_root |= step.cancelled_by_root;
  update_maximum(evidence.address_space, step.address_space);
  if (step.kind != Step::Kind::external) update_maximum(evidence.nodes_used, step.nodes);
  if (step.gpu || (job.gpus.allocation && step.kind != Step::Kind::external)) {
    const bool is_numbered = step.kind == Step::Kind::numbered;
    gpus_.add_step(step.gpu, estimate_max_tasks(step, job), is_numbered ? step.start : std::nullopt,
                   step.end);
  }

  const auto peak = std::max(step.total_peak, step.max_task_peak);
  if (!peak) return;
  const int tasks = estimate_max_tasks(step, job);
  const bool is_task_count_unknown =
      step.kind == Step::Kind::numbered && !step.tasks && !step.cores && !job.cores.get_reserved();
  const bool is_partial = !step.total_peak && (tasks > 1 || is_task_count_unknown);
  const SizeRange size{*peak, is_partial ? *peak * tasks : *peak};
  max_step_bound_ = std::max(max_step_bound_, size.upper_bound);
  if (peak > job.reported_peak) {
    job.reported_peak = peak;
    job.reported_kind = is_partial ? PeakKind::largest_task : PeakKind::resident;
    evidence.task_count = step.tasks;
    peak_bound_ = size.upper_bound;
  }
  if (job.nodes > 1) {
    const int nodes = step.nodes.value_or(1);
    const Bytes host_bound = step.max_task_peak.value_or(*peak) * ((tasks + nodes - 1) / nodes);
    max_per_node_ = std::max(max_per_node_, std::min(host_bound, size.upper_bound));
  }
  if (step.kind != Step::Kind::numbered) return;
  if (!step.start) {
    untimed_total_ = std::min(untimed_total_ + size.upper_bound, kMaxSum);
    return;
  }
  // Times are whole seconds, and a step's end may be recorded just after the next step's start.
  const Timestamp end = step.end ? *step.end - std::chrono::seconds(1) : Timestamp::max();
  if (end <= step.start) return;
  const SizeRange clamped{std::min(size.observed, kTiB * 1000),
                          std::min(size.upper_bound, kTiB * 1000)};
  events_.push_back({*step.start, true, clamped});
  events_.push_back({end, false, clamped});
}

StepAggregator::SizeRange StepAggregator::compute_max_overlap() {
  std::ranges::sort(events_, {},
                    [](const Event& event) { return std::pair(event.time, event.is_start); });
  SizeRange current;
  SizeRange maximum;
  for (const auto& [time, is_start, size] : events_) {
    current =
        is_start
            ? SizeRange{current.observed + size.observed, current.upper_bound + size.upper_bound}
            : SizeRange{current.observed - size.observed, current.upper_bound - size.upper_bound};
    maximum = {std::max(maximum.observed, current.observed),
               std::max(maximum.upper_bound, current.upper_bound)};
    if (maximum.upper_bound > kMaxSum) break;
  }
  return maximum;
}

void StepAggregator::finish(JobRecord& record) {
  JobAttempt& job = record.job;
  const SizeRange concurrent = compute_max_overlap();
  if (job.reported_peak && concurrent.observed > *job.reported_peak) {
    job.reported_peak = peak_bound_ = concurrent.observed;
    job.reported_kind = PeakKind::resident;
    record.evidence.task_count.reset();
  }
  const Bytes max_possible = std::max(max_step_bound_, concurrent.upper_bound + untimed_total_);
  if (max_possible > peak_bound_ * 1.05) job.reported_kind = PeakKind::largest_step;
  // The placement of concurrent steps on hosts is unknown.
  if (max_per_node_ > Bytes() && max_possible <= max_step_bound_)
    record.evidence.max_per_node = max_per_node_;
  gpus_.finish(record);
  events_.clear();
  untimed_total_ = max_step_bound_ = peak_bound_ = max_per_node_ = Bytes();
}

}  // namespace jobfit::slurm
