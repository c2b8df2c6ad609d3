#include "measure/shared_memory_tracker.hpp"

#include <utility>

namespace jobfit {
namespace {

// Includes hugetlb pages, because `status` does not say whether they are private.
Bytes get_mapped_size(const std::optional<MemoryCounters>& counters) {
  return counters ? counters->shmem + counters->hugetlb : Bytes();
}

Bytes abs_difference(Bytes a, Bytes b) { return std::max(a - b, b - a); }

}  // namespace

SharedMemoryTracker::SharedMemoryTracker(ProcFs& proc, SharedMemoryScanner scanner)
    : proc_(proc),
      scanner_(std::move(scanner)),
      host_shmem_(proc.read_host_shmem()),
      host_shmem_at_scan_(host_shmem_) {}

void SharedMemoryTracker::update_counters(const ProcessTree& tree) {
  const Bytes previous_shmem = std::exchange(host_shmem_, proc_.read_host_shmem());
  host_turnover_ += abs_difference(host_shmem_, previous_shmem);
  has_run_since_scan_ |= tree.has_run();
  // An exited process may have touched more of a segment after its last sample.
  if (host_turnover_ > Bytes()) maybe_retained_ += tree.unsampled_faulted();
  if (!tree.has_changed()) return;
  const Bytes previous_mapped = std::max(get_min_mapped(), get_max_mapped());
  Bytes unmapped_sum;
  Bytes newly_mapped;
  max_mapped_ = mapped_sum_ = hugetlb_ = walk_size_ = Bytes();
  for (const Process& process : tree.processes()) {
    const Bytes mapped = get_mapped_size(process.current);
    const Bytes unmapped = clamp_to_zero(get_mapped_size(process.previous) - mapped);
    smaps_total_ = clamp_to_zero(smaps_total_ - unmapped);
    unmapped_sum += unmapped;
    newly_mapped += clamp_to_zero(mapped - get_mapped_size(process.previous));
    change_since_smaps_ += abs_difference(mapped, get_mapped_size(process.previous));
    if (mapped == Bytes()) continue;
    if (mapped > max_mapped_) largest_mapper_ = process.stat.comm;
    max_mapped_ = std::max(max_mapped_, mapped);
    mapped_sum_ += mapped;
    hugetlb_ += process.current->hugetlb;
    walk_size_ += process.current->rss();
  }
  smaps_total_ = std::min(smaps_total_, mapped_sum_);
  // A page that several processes unmap is retained only once.
  maybe_retained_ +=
      std::min(unmapped_sum, clamp_to_zero(previous_mapped + newly_mapped - get_min_mapped()));
}

Bytes SharedMemoryTracker::get_change_since_scan() const {
  if (!has_run_since_scan_) return Bytes();
  return std::max(host_turnover_ - host_turnover_at_scan_,
                  abs_difference(mapped_sum_, mapped_sum_at_scan_));
}

void SharedMemoryTracker::scan_objects(const ProcessTree& tree, Bytes written) {
  written_ = written;
  has_run_since_scan_ = false;
  host_shmem_at_scan_ = host_shmem_;
  host_turnover_at_scan_ = host_turnover_;
  mapped_sum_at_scan_ = mapped_sum_;
  objects_ = scanner_.scan_objects(proc_, tree, written > objects_.unmapped + kMiB);
  if (objects_.unsized_extent == Bytes()) maybe_retained_ = Bytes();
}

void SharedMemoryTracker::read_smaps(const ProcessTree& tree) {
  Bytes pss_sum;
  Bytes shared_hugetlb;
  for (const Process& process : tree.processes()) {
    const auto smaps = get_mapped_size(process.current) > Bytes()
                           ? proc_.read_smaps(process.memory_tid)
                           : std::nullopt;
    if (!smaps) {  // Unreadable: the host's Shmem growth bounds the distinct pages.
      maybe_retained_ += get_mapped_size(process.current);
      continue;
    }
    pss_sum += smaps->pss_shmem + smaps->private_hugetlb;
    shared_hugetlb = std::max(shared_hugetlb, smaps->shared_hugetlb);
  }
  // A page that was mapped during the smaps reads may have been counted in full more than once.
  Bytes newly_mapped;
  for (const Process& process : tree.processes()) {
    if (process.current)
      newly_mapped += clamp_to_zero(get_mapped_size(proc_.read_status(process.memory_tid)) -
                                    get_mapped_size(process.current));
  }
  smaps_total_ = clamp_to_zero(pss_sum + shared_hugetlb - newly_mapped);
  change_since_smaps_ = Bytes();
}

Bytes SharedMemoryTracker::get_max_object_total() const {
  return objects_.mapped + objects_.unsized_extent + hugetlb_ +
         clamp_to_zero(mapped_sum_ - mapped_sum_at_scan_);
}

// RssShmem counts an object twice if it is mapped twice. During munmap it also still counts an
// object that the scan has found to be unmapped.
Bytes SharedMemoryTracker::get_min_mapped() const {
  const Bytes mapped = std::max(max_mapped_, smaps_total_);
  const bool has_sizes = objects_.mapped + objects_.unmapped > Bytes();
  return has_sizes ? std::min(mapped, get_max_object_total()) : mapped;
}

Bytes SharedMemoryTracker::get_max_mapped() const {
  return std::min({mapped_sum_, smaps_total_ + change_since_smaps_, get_max_object_total()});
}

// Until the next scan, what the host has freed may have been the job's, and what the job has mapped
// may have been counted as unmapped.
Bytes SharedMemoryTracker::get_freed_since_scan() const {
  if (!has_run_since_scan_) return Bytes();
  return clamp_to_zero(host_shmem_at_scan_ - host_shmem_) +
         std::min(objects_.unmapped, clamp_to_zero(mapped_sum_ - mapped_sum_at_scan_));
}

Bytes SharedMemoryTracker::compute_total(const Assumptions& assumptions) const {
  const Bytes mapped = get_min_mapped();
  // The user's other jobs also create files, so count unattributed ones only up to `written_`.
  const Bytes unmapped =
      objects_.unmapped + std::min(assumptions.unattributed, get_unexplained_writes());
  const Bytes known = std::max(mapped, objects_.mapped);
  const Bytes untouched = clamp_to_zero(objects_.mapped + objects_.unsized_extent - known);
  const Bytes retained = std::min(
      {maybe_retained_, untouched, clamp_to_zero(assumptions.allocated - unmapped - known)});
  const Bytes scanned = unmapped + known + retained - assumptions.freed;
  // Objects that predate the job count only as far as the job maps or writes them.
  const Bytes preexisting =
      objects_.preexisting + clamp_to_zero(objects_.undated - assumptions.allocated);
  const Bytes created = scanned - clamp_to_zero(preexisting - mapped);
  return std::max({mapped, created, std::min(scanned, mapped + written_)});
}

Bytes SharedMemoryTracker::get_total() const {
  return compute_total({host_turnover_, objects_.unattributed, get_freed_since_scan()});
}

SharedMemoryTracker::Bounds SharedMemoryTracker::get_bounds() const {
  // Output to a pipe also counts as written, so only an exact match attributes the files.
  const bool is_attributed =
      abs_difference(objects_.unattributed, get_unexplained_writes()) < objects_.unattributed / 50;
  const Bytes all_objects = objects_.unmapped + objects_.unattributed + get_max_object_total();
  return {
      compute_total({{}, is_attributed ? objects_.unattributed : Bytes(), get_freed_since_scan()}),
      std::max(compute_total({all_objects + max_mapped_, objects_.unattributed, {}}),
               get_total() + get_uncertainty())};
}

Bytes SharedMemoryTracker::get_uncertainty() const {
  return clamp_to_zero(get_max_mapped() -
                       std::max(get_min_mapped(), get_total() - objects_.unmapped));
}

}  // namespace jobfit
