#pragma once

// The single list of a job's fields, for merging, Parquet and JSON. Each function calls
// visit(FieldInfo, the field of each argument...). A released key or column never changes meaning.

#include "model/job_record.hpp"

namespace jobfit {

// A field with few distinct values is dictionary-encoded in Parquet.
enum class Cardinality { high, low };

struct FieldInfo {
  const char* key;  // In JSON, where durations are seconds.
  Cardinality cardinality;
  const char* column = key;  // In Parquet, where durations are milliseconds.
};

// The fields that a scheduler's record or a hook's note may have.
void for_each_reported_field(auto&& visit, auto&... job) {
  using enum Cardinality;
  visit(FieldInfo{"scheduler", low}, job.scheduler...);
  visit(FieldInfo{"cluster", low}, job.cluster...);
  visit(FieldInfo{"job_id", high}, job.id...);
  visit(FieldInfo{"name", low}, job.name...);
  visit(FieldInfo{"user", low, "user_name"}, job.user...);
  visit(FieldInfo{"group", low, "group_name"}, job.group...);
  visit(FieldInfo{"account", low}, job.account...);
  visit(FieldInfo{"queue", low}, job.queue...);
  visit(FieldInfo{"hosts", low}, job.hosts...);
  visit(FieldInfo{"submit_time", high}, job.submit...);
  visit(FieldInfo{"start_time", high}, job.start...);
  visit(FieldInfo{"end_time", high}, job.end...);
  visit(FieldInfo{"assumed_offset_seconds", low, "assumed_offset_ms"}, job.assumed_offset...);
  visit(FieldInfo{"times_estimated", low}, job.times_estimated...);
  visit(FieldInfo{"elapsed_seconds", high, "elapsed_ms"}, job.elapsed...);
  visit(FieldInfo{"time_limit_seconds", low, "time_limit_ms"}, job.wall_time.limit...);
  visit(FieldInfo{"cpu_seconds", high, "cpu_ms"}, job.cpu_time...);
  visit(FieldInfo{"original_requested_cores", low}, job.cores.original_request...);
  visit(FieldInfo{"requested_cores", low}, job.cores.request...);
  visit(FieldInfo{"cores", low}, job.cores.allocation...);
  visit(FieldInfo{"nodes", low}, job.nodes...);
  visit(FieldInfo{"original_requested_bytes", low}, job.memory.original_request...);
  visit(FieldInfo{"requested_bytes", low}, job.memory.request...);
  visit(FieldInfo{"allocated_bytes", low}, job.memory.allocation...);
  visit(FieldInfo{"limit_bytes", low}, job.memory.limit...);
  visit(FieldInfo{"reported_peak_bytes", high}, job.reported_peak...);
  visit(FieldInfo{"reported_kind", low}, job.reported_kind...);
  visit(FieldInfo{"input_bytes", high}, job.input_size...);
  visit(FieldInfo{"state", low}, job.state...);
  visit(FieldInfo{"exit_code", low}, job.exit_code...);
  visit(FieldInfo{"requested_gpus", low}, job.gpus.request...);
  visit(FieldInfo{"gpus", low}, job.gpus.allocation...);
  visit(FieldInfo{"reported_gpu_peak_bytes", high}, job.reported_gpu_usage.peak...);
  visit(FieldInfo{"reported_gpu_utilization", low, "reported_gpu_permille"},
        job.reported_gpu_usage.utilization...);
  visit(FieldInfo{"reported_gpu_kind", low}, job.reported_gpu_kind...);
  visit(FieldInfo{"reported_unused_gpus", low}, job.reported_gpu_usage.unused_count...);
}

// The fields that come only from measurements.
void for_each_measured_field(auto&& visit, auto&... job) {
  using enum Cardinality;
  visit(FieldInfo{"measured_peak_bytes", high}, job.measured_peak...);
  visit(FieldInfo{"coverage", low}, job.coverage...);
  visit(FieldInfo{"enforced", low}, job.enforced...);
  visit(FieldInfo{"enforced_peak_bytes", high}, job.enforced_peak...);
  visit(FieldInfo{"measured_gpu_peak_bytes", high}, job.measured_gpu_usage.peak...);
  visit(FieldInfo{"measured_gpu_utilization", low, "measured_gpu_permille"},
        job.measured_gpu_usage.utilization...);
  visit(FieldInfo{"measured_unused_gpus", low}, job.measured_gpu_usage.unused_count...);
}

void for_each_job_field(auto&& visit, auto&... job) {
  for_each_reported_field(visit, job...);
  for_each_measured_field(visit, job...);
}

void for_each_request_form_field(auto&& visit, auto&... evidence) {
  using enum Cardinality;
  visit(FieldInfo{"request_form", low}, evidence.request_form...);
  visit(FieldInfo{"memory_core_count", low}, evidence.memory_core_count...);
}

void for_each_program_error_field(auto&& visit, auto&... evidence) {
  using enum Cardinality;
  visit(FieldInfo{"program_error", low}, evidence.program_error...);
  visit(FieldInfo{"error_signature", low}, evidence.error_signature...);
  visit(FieldInfo{"failed_allocation_bytes", high}, evidence.failed_allocation...);
  visit(FieldInfo{"program_limit_bytes", low}, evidence.program_limit...);
  visit(FieldInfo{"is_error_fatal", low}, evidence.is_error_fatal...);
}

void for_each_evidence_field(auto&& visit, auto&... evidence) {
  using enum Cardinality;
  visit(FieldInfo{"raw_id", high}, evidence.raw_id...);
  visit(FieldInfo{"workflow_manager", low}, evidence.workflow_manager...);
  visit(FieldInfo{"reason", low}, evidence.reason...);
  visit(FieldInfo{"killed_for", low}, evidence.killed_for...);
  visit(FieldInfo{"kill_figure_bytes", high}, evidence.kill_usage...);
  visit(FieldInfo{"kill_limit_bytes", low}, evidence.kill_limit...);
  visit(FieldInfo{"cancelled_by", low}, evidence.cancelled_by...);
  visit(FieldInfo{"signal", low}, evidence.signal...);
  visit(FieldInfo{"step_out_of_memory", low}, evidence.step_out_of_memory...);
  visit(FieldInfo{"step_cancelled_by_root", low}, evidence.step_cancelled_by_root...);
  visit(FieldInfo{"average_bytes", high}, evidence.average_memory...);
  visit(FieldInfo{"swap_bytes", high}, evidence.swap...);
  visit(FieldInfo{"address_space_bytes", high}, evidence.address_space...);
  visit(FieldInfo{"address_space_limit_bytes", low}, evidence.address_space_limit...);
  visit(FieldInfo{"largest_process_bytes", high}, evidence.largest_process...);
  visit(FieldInfo{"processes", low}, evidence.process_count...);
  visit(FieldInfo{"threads", low}, evidence.thread_count...);
  visit(FieldInfo{"tasks", low}, evidence.task_count...);
  visit(FieldInfo{"task_millicores_used", high}, evidence.task_cores_used...);
  visit(FieldInfo{"task_millicores_dedicated", low}, evidence.task_cores_dedicated...);
  visit(FieldInfo{"nodes_used", low}, evidence.nodes_used...);
  visit(FieldInfo{"host_use", high}, evidence.hosts...);
  visit(FieldInfo{"fullest_host_bytes", high}, evidence.max_per_node...);
  visit(FieldInfo{"completed_rerun_count", low}, evidence.completed_rerun_count...);
  visit(FieldInfo{"completed_rerun_peak_bytes", high}, evidence.completed_rerun_peak...);
  visit(FieldInfo{"gpu_type", low}, evidence.gpu_type...);
  visit(FieldInfo{"gpu_memory_bytes", low}, evidence.gpu_memory...);
  visit(FieldInfo{"max_peak_per_gpu_bytes", high}, evidence.max_peak_per_gpu...);
  for_each_request_form_field(visit, evidence...);
  for_each_program_error_field(visit, evidence...);
}

}  // namespace jobfit
