#include "measure/fork_group.hpp"

#include <algorithm>
#include <utility>

namespace jobfit {
namespace {

// Before Linux 6.2, each thread batches up to 64 faults before it updates the RSS counters.
Bytes get_max_lag(const ForkGroup::Member& member) {
  const std::int64_t batched_faults = std::int64_t{64} * member.process->stat.thread_count;
  return get_page_size() * std::min(member.faults - member.faults_at_smaps, batched_faults);
}

// The faults since the previous refresh that neither grew `process` nor mapped a file.
Bytes compute_unexplained_faults(const Process& process) {
  if (!process.previous) return Bytes();
  return clamp_to_zero(process.faulted_bytes() -
                       clamp_to_zero(process.current->footprint() - process.previous->footprint()) -
                       estimate_mapping_faults(*process.previous, *process.current));
}

}  // namespace

ExitedCopies& ExitedCopies::operator+=(const ExitedCopies& other) {
  recent_faulted += other.recent_faulted;
  probable += other.probable;
  final_faulted += other.final_faulted;
  capacity += other.capacity;
  return *this;
}

ForkGroup::ForkGroup(const Process& first_member) : start_stack_(first_member.stat.start_stack) {
  const Bytes footprint = first_member.current->footprint();
  members_.push_back({&first_member, footprint, footprint, {}, {}, first_member.stat.faults});
}

bool ForkGroup::has_member(const Process* process) const {
  return std::ranges::contains(members_, process, &Member::process);
}

ExitedCopies ForkGroup::update_members(const ProcessTree& tree, Seconds time) {
  const ExitedCopies copies = estimate_exited_copies(tree, time);
  just_resolved_ = Bytes();
  uncertainty_before_smaps_.reset();
  for (Member& member : members_) {
    if (member.process->current) {
      update_member(member);
    } else {
      if (member.has_forked) maybe_retained_ += member.charged;
      release_inherited(member.footprint - member.charged);
      oldest_reading_.reset();
    }
  }
  std::erase_if(members_, [](const Member& member) { return !member.process->current; });
  rebalance_charges();
  return copies;
}

// The result is relative to the previous refresh, so it ignores the charges of a later smaps read.
ExitedCopies ForkGroup::estimate_exited_copies(const ProcessTree& tree, Seconds time) const {
  Bytes recent_faulted;
  int exit_count = 0;
  bool has_allocated = false;
  for (const Member& member : members_) {
    if (member.process->current) {
      recent_faulted += compute_unexplained_faults(*member.process);
    } else {
      ++exit_count;
      has_allocated |= &member != &members_.front() && member.charged > kMiB;
    }
  }
  if (exit_count == 0) return {};
  const Bytes copyable = get_inherited() + just_resolved_;
  const Bytes sampled =
      uncertainty_before_smaps_.value_or(sum_member_uncertainty()) + recent_faulted;
  // When a pool of workers ends, the faults are theirs rather than those of unsampled forks.
  const bool is_pool_exit = exit_count > 2;
  const Bytes final_faulted =
      (is_pool_exit ? tree.unsampled_faulted() / tree.exit_count() : tree.faulted_per_exit()) *
      exit_count;
  // Faults are copies if the last smaps read confirmed most of them. If smaps is unreadable or that
  // read is old, no member must have been seen to free memory.
  const bool is_confirmed = smaps_denied_
                                ? !frees_memory_
                                : growth_ratio_ > 0.55 && (time < ratio_expiry_ || !frees_memory_);
  // They are also taken as copies in a group that has shown no other use for so many faults.
  const bool is_presumed = (tree.is_stable() || is_pool_exit) && !frees_memory_ && !has_allocated &&
                           sampled + final_faulted > max_resolved_ * 8;
  ExitedCopies copies{.recent_faulted = std::min(recent_faulted, copyable)};
  if (!is_confirmed && !is_presumed) return copies;
  copies.probable = std::min(sampled, copyable);
  copies.final_faulted = final_faulted;
  copies.capacity = copyable - copies.probable;
  return copies;
}

Bytes ForkGroup::sum_member_uncertainty() const {
  Bytes sum;
  for (const Member& member : members_) sum += member.uncertainty;
  return clamp_to_zero(sum - charged_uncertainty_);
}

void ForkGroup::update_member(Member& member) {
  const Process& process = *member.process;
  const Bytes faulted = get_page_size() * (process.stat.faults - member.faults);
  // An increase without faults is a flush of batched counts, as when a thread exits.
  const Bytes increase = process.current->footprint() + member.counter_lag - member.footprint;
  member.counter_lag -=
      std::min(member.counter_lag, clamp_to_zero(increase - clamp_to_zero(faulted)));
  const Bytes growth = process.current->footprint() + member.counter_lag - member.footprint;
  member.footprint += growth;
  member.faults = std::max(member.faults, process.stat.faults);
  member.uncertainty += clamp_to_zero(
      faulted - clamp_to_zero(growth) -
      estimate_mapping_faults(process.previous.value_or(MemoryCounters{}), *process.current));
  if (growth >= Bytes()) {
    member.charged += growth;
    return;
  }
  const Bytes freed = Bytes() - growth;
  const Bytes charged_freed = std::min(freed, member.charged);
  member.charged -= charged_freed;
  maybe_retained_ += charged_freed;
  release_inherited(freed - charged_freed);
  frees_memory_ |= freed > kKiB * 256;
}

// A member has unmapped inherited pages. It may have been the last to map the uncharged ones.
void ForkGroup::release_inherited(Bytes unmapped) {
  const Bytes released = std::min(unmapped, uncharged_);
  uncharged_ -= released;
  maybe_retained_ += released;
}

// A member cannot inherit more than older members are charged for, so charge it for the rest.
void ForkGroup::rebalance_charges() {
  Bytes older_charged;
  for (Member& member : members_) {
    const Bytes transferred = clamp_to_zero(member.footprint - older_charged - member.charged);
    member.charged += transferred;
    maybe_retained_ = clamp_to_zero(maybe_retained_ - transferred);
    uncharged_ = clamp_to_zero(uncharged_ - transferred);
    older_charged += member.charged;
  }
  if (members_.size() == 1) members_.front().uncertainty = maybe_retained_ = uncharged_ = Bytes();
}

void ForkGroup::add_child(const Process& child, const Process* parent) {
  const Bytes footprint = child.current->footprint();
  auto parent_member = std::ranges::find(members_, parent, &Member::process);
  if (parent_member == members_.end()) parent_member = members_.begin();
  parent_member->has_forked = true;
  oldest_reading_.reset();
  const Process& source = *parent_member->process;
  const Bytes inherited =
      std::max(source.current->footprint(), source.previous.value_or(MemoryCounters{}).footprint());
  const Bytes growth = clamp_to_zero(footprint - inherited);
  const Bytes faulted = clamp_to_zero(get_page_size() * child.stat.faults -
                                      estimate_mapping_faults({}, *child.current));
  const Bytes charged = std::min(growth, faulted);
  members_.push_back(
      {&child, footprint, charged, std::max(growth, faulted) - charged, {}, child.stat.faults});
  // The parent's recent faults may be copies too, if they came after the fork.
  if (members_.size() == 2 && source.previous) {
    members_.front().uncertainty =
        clamp_to_zero(source.faulted_bytes() -
                      clamp_to_zero(source.current->footprint() - source.previous->footprint()));
  }
  if (footprint > inherited + charged) rebalance_charges();
}

void ForkGroup::apply_smaps(std::span<const std::optional<SmapsReading>> readings,
                            Seconds ratio_expiry) {
  smaps_denied_ =
      std::ranges::none_of(readings, [](const auto& reading) { return reading.has_value(); });
  if (smaps_denied_) return;
  uncertainty_before_smaps_ = sum_member_uncertainty();
  oldest_reading_ = readings.front();
  Bytes uncertain = maybe_retained_;
  Bytes expected = get_total();
  Bytes measured;
  for (size_t i = 0; i < members_.size(); ++i) {
    Member& member = members_[i];
    if (!readings[i]) {
      measured += member.charged;
      oldest_reading_.reset();
      continue;
    }
    const auto& [smaps, faults, status_footprint] = *readings[i];
    expected += status_footprint + member.counter_lag - member.footprint;
    uncertain +=
        member.uncertainty +
        clamp_to_zero(get_page_size() * (faults - member.faults) -
                      clamp_to_zero(status_footprint + member.counter_lag - member.footprint));
    member.faults = faults;
    member.faults_at_smaps = 0;
    member.counter_lag =
        std::clamp(smaps.footprint - status_footprint, Bytes(), get_max_lag(member));
    member.faults_at_smaps = faults;
    member.footprint = smaps.footprint;
    member.charged = smaps.exclusive;
    member.uncertainty = Bytes();
    measured += smaps.footprint_pss;
  }
  uncharged_ = Bytes();
  rebalance_charges();
  if (members_.size() > 1) uncharged_ = clamp_to_zero(measured - get_total());
  // A fork during the smaps read lowers PSS, so a decrease is treated as uncertain.
  maybe_retained_ = members_.size() > 1 ? clamp_to_zero(expected - get_total()) : Bytes();
  uncertain = clamp_to_zero(uncertain - charged_uncertainty_);
  charged_uncertainty_ = clamp_to_zero(get_total() - expected - uncertain);
  just_resolved_ = uncertain;
  max_resolved_ = std::max(max_resolved_, uncertain);
  if (uncertain < kMiB) return;
  // A read that missed some members cannot confirm their copies, so it does not lower the ratio.
  const double min_ratio = oldest_reading_ ? 0.02 : growth_ratio_;
  growth_ratio_ = std::clamp((get_total() - expected) / uncertain, min_ratio, 1.0);
  ratio_expiry_ = ratio_expiry;
}

bool ForkGroup::can_resolve_from_oldest() const {
  return oldest_reading_ && growth_ratio_ < 0.1 &&
         members_.front().faults == oldest_reading_->faults;
}

bool ForkGroup::apply_oldest_smaps(const SmapsReading& reading) {
  if (!oldest_reading_) return false;
  const SmapsTotals& baseline = oldest_reading_->smaps;
  // One copy of a page that n processes map raises the oldest's PSS by 1/(n - 1) - 1/n of a page.
  const std::int64_t count = std::ssize(members_);
  const Bytes pss_change = reading.smaps.footprint_pss - baseline.footprint_pss;
  Bytes max_copies = std::max(pss_change, Bytes() - pss_change) * (count * (count - 1));
  // That test does not cover the pages that only younger members share.
  for (const Member& member : members_) {
    max_copies += clamp_to_zero(member.footprint - member.charged -
                                (baseline.footprint - baseline.exclusive));
  }
  if (reading.faults != oldest_reading_->faults || max_copies > get_total() / 100) {
    oldest_reading_.reset();
    return false;
  }
  max_resolved_ = std::max(max_resolved_, sum_member_uncertainty());
  for (Member& member : members_) member.uncertainty = Bytes();
  charged_uncertainty_ = Bytes();
  maybe_retained_ = max_copies;
  return true;
}

void ForkGroup::invalidate_smaps() {
  if (just_resolved_ < kMiB) return;
  maybe_retained_ += just_resolved_ * (1 - growth_ratio_);  // What the read did not confirm.
  growth_ratio_ = std::max(growth_ratio_, 0.5);
}

Bytes ForkGroup::get_total() const {
  Bytes sum = uncharged_;
  for (const Member& member : members_) sum += member.charged;
  return sum;
}

Bytes ForkGroup::get_swapped() const {
  Bytes swap;
  Bytes footprints;
  for (const Member& member : members_) {
    swap += member.process->current->swap;
    footprints += member.process->current->footprint();
  }
  return swap > Bytes() ? get_total() * (swap / footprints) : Bytes();
}

Bytes ForkGroup::get_inherited() const {
  Bytes sum;
  for (const Member& member : members_) sum += member.footprint - member.charged;
  return clamp_to_zero(sum - uncharged_);
}

Bytes ForkGroup::get_uncertainty() const {
  Bytes uncertainty = maybe_retained_;
  Bytes lag;
  for (const Member& member : members_) {
    uncertainty += std::min(member.uncertainty, member.footprint);
    lag += get_max_lag(member);
  }
  return std::min(uncertainty, get_inherited()) + lag;
}

Bytes ForkGroup::get_expected_growth() const {
  if (smaps_denied_) return Bytes();
  // A small uncertainty that was not growth does not predict a far larger one.
  const Bytes uncertain = get_uncertainty();
  return std::max(uncertain * growth_ratio_, clamp_to_zero(uncertain - max_resolved_ * 4) / 2);
}

Bytes ForkGroup::get_rss_sum() const {
  Bytes sum;
  for (const Member& member : members_) sum += member.process->current->rss();
  return sum;
}

}  // namespace jobfit
