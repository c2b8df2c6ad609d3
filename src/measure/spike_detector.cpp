#include "measure/spike_detector.hpp"

#include <algorithm>

namespace jobfit {
namespace {

// More than a core can zero in a second. Mapping cached file pages can be far faster.
constexpr Bytes kMaxZeroedPerSecond = kGiB * 40;
constexpr Seconds kOverlapWindow{0.06};
constexpr size_t kMaxExitIntervals = 16;

bool has_new_hwm(const Process& process) {
  return process.current->vm_hwm > process.previous.value_or(MemoryCounters{}).vm_hwm;
}

void update_highest(std::optional<Spike>& highest, Spike spike) {
  if (highest) {
    spike.lower_bound = highest->lower_bound = std::max(highest->lower_bound, spike.lower_bound);
    spike.upper_bound = highest->upper_bound = std::max(highest->upper_bound, spike.upper_bound);
  }
  if (!highest || spike.sample.usage.required() > highest->sample.usage.required())
    highest = std::move(spike);
}

}  // namespace

AnonymousGrowth estimate_anonymous_growth(const RssIncrease& increase) {
  const auto& [size, faulted, cpu_time, huge_pages, page_size] = increase;
  const std::int64_t count = get_fault_around_count(page_size);
  const auto estimate_base_pages = [&](Bytes rest) {
    if (faulted * 2 >= rest || count == 1) return std::min(rest, faulted);
    return std::clamp((faulted * count - rest) / (count - 1), Bytes(), rest);
  };
  // With 64 KiB pages, a file takes as many faults as anonymous memory.
  const Bytes certain = count == 1 ? Bytes() : estimate_base_pages(size);
  if (cpu_time && kMaxZeroedPerSecond * cpu_time->count() < size) return {certain, certain};
  const bool is_fault_around =
      count > 1 && faulted * count > size * 0.9 && faulted * count < size * 1.25;
  const Bytes in_huge_pages =
      std::min(size, is_fault_around ? huge_pages.fault_around_sized : huge_pages.total);
  return {std::max(certain, in_huge_pages + estimate_base_pages(size - in_huge_pages)), certain};
}

SpikeDetector::SpikeDetector(ProcFs& proc)
    : proc_(proc),
      huge_pages_(proc, proc.root().parent_path() / "sys/kernel/mm/transparent_hugepage"),
      huge_pages_at_start_(huge_pages_.read_allocations()),
      huge_page_baseline_(huge_pages_at_start_),
      next_huge_page_baseline_(huge_pages_at_start_) {}

// Huge pages that were allocated long before an interval cannot explain a spike in it.
void SpikeDetector::update_huge_page_baseline(Seconds time) {
  if (time - baseline_read_at_ < Seconds(5)) return;
  huge_page_baseline_ = std::exchange(next_huge_page_baseline_, huge_pages_.read_allocations());
  baseline_read_at_ = time;
}

Spike SpikeDetector::Interval::make_spike(bool include_exited) const {
  Spike spike{base, lower_bound, {}};
  Bytes total_growth = copies.probable;
  Bytes exited_growth;
  const Increase* largest_new = nullptr;
  for (const Increase& increase : increases) {
    if (increase.kind == Kind::rising || (increase.kind == Kind::exited && !include_exited))
      continue;
    if (!increase.is_concurrent &&
        (largest_new == nullptr || increase.growth > largest_new->growth))
      largest_new = &increase;
    if (!increase.is_concurrent) continue;
    total_growth += increase.growth;
    if (increase.kind == Kind::exited) exited_growth += increase.growth;
    spike.sample.programs.push_back({increase.name, 0, increase.growth});
  }
  total_growth += std::min(copies.capacity, clamp_to_zero(copies.final_faulted - exited_growth));
  // A new process may have started only after others had freed their memory.
  const Bytes freed = clamp_to_zero(base.usage.required() - required_after);
  if (largest_new != nullptr && largest_new->growth - freed > total_growth) {
    total_growth = largest_new->growth - freed;
    spike.sample = base;
    spike.sample.programs.push_back({largest_new->name, 1, largest_new->growth});
    ++spike.sample.process_count;
  }
  spike.sample.usage.anonymous += total_growth;
  spike.sample.usage.rss_sum += total_growth;
  spike.upper_bound = spike.sample.usage.required() + unattributed;
  return spike;
}

std::optional<Spike> SpikeDetector::detect_spike(const ProcessTree& tree,
                                                 const MemorySample& previous,
                                                 const MemorySample& current,
                                                 const ExitedCopies& copies, Bytes peak) {
  std::optional<Spike> highest;
  for (Interval& earlier : recent_intervals_) {
    if (resolve_rising(earlier, tree)) update_highest(highest, earlier.make_spike(false));
  }
  Interval interval{
      .base = previous,
      .required_after = current.usage.required(),
      .copies = copies,
      .cpu_time = tree.cpu_time() - std::exchange(previous_cpu_time_, tree.cpu_time())};
  interval.base.time = current.time;
  for (const Process& process : tree.processes()) {
    if (process.current && has_new_hwm(process)) add_live_process(process, interval);
  }
  add_exited_processes(tree, interval);
  update_growth_ratios(tree, current.usage.shared);
  if (tree.has_changed()) update_huge_page_baseline(current.time);

  Bytes max_required =
      previous.usage.required() + copies.probable + copies.final_faulted + interval.unattributed;
  for (const Increase& increase : interval.increases) max_required += increase.growth;
  while (!recent_intervals_.empty() &&
         recent_intervals_.front().base.time < current.time - kOverlapWindow)
    recent_intervals_.pop_front();
  if (max_required > peak && max_required > previous.usage.required()) {
    update_highest(highest, interval.make_spike(false));
    if (previous.process_count > 1) recent_intervals_.push_back(interval);
  }
  if (std::ranges::contains(interval.increases, Kind::exited, &Increase::kind)) {
    save_exit_interval(std::move(interval));
  }
  return highest;
}

void SpikeDetector::add_live_process(const Process& process, Interval& interval) {
  const MemoryCounters& current = *process.current;
  if (current.vm_hwm > max_hwm_) file_at_max_hwm_ = current.file;
  max_hwm_ = std::max(max_hwm_, current.vm_hwm);
  // A forked child's initial RSS is unknown, but its faults bound its growth.
  MemoryCounters initial = process.previous.value_or(MemoryCounters{});
  if (process.is_new() && process.stat.fork_no_exec) {
    initial.anonymous =
        clamp_to_zero(current.vm_hwm - current.file - current.shmem - process.faulted_bytes());
  }
  const Bytes peak_anonymous = current.vm_hwm - std::max(initial.file, current.file) -
                               std::max(initial.shmem, current.shmem);
  const Bytes increase = peak_anonymous - initial.anonymous;
  if (increase < kCounterError) return;
  if (peak_anonymous < current.anonymous + kCounterError) {
    if (process.previous)
      interval.increases.push_back({&process, process.stat.comm, Kind::rising, increase});
    return;
  }
  const auto ratio = growth_ratios_.find(&process);
  const bool was_mapping = ratio != growth_ratios_.end() && ratio->second < 0;
  RssIncrease evidence{.size = increase, .faulted = process.faulted_bytes()};
  if (evidence.faulted < increase * 0.95 && !was_mapping)
    evidence.huge_pages = huge_pages_.read_allocations() - huge_page_baseline_;
  // Reread the clock, because `process.cpu_clock` predates the counters.
  if (const auto clock = proc_.read_cpu_clock(process.pid))
    evidence.cpu_time = *clock - process.previous_cpu_clock;
  const auto [growth, certain] =
      was_mapping ? AnonymousGrowth{} : estimate_anonymous_growth(evidence);
  interval.unattributed += increase - growth;
  interval.increases.push_back({&process,
                                process.stat.comm,
                                Kind::peaked,
                                growth,
                                {},
                                initial,
                                process.previous.has_value()});
  const Bytes others_after = interval.required_after - (current.anonymous - initial.anonymous);
  interval.lower_bound = std::max(interval.lower_bound,
                                  std::min(interval.base.usage.required(), others_after) + certain);
}

void SpikeDetector::add_exited_processes(const ProcessTree& tree, Interval& interval) {
  const Bytes faulted_per_exit = tree.faulted_per_exit();
  for (const Process& process : tree.processes()) {
    if (!process.has_exited()) continue;
    const auto found = growth_ratios_.find(&process);
    const double ratio = found == growth_ratios_.end() ? 1 : found->second;
    if (ratio < 0) continue;
    interval.increases.push_back({&process, process.stat.comm, Kind::exited,
                                  faulted_per_exit * ratio, tree.unsampled_faulted(),
                                  *process.previous});
  }
  if (tree.unsampled_faulted() > Bytes() &&
      (tree.exit_count() == 0 || tree.unsampled_forks() > 0)) {
    // In a stable tree the faults are probably all those of the exited processes.
    const bool is_explained = tree.is_stable() && tree.exit_count() > 0;
    interval.increases.push_back({nullptr,
                                  "(brief process)",
                                  Kind::exited,
                                  is_explained ? Bytes() : faulted_per_exit,
                                  tree.unsampled_faulted(),
                                  {},
                                  false});
  }
}

// A negative ratio marks a process that is mapping a file, or shmem that others populated.
void SpikeDetector::update_growth_ratios(const ProcessTree& tree, Bytes total_shmem) {
  growth_ratios_.clear();
  for (const Process& process : tree.processes()) {
    if (!process.current || !process.previous) continue;
    const MemoryCounters& current = *process.current;
    const Bytes shmem_growth = clamp_to_zero(current.shmem - process.previous->shmem);
    const Bytes existing_shmem = current.shmem + kMiB < total_shmem ? shmem_growth : Bytes();
    const Bytes growth = clamp_to_zero(current.anonymous - process.previous->anonymous) +
                         shmem_growth - existing_shmem;
    const Bytes mapped = clamp_to_zero(current.file - process.previous->file) + existing_shmem;
    if (mapped > std::max(growth * 8, kMiB * 4) || existing_shmem > growth + kCounterError) {
      growth_ratios_[&process] = -1;
    } else if (process.faulted_bytes() > kCounterError) {
      growth_ratios_[&process] = std::min(growth / process.faulted_bytes(), 1.0);
    }
  }
}

// Returns whether any rising process has turned out to have peaked.
bool SpikeDetector::resolve_rising(Interval& interval, const ProcessTree& tree) const {
  bool has_peaked = false;
  for (const Process& process : tree.processes()) {
    if (!process.previous || process.current == process.previous) continue;
    const auto increase = std::ranges::find(interval.increases, &process, &Increase::process);
    if (increase == interval.increases.end() || increase->kind != Kind::rising) continue;
    if (process.current ? process.faulted_bytes() > kCounterError
                        : tree.unsampled_faulted() > kCounterError * 4) {
      interval.increases.erase(increase);
    } else if (!process.current ||
               process.current->anonymous + kCounterError < process.previous->anonymous) {
      increase->kind = Kind::peaked;
      has_peaked = true;
    }
  }
  return has_peaked;
}

// Keeps the intervals with the highest spikes, and the latest, which covers the command's exit.
void SpikeDetector::save_exit_interval(Interval interval) {
  if (exit_intervals_.size() == kMaxExitIntervals) {
    exit_intervals_.erase(std::ranges::min_element(exit_intervals_, {}, [](const Interval& saved) {
      return saved.make_spike(true).sample.usage.required();
    }));
  }
  exit_intervals_.push_back(std::move(interval));
}

// A `max_rss` above every sampled VmHWM was reached just before an exit, probably by the process
// whose estimate is the largest.
void SpikeDetector::resolve_largest_exit(Bytes max_rss) {
  Interval* largest_interval = nullptr;
  Increase* largest = nullptr;
  const auto get_peak_rss = [](const Increase& increase) {
    return increase.initial.rss() + increase.growth;
  };
  for (Interval& interval : exit_intervals_) {
    for (Increase& increase : interval.increases) {
      if (increase.kind != Kind::exited) continue;
      if (largest == nullptr || get_peak_rss(increase) > get_peak_rss(*largest)) {
        largest_interval = &interval;
        largest = &increase;
      }
    }
  }
  if (largest == nullptr) return;
  constexpr Seconds kCpuTimeError{0.02};  // `stat` truncates the user and system times to 10 ms.
  RssIncrease evidence{.size = clamp_to_zero(max_rss - largest->initial.rss()),
                       .faulted = largest->faulted,
                       .cpu_time = largest_interval->cpu_time + kCpuTimeError};
  if (evidence.faulted < evidence.size * 0.95)
    evidence.huge_pages = huge_pages_.read_allocations() - huge_pages_at_start_;
  const auto [growth, certain] = estimate_anonymous_growth(evidence);
  largest->growth = growth;
  largest_interval->unattributed += evidence.size - growth;
  largest_interval->lower_bound =
      std::max(largest_interval->lower_bound, largest->initial.footprint() + certain);
}

std::optional<Spike> SpikeDetector::resolve_exit_spikes(Bytes max_rss) {
  const bool is_max_sampled = max_rss <= max_hwm_ + kCounterError;
  if (!is_max_sampled) resolve_largest_exit(max_rss);
  // A fork does not inherit its parent's file pages, which is no reason to assume that it grew.
  const Bytes min_file = is_max_sampled ? std::min(file_at_max_hwm_, kMiB * 4) : Bytes();
  std::optional<Spike> highest;
  for (Interval& interval : exit_intervals_) {
    for (Increase& increase : interval.increases) {
      if (increase.kind != Kind::exited) continue;
      const Bytes max_growth = clamp_to_zero(max_rss - increase.initial.rss() -
                                             clamp_to_zero(min_file - increase.initial.file));
      increase.growth = std::min(increase.growth, max_growth);
      // A process that was mapping a file, and whose faults match fault-around, continued to do so.
      if (increase.initial.file > kMiB * 16 &&
          increase.faulted * get_fault_around_count(get_page_size()) <
              max_growth * 1.25 + kMiB * 16)
        increase.growth = std::min(
            increase.growth, estimate_anonymous_growth({max_growth, increase.faulted}).probable);
    }
    update_highest(highest, interval.make_spike(true));
  }
  return highest;
}

}  // namespace jobfit
