#include "schedulers/slurm/parsers/gpus.hpp"

#include "base/string_scanning.hpp"
#include "formats/host_list.hpp"
#include "model/gpu_type.hpp"

namespace jobfit::slurm {

void GpuCounter::add_resource(std::string_view name, std::int64_t count) {
  if (name == "gpu") {
    untyped_count_ = clamp_count(count);
  } else if (consume_prefix(name, "gpu:") && count > 0) {
    typed_count_ = clamp_count(typed_count_ + std::int64_t{clamp_count(count)});
    type_ = name;
    ++type_count_;
  }
}

void GpuCounter::add_list(std::string_view list) {
  while (!(list = get_text_after(list, "gres/")).empty()) {
    std::string_view item = get_text_before(list, ",");
    const std::string_view name = consume_until(item, '=');
    add_resource(name, parse_number<int>(trim(item)).value_or(0));
  }
}

std::optional<int> GpuCounter::get_count() const {
  const int count = std::max(untyped_count_, typed_count_);
  return count > 0 ? std::optional(count) : std::nullopt;
}

std::string_view GpuCounter::get_type() const {
  return type_count_ == 1 && typed_count_ >= untyped_count_ ? type_ : "";
}

void set_gpu_resources(JobRecord& record, const GpuCounter& requested,
                       const GpuCounter& allocated) {
  record.job.gpus.request = requested.get_count();
  record.job.gpus.allocation = allocated.get_count();
  record.evidence.gpu_type = coalesce_values(allocated.get_type(), requested.get_type());
}

void set_gpu_resources(JobRecord& record, std::string_view requested, std::string_view allocated) {
  if (!allocated.contains('/') && !requested.contains('/')) return;
  GpuCounter requested_gpus;
  GpuCounter allocated_gpus;
  requested_gpus.add_list(requested);
  allocated_gpus.add_list(allocated);
  set_gpu_resources(record, requested_gpus, allocated_gpus);
}

std::vector<std::string> parse_gpu_types(std::string_view gres) {
  std::vector<std::string> types;
  for (const std::string_view entry : split(gres, ',')) {
    const auto fields = split(get_text_before(entry, "("), ':');
    if (fields.size() > 2 && fields[0] == "gpu") types.emplace_back(fields[1]);
  }
  return types;
}

void GpuStepAggregator::Load::add(const Load& other, double sign) {
  for (const auto field : {&Load::memory, &Load::max_memory, &Load::max_percent})
    this->*field += other.*field * sign;
}

void GpuStepAggregator::Load::update_maximums(const Load& other) {
  for (const auto field : {&Load::memory, &Load::max_memory, &Load::max_percent})
    this->*field = std::max(this->*field, other.*field);
}

void GpuStepAggregator::add_step(const std::optional<StepGpuUsage>& usage, int task_count,
                                 std::optional<Timestamp> start, std::optional<Timestamp> end) {
  has_unknown_memory_ |= !usage;
  has_unknown_percent_ |= !usage || !usage->percent;
  if (!usage) return;
  has_usage_ = true;
  const double multiplier = usage->is_largest_task ? task_count : 1;
  const double memory = usage->memory / kByte;
  const Load load{memory, memory * multiplier, usage->percent.value_or(0) * multiplier};
  max_step_memory_ = std::max(max_step_memory_, memory);
  if (!start) return untimed_total_.add(load);
  // A step's end may be recorded just after the next step's start.
  const Timestamp last = end ? std::max(*start, *end - std::chrono::seconds(2)) : Timestamp::max();
  events_.push_back({*start, true, load});
  events_.push_back({last, false, load});
}

GpuStepAggregator::Load GpuStepAggregator::compute_max_overlap() {
  std::ranges::sort(events_, {},
                    [](const Event& event) { return std::pair(event.time, !event.is_start); });
  Load current;
  Load maximum;
  for (const Event& event : events_) {
    current.add(event.load, event.is_start ? 1 : -1);
    maximum.update_maximums(current);
  }
  return maximum;
}

void GpuStepAggregator::finish(JobRecord& record) {
  if (!has_usage_) {
    has_unknown_memory_ = has_unknown_percent_ = false;
    return;
  }
  JobAttempt& job = record.job;
  GpuUsage& usage = job.reported_gpu_usage;
  Load load = compute_max_overlap();
  const Bytes peak = Bytes::from_double(std::max(load.memory, max_step_memory_));
  load.add(untimed_total_);
  const bool is_final = job.state != State::running;
  const bool is_percent_known = is_final && !has_unknown_percent_;
  if (peak > Bytes()) usage.peak = peak;
  if (usage.peak && is_final && !has_unknown_memory_)
    record.evidence.max_peak_per_gpu = Bytes::from_double(load.max_memory);
  *this = {};

  const auto gpu_count = job.gpus.get_reserved();
  const std::string& type = record.evidence.gpu_type;
  if (!gpu_count || !is_percent_known || parse_mig_slice_count(type)) return;
  // Slurm samples every 30 s by default, so a short job may have only the sample at its start.
  if (load.max_percent == 0 && job.elapsed < Seconds(120)) return;
  const bool has_only_zeros = !usage.peak && load.max_percent == 0;
  if (has_only_zeros && type.empty()) {
    job.reported_gpu_kind = GpuUtilizationKind::ambiguous_zero;
    return;
  }
  usage.utilization = std::min(load.max_percent / 100 / *gpu_count, 1.0);
  job.reported_gpu_kind = GpuUtilizationKind::maximum;
  if (has_only_zeros) usage = {.peak = Bytes(), .utilization = 0, .unused_count = gpu_count};
}

}  // namespace jobfit::slurm
