#include "model/merge.hpp"

#include "model/job_fields.hpp"

namespace jobfit {
namespace {

// An unknown field has the default value of its type.
constexpr auto kFillIfUnknown = []<class Field>(FieldInfo, Field& field, Field& other) {
  if constexpr (requires { field.empty(); }) {
    if (field.empty()) field = std::move(other);
  } else {
    if (field == Field()) field = other;
  }
};

// A state that is more specific about the cause of termination has a higher priority.
int get_state_priority(std::optional<State> state) {
  if (!state) return 0;
  constexpr std::array kPriorities{1, 2, 3, 4, 7, 6, 5};
  return kPriorities[std::to_underlying(*state)];
}

// The fields that describe a program's error all come from the record with the stronger evidence.
void merge_program_error(Evidence& evidence, Evidence& other) {
  const auto get_rank = [](const Evidence& candidate) {
    return std::tuple(candidate.program_error > ProgramError::none,
                      !candidate.error_signature.empty(), candidate.program_error.has_value(),
                      candidate.output_scan != nullptr);
  };
  if (get_rank(other) > get_rank(evidence)) {
    for_each_program_error_field([](FieldInfo, auto& a, auto& b) { a = b; }, evidence, other);
    evidence.output_scan = other.output_scan;
  }
  for_each_program_error_field([](FieldInfo, auto& field) { field = {}; }, other);
  for (const auto path :
       {&Evidence::output_path, &Evidence::error_path, &Evidence::working_directory})
    kFillIfUnknown({}, evidence.*path, other.*path);
}

// Slurm and PBS record a lowered reservation as the limit, so a kept limit overrides theirs.
void merge_kept_limit(ResourceRecord<Bytes>& memory, ResourceRecord<Bytes> other) {
  ResourceRecord<Bytes> candidate = memory;
  candidate.limit = other.limit;
  if (memory.limit <= memory.get_reserved() && other.original_request && candidate.is_limit_kept())
    memory = candidate;
}

}  // namespace

void merge_missing_fields(JobAttempt& job, JobAttempt other) {
  // These fields qualify another field, so they come from the same record as that one.
  if (!job.reported_peak) job.reported_kind = other.reported_kind;
  other.reported_kind = job.reported_kind;
  if (!job.reported_gpu_usage.utilization &&
      (other.reported_gpu_usage.utilization || job.reported_gpu_kind == GpuUtilizationKind::mean))
    job.reported_gpu_kind = other.reported_gpu_kind;
  other.reported_gpu_kind = job.reported_gpu_kind;
  if (job.start) other.assumed_offset.reset();
  other.times_estimated = false;
  for_each_job_field(kFillIfUnknown, job, other);
  merge_kept_limit(job.memory, other.memory);
}

void merge_missing_fields(JobRecord& record, JobRecord other) {
  Evidence& evidence = record.evidence;
  // A job that reached its time limit survived any earlier OOM kill in one of its steps.
  for (auto [killed, timed_out] : {std::pair(&record, &other), std::pair(&other, &record)}) {
    if (timed_out->job.state != State::timeout || !killed->evidence.step_out_of_memory ||
        killed->job.state != State::out_of_memory) {
      continue;
    }
    killed->job.state.reset();
    killed->evidence.killed_for.reset();
    killed->evidence.reason.clear();
  }
  if (get_state_priority(other.job.state) > get_state_priority(record.job.state)) {
    record.job.state = other.job.state;
    if (!other.evidence.reason.empty()) evidence.reason.clear();
    if (other.evidence.killed_for) evidence.killed_for.reset();
  }
  merge_missing_fields(record.job, std::move(other.job));
  merge_program_error(evidence, other.evidence);
  for_each_evidence_field(kFillIfUnknown, evidence, other.evidence);
}

}  // namespace jobfit
