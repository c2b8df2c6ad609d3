#include "analysis/verdict/process_data_limit.hpp"

#include "schedulers/traits.hpp"

namespace jobfit {

std::optional<ProcessDataLimit> get_process_data_limit(const JobRecord& record) {
  const JobAttempt& job = record.job;
  const auto request = job.memory.request;
  if (!get_traits(job.scheduler).limits_process_data || !request || get_task_limit(record))
    return std::nullopt;
  if (record.evidence.request_form == "pmem") {
    const int core_count = std::max(job.cores.get_reserved().value_or(1), 1);
    return ProcessDataLimit{*request / core_count, core_count};
  }
  if (job.nodes > 1 || record.evidence.request_form.ends_with("vmem")) return std::nullopt;
  return ProcessDataLimit{*request};
}

std::optional<ProcessDataLimit> get_task_limit(const JobRecord& record) {
  const auto request = record.job.memory.request;
  if (!request || !record.evidence.request_form.starts_with("-L ")) return std::nullopt;
  const int task_count = std::max(record.evidence.task_count.value_or(1), 1);
  return ProcessDataLimit{*request / task_count, task_count};
}

bool has_implausible_rss_sum(const JobRecord& record) {
  const JobAttempt& job = record.job;
  const auto limit = get_process_data_limit(record);
  return limit && job.state == State::completed && !job.measured_peak &&
         job.reported_peak > limit->size * 2 * job.cores.get_reserved().value_or(1);
}

std::string describe_process_data_limit(const JobAttempt& job, const ProcessDataLimit& limit) {
  return fmt(
      "{} refuses allocations above {} in each process, even for memory that is never touched.",
      get_display_name(*job.scheduler), limit.size);
}

}  // namespace jobfit
