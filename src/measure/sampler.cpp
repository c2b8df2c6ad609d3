#include "measure/sampler.hpp"

#include <ctime>

namespace jobfit {

Seconds get_thread_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

namespace {

// The sampler shares a core with the job, so its work may take this multiple of its CPU time.
constexpr int kCpuTimeAllowance = 4;

Seconds measure_cpu_time(const auto& function) {
  const Seconds start = get_thread_cpu_time();
  function();
  return get_thread_cpu_time() - start;
}

}  // namespace

Sampler::Sampler(ProcFs& proc, Options options)
    : proc_(proc),
      options_(std::move(options)),
      tree_(proc, options_.root),
      shared_(proc, SharedMemoryScanner(options_.scratch_directories, now())),
      spike_detector_(proc),
      cgroup_(Cgroup::find_for_process(proc, options_.root.pid)),
      host_oom_kills_at_start_(read_host_oom_kills()) {
  if (cgroup_ && cgroup_->belongs_to_job()) cgroup_current_ = cgroup_->read_memory();
  if (!options_.has_whole_job) cgroup_at_start_ = cgroup_current_;
}

Sampler::Options Sampler::make_observer_options(ProcessTree::Root root) {
  root.is_excluded = [](pid_t) { return false; };
  root.get_reaped_usage = [] { return ReapedUsage{}; };
  const bool has_whole_job = !root.follows_children;
  return {.root = std::move(root),
          .get_reaped_io = [] { return IoCounters{}; },
          .has_whole_job = has_whole_job};
}

bool Sampler::is_cgroup_sufficient() const {
  return options_.has_whole_job && cgroup_ && cgroup_->belongs_to_job();
}

Seconds Sampler::collect_sample(Seconds time) {
  const Seconds start_cpu_time = accounted_cpu_time_;
  const Bytes previous_required = latest_.usage.required();
  update_state(time, false);
  // The cost since the last sample includes the wake-up. smaps reads have a separate budget.
  const Seconds cost = get_thread_cpu_time() - accounted_cpu_time_;
  if (!is_cgroup_sufficient()) read_smaps_if_due(time);
  accounted_cpu_time_ = get_thread_cpu_time();
  Seconds delay = sampling_schedule_.compute_delay(cost, time, options_.enforces_limit);
  // Telling a leak from a plateau in a short run takes a finer timeline while the usage rises.
  if (time > Seconds(1) &&
      latest_.usage.required() > previous_required + compute_tolerance(peak_.value))
    delay = std::min(delay, std::max(time / 64, cost * 100));
  next_sample_at_ = time + delay + (accounted_cpu_time_ - start_cpu_time) * kCpuTimeAllowance;
  return delay;
}

void Sampler::collect_final_sample(Seconds time) {
  update_state(time, true);
  if (const auto spike = spike_detector_.resolve_exit_spikes(tree_.reaped().max_rss))
    record_spike(*spike);
}

void Sampler::update_state(Seconds time, bool is_final) {
  tree_.refresh_processes();
  previous_uncertainty_ = anonymous_totals_.uncertainty + shared_.get_uncertainty();
  anonymous_totals_.exited_copies = {};
  const bool just_read_smaps = latest_.time == time;
  if (tree_.has_changed() || just_read_smaps)
    anonymous_totals_ = anonymous_.update_totals(tree_, time);
  update_shared_memory(time, is_final);

  const MemorySample previous = std::exchange(latest_, make_sample(time));
  record_sample(latest_);
  update_bounds(just_read_smaps);
  if (const auto spike = spike_detector_.detect_spike(
          tree_, previous, latest_, anonymous_totals_.exited_copies, peak_.value)) {
    record_spike(*spike);
  }

  const Bytes projected = latest_.usage.required() + anonymous_totals_.expected_growth;
  const bool has_grown =
      projected - baseline_ + tree_.unsampled_faulted() > compute_tolerance(peak_.value) * 4;
  // Mapped files raise VmHWM, which then masks a later spike.
  const bool is_hwm_masked = maximums_.cache > std::max(peak_.value / 10, kMiB * 32);
  if (has_grown && (latest_.process_count > 1 || tree_.unsampled_faulted() > kMiB || is_hwm_masked))
    sampling_schedule_.record_growth(time);
  if (has_grown || projected < baseline_) baseline_ = projected;
}

void Sampler::update_bounds(bool follows_smaps) {
  const Seconds time = latest_.time;
  const Seconds max_lateness = std::clamp(time / 20, Seconds(0.4), Seconds(10));
  // A tree without a visible process is hidden, on a kernel that has no lists of children.
  const bool is_gap =
      time - next_sample_at_ > max_lateness || (max_process_count_ == 0 && time > max_lateness);
  const SharedMemoryTracker::Bounds shared = shared_.get_bounds();
  const Bytes cgroup_shared = cgroup_current_.shmem - cgroup_at_start_.shmem;
  unconfirmed_shared_ = latest_.usage.shared - std::max(shared.lower, cgroup_shared);
  peak_.lower_bound = std::max(peak_.lower_bound, latest_.usage.required() - unconfirmed_shared_);
  upper_bound_.add_sample(tree_, {.required = latest_.usage.required(),
                                  .shared = latest_.usage.shared,
                                  .uncertainty = anonymous_totals_.uncertainty +
                                                 clamp_to_zero(shared.upper - latest_.usage.shared),
                                  .lost_faults = anonymous_totals_.exited_copies.recent_faulted,
                                  .process_count = latest_.process_count,
                                  .follows_smaps = follows_smaps,
                                  .follows_gap = is_gap});
}

void Sampler::update_shared_memory(Seconds time, bool is_final) {
  shared_.update_counters(tree_);
  if (is_cgroup_sufficient()) {
    cgroup_current_ = cgroup_->read_memory();
    return;
  }
  const bool has_changed = shared_.get_change_since_scan() > compute_tolerance(peak_.value);
  if (cgroup_ && cgroup_->belongs_to_job() &&
      (has_changed || is_final || time - cgroup_read_at_ > Seconds(1))) {
    cgroup_current_ = cgroup_->read_memory();
    cgroup_read_at_ = time;
  }
  if (!has_changed) return;
  if (is_final || time >= extra_scan_at_ || scan_budget_.get_tokens(time) > Seconds()) {
    scan_shared_memory(time);
  } else {
    deferred_required_ = std::max(deferred_required_.value_or(Bytes()), latest_.usage.required());
  }
}

void Sampler::scan_shared_memory(Seconds time) {
  const Bytes previous_written = written_at_scan_;
  const Seconds cost = measure_cpu_time([&] {
    const IoCounters io = read_io().value_or(IoCounters{});
    written_at_scan_ = clamp_to_zero(io.written - io.written_to_storage);
    shared_.scan_objects(tree_, written_at_scan_);
  });
  scan_budget_.consume_tokens(cost, time);
  accounted_cpu_time_ += cost;
  // Scans follow a new maximum regardless of the budget, so that they see where the growth ends.
  const Bytes tolerance = compute_tolerance(peak_.value);
  if (shared_.get_total() > maximums_.shared + tolerance) shared_grew_at_ = time;
  if (shared_grew_at_) extra_scan_at_ = time + std::max(cost * 10, (time - *shared_grew_at_) / 2);

  const auto deferred_required = std::exchange(deferred_required_, std::nullopt);
  if (!deferred_required) return;
  // While the scan waited, files may also have grown and been deleted.
  const Bytes written =
      maximums_.shared > tolerance ? written_at_scan_ - previous_written : Bytes();
  const Bytes growth = std::max({shared_.get_total() - latest_.usage.shared, written, Bytes()});
  peak_.upper_bound =
      std::max(peak_.upper_bound, std::max(*deferred_required, latest_.usage.required()) + growth);
}

MemorySample Sampler::make_sample(Seconds time) const {
  MemorySample sample{.time = time, .programs = anonymous_.get_program_usage()};
  MemoryUsage& usage = sample.usage;
  usage.anonymous = anonymous_totals_.total - anonymous_totals_.swapped;
  usage.swap = anonymous_totals_.swapped;
  usage.shared = std::max(shared_.get_total(), cgroup_current_.shmem - cgroup_at_start_.shmem);
  usage.cache = clamp_to_zero(cgroup_current_.cache - cgroup_at_start_.cache);
  if (is_cgroup_sufficient()) {
    usage.swap = std::max(usage.swap, cgroup_current_.swap);
    usage.anonymous = std::max(usage.anonymous, cgroup_current_.anonymous);
  }
  Bytes vm_spike;
  for (const Process& process : tree_.processes()) {
    if (!process.current) continue;
    const MemoryCounters& counters = *process.current;
    ++sample.process_count;
    usage.cache = std::max(usage.cache, counters.file);
    usage.rss_sum += counters.rss();
    usage.address_space += counters.vm_size;
    if (counters.vm_peak > process.previous.value_or(MemoryCounters{}).vm_peak) {
      vm_spike = std::max(vm_spike, counters.vm_peak - counters.vm_size);
    }
  }
  usage.address_space += vm_spike;
  if (usage.shared > Bytes()) {
    const bool is_mapped = shared_.walk_size() > Bytes();
    sample.programs.push_back(
        {is_mapped ? shared_.largest_mapper() : "(files in memory)", 0, usage.shared});
  }
  return sample;
}

void Sampler::record_sample(const MemorySample& sample) {
  const Bytes required = sample.usage.required();
  max_sampled_ = std::max(max_sampled_, required);
  stages_.record_sample(tree_, anonymous_, required, sample.time);
  timeline_.add_point(
      {sample.time, sample.usage, required, tree_.cpu_time(), stages_.bytes_read()});
  maximums_ = merge_maximums(maximums_, sample.usage);
  max_process_count_ = std::max(max_process_count_, sample.process_count);
  if (required <= peak_.value) return;
  peak_ = {required,    peak_.lower_bound, peak_.upper_bound,   PeakBasis::sampled,
           sample.time, sample.usage,      sample.process_count};
  peak_programs_ = sample.programs;
}

void Sampler::record_spike(const Spike& spike) {
  const MemorySample& spike_sample = spike.sample;
  const Bytes required = spike_sample.usage.required();
  peak_.lower_bound =
      std::max(peak_.lower_bound, std::min(spike.lower_bound, required) - unconfirmed_shared_);
  peak_.upper_bound = std::max(peak_.upper_bound, spike.upper_bound);
  timeline_.raise_peak(spike_sample.time, spike_sample.usage);
  maximums_ = merge_maximums(maximums_, spike_sample.usage);
  max_process_count_ = std::max(max_process_count_, spike_sample.process_count);
  if (required <= peak_.value) return;
  const bool is_same_peak = required < peak_.value + compute_tolerance(peak_.value);
  const PeakBasis basis = is_same_peak ? peak_.basis : PeakBasis::high_water;
  peak_ = {required,          peak_.lower_bound,  peak_.upper_bound,         basis,
           spike_sample.time, spike_sample.usage, spike_sample.process_count};
  peak_programs_ = spike_sample.programs;
}

void Sampler::read_smaps_if_due(Seconds time) {
  const Bytes tolerance = compute_tolerance(peak_.value);
  const Bytes shared_uncertainty =
      shared_.get_uncertainty() > tolerance ? shared_.get_uncertainty() : Bytes();
  const Bytes uncertainty = anonymous_totals_.uncertainty + shared_.get_uncertainty();
  const Bytes sampled_peak = std::max(peak_.lower_bound, max_sampled_);
  const SmapsSchedule::State state{
      .total = latest_.usage.required(),
      .peak = sampled_peak,
      .uncertainty = uncertainty,
      .expected_growth = anonymous_totals_.expected_growth + shared_uncertainty,
      .walk_size = anonymous_totals_.walk_size +
                   (shared_uncertainty > Bytes() ? shared_.walk_size() : Bytes()),
      .is_rising = uncertainty > previous_uncertainty_ + kKiB * 64};
  if (!smaps_schedule_.is_due(state, time)) return;
  const auto start = std::chrono::steady_clock::now();
  const Seconds cost = measure_cpu_time([&] {
    anonymous_.read_smaps(proc_, time + Seconds(3));
    if (shared_uncertainty > Bytes()) shared_.read_smaps(tree_);
  });
  // The next sample keeps `time`, so move its deadline back by the duration of the reads.
  next_sample_at_ = time + cost * kCpuTimeAllowance - (std::chrono::steady_clock::now() - start);
  update_state(time, false);
  smaps_schedule_.record_read(state, latest_.usage.required() - state.peak, cost, time + cost);
}

std::optional<IoCounters> Sampler::read_io() {
  std::optional<IoCounters> total = options_.get_reaped_io();
  for (const Process& process : tree_.processes()) {
    if (total && !process.is_dead)
      total->add_counters(proc_.read_io(process.pid).value_or(IoCounters{}));
  }
  return total;
}

std::int64_t Sampler::read_host_oom_kills() {
  return find_keyed_number(proc_.read_text("vmstat"), "oom_kill").value_or(0);
}

void Sampler::fill_measurement(Measurement& measurement) {
  measurement.peak = peak_;
  measurement.peak.upper_bound =
      std::max(peak_.upper_bound, upper_bound_.get_upper_bound(peak_.value)) + kCounterError;
  measurement.maximums = maximums_;
  measurement.programs = select_largest_programs(peak_programs_);
  measurement.max_process_count = std::max(max_process_count_, 1);
  measurement.timeline = timeline_;
  stages_.fill_measurement(tree_, measurement);
  measurement.cpu_time = tree_.cpu_time();
  if (const auto io = read_io()) {
    measurement.bytes_read = std::max(measurement.bytes_read.value_or(Bytes()), io->read);
    measurement.bytes_written = std::max(measurement.bytes_written.value_or(Bytes()), io->written);
  }
  if (cgroup_) measurement.cgroup = cgroup_->read_stats();
  measurement.host_oom_kills = static_cast<int>(read_host_oom_kills() - host_oom_kills_at_start_);
}

}  // namespace jobfit
