#include "analysis/predict/training_example.hpp"

#include "base/string_scanning.hpp"
#include "base/text.hpp"
#include "model/attempt_matching.hpp"
#include "model/job_id.hpp"
#include "model/request_rounding.hpp"
#include "schedulers/traits.hpp"

namespace jobfit::predict {
namespace {

// A job that fails this soon has often not loaded its data yet.
constexpr Seconds kMaxCrashRunTime{60};

// The job's shell and `jobfit run` are charged to the job, but are not in the measurement.
constexpr Bytes kWrapperOverhead = kMiB * 16;

LogValue log_if_positive(double value) {
  return value > 0 ? std::log(static_cast<float>(value)) : kUnknown;
}

LogValue log_if_known(std::optional<Bytes> size) {
  return size > Bytes() ? to_log(*size) : kUnknown;
}

std::uint32_t to_epoch_seconds(std::optional<Timestamp> time) {
  const auto seconds = time.value_or(Timestamp()).time_since_epoch().count();
  return static_cast<std::uint32_t>(std::clamp<std::int64_t>(seconds, 0, UINT32_MAX));
}

std::optional<int> get_requested_cores(const JobAttempt& job) {
  return coalesce_values(coalesce_values(job.cores.original_request, job.cores.request),
                         job.cores.allocation);
}

bool has_exact_cores(const JobAttempt& job) {
  return !job.scheduler || job.cores.original_request ||
         (job.cores.request && !get_traits(job.scheduler).may_raise_requested_cores);
}

// What a job that is no smaller should get after a memory kill.
Outcome make_kill_outcome(const DemandEstimate& demand, Seconds elapsed) {
  // Just below the allocation, so that the allocation itself covers it.
  const Bytes retained = demand.retained_allocation.value_or(Bytes()) * 0.99;
  if (demand.miscounted_usage) {
    const Bytes enforced = add_headroom(*demand.miscounted_usage);
    const Bytes required = std::max(retained, demand.required.value_or(Bytes()));
    return {required > Bytes() ? required : enforced, enforced, elapsed,
            OutcomeKind::killed_within_request, demand.counts_address_space};
  }
  const Bytes retry_request = std::max(
      compute_retry_request(*std::max({demand.killed_at, demand.required, demand.enforced})),
      demand.refused_demand.transform(add_headroom).value_or(Bytes()));
  if (retry_request <= retained)
    return {retained, retained, elapsed, OutcomeKind::killed_within_request};
  return {retry_request, retry_request, elapsed, OutcomeKind::out_of_memory};
}

std::uint32_t to_mebibytes(std::optional<Bytes> size) {
  return static_cast<std::uint32_t>(
      std::clamp<double>(std::ceil(size.value_or(Bytes()) / kMiB), 0, UINT32_MAX));
}

}  // namespace

double get_allocation_ratio(const JobAttempt& job) {
  const auto& memory = job.memory;
  // Only a job that was shrunk while it ran has less than its request, and its next run will not.
  return memory.allocation > memory.request && memory.request > Bytes()
             ? *memory.allocation / *memory.request
             : 1;
}

JobFeatures extract_features(const JobAttempt& job) {
  // The components of a heterogeneous job, such as 846+1, share a name but run different programs.
  // The first keeps the name, since a script's request describes that component.
  const std::string_view component = get_text_after(job.id, "+");
  const FeatureHash salt = component.empty() || component == "0" ? 0 : hash_feature(component);
  // Only their requests distinguish the programs that jobs without a name run.
  const auto request = get_original_request(job);
  const FeatureHash name_pattern =
      job.name.empty() && request
          ? hash_feature(fmt("{} {}", request->count(), get_requested_cores(job).value_or(0)))
          : hash_name_pattern(job.name);
  return {.name = hash_feature(job.name) ^ salt,
          .name_pattern = name_pattern ^ salt,
          .queue = hash_feature(job.queue),
          .cores = log_if_positive(get_requested_cores(job).value_or(0)),
          .request = log_if_known(get_original_request(job)),
          .time_limit = log_if_positive(job.wall_time.limit.value_or(Seconds()).count()),
          .input_size = log_if_known(job.input_size)};
}

namespace {

std::optional<Outcome> make_usage_outcome(const JobAttempt& job, const DemandEstimate& demand) {
  if (!has_ended(job) || !demand.has_size()) return std::nullopt;
  const Seconds elapsed = job.elapsed.value_or(Seconds());
  if (demand.killed_at > Bytes() || demand.miscounted_usage)
    return make_kill_outcome(demand, elapsed);

  const Bytes overhead = job.measured_peak ? kWrapperOverhead : Bytes();
  const Bytes required = demand.required.value_or(Bytes()) + overhead;
  const Bytes enforced = std::max(required, demand.enforced.value_or(Bytes()) + overhead);
  if (enforced <= Bytes()) return std::nullopt;
  OutcomeKind kind = elapsed < kMaxCrashRunTime ? OutcomeKind::crashed : OutcomeKind::censored;
  if (job.state == State::timeout) kind = OutcomeKind::timeout;
  if (demand.is_partial || demand.has_unknown_spread) {
    const Bytes retained = std::max(enforced, demand.retained_allocation.value_or(Bytes()) * 0.99);
    return Outcome{retained, retained, elapsed,
                   job.state == State::completed ? OutcomeKind::censored : kind};
  }
  return Outcome{required, enforced, elapsed,
                 demand.completed_allocation ? OutcomeKind::completed : kind,
                 demand.counts_address_space};
}

}  // namespace

std::optional<Outcome> make_outcome(const JobAttempt& job, const DemandEstimate& demand) {
  std::optional<Outcome> outcome = make_usage_outcome(job, demand);
  if (!outcome) return std::nullopt;
  outcome->setting_request = demand.setting_request;
  outcome->default_heap_request = demand.default_heap_request;
  // A nonzero value tells a run that was seen to have no setting from one that was not measured.
  if (job.measured_peak && demand.completed_allocation)
    update_maximum(outcome->setting_request, std::optional(kMiB));
  return outcome;
}

TrainingExample make_training_example(const JobAttempt& job, const Outcome& outcome) {
  const double seconds = std::max(outcome.elapsed.count(), 1.0);
  const auto elapsed = duration_cast<std::chrono::seconds>(outcome.elapsed);
  const auto start = job.start ? job.start : job.submit;
  return {
      .id = hash_feature(strip_server_suffix(job.id)),
      .end_time = to_epoch_seconds(job.end || !start ? job.end : *start + elapsed),
      .features = extract_features(job),
      .required = to_log(outcome.required),
      .enforced = to_log(outcome.enforced),
      .seconds = static_cast<float>(seconds),
      .busy_cores = job.cpu_time ? static_cast<float>(job.cpu_time->count() / seconds) : kUnknown,
      .outcome_kind = outcome.kind,
      .counts_address_space = static_cast<std::uint8_t>(outcome.counts_address_space),
      .has_exact_cores = static_cast<std::uint8_t>(has_exact_cores(job)),
      .allocation_ratio = log_if_positive(get_allocation_ratio(job)),
      .setting_request_mib = to_mebibytes(outcome.setting_request),
      .default_heap_request_mib = to_mebibytes(outcome.default_heap_request)};
}

std::optional<TrainingExample> make_model_example(const JobAttempt& job,
                                                  const DemandEstimate& demand) {
  const auto outcome = make_outcome(job, demand);
  // A job that was cancelled while it waited has a run time of 0.
  const bool has_run_time = job.elapsed > Seconds();
  if (!outcome && (!has_ended(job) || !has_run_time)) return std::nullopt;
  TrainingExample example = make_training_example(
      job, outcome ? *outcome : Outcome{kByte, kByte, *job.elapsed, OutcomeKind::censored});
  if (!outcome) example.required = example.enforced = kUnknown;

  using namespace run_flag;
  const ResourceDemand& resources = demand.resources;
  const auto flag_if = [](std::int64_t count, std::uint16_t flag) { return count > 0 ? flag : 0; };
  example.run_flags = static_cast<std::uint16_t>(
      flag_if(resources.completed_count, kCompleted) | flag_if(resources.timeout_count, kTimedOut) |
      flag_if(resources.hung_count, kHung) | flag_if(resources.core_sample_count, kCoreSample) |
      flag_if(resources.core_overuse_count, kCoreOveruse) | (has_run_time ? kHasRunTime : 0));
  example.peak_decicores = static_cast<std::uint16_t>(
      std::min(std::round(resources.peak_cores.value_or(0) * 10), double{UINT16_MAX}));
  return example;
}

std::uint32_t get_submit_time(const JobAttempt& job) {
  return to_epoch_seconds(job.submit ? job.submit : (job.start ? job.start : job.end));
}

std::uint32_t get_start_time(const JobAttempt& job) {
  return std::max(to_epoch_seconds(job.start), get_submit_time(job));
}

}  // namespace jobfit::predict
