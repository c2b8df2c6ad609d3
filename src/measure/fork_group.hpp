#pragma once

#include <optional>
#include <span>
#include <vector>

#include "measure/process_tree.hpp"

namespace jobfit {

// The copy-on-write pages that were lost to smaps because members of a fork group exited.
struct ExitedCopies {
  Bytes recent_faulted;  // The survivors' unexplained faults since the previous refresh.
  Bytes probable;        // The unexplained faults that were sampled, if they are taken as copies.
  Bytes final_faulted;   // The exited members' faults after their last sample, likewise.
  Bytes capacity;        // The inherited pages that `final_faulted` can have copied.

  ExitedCopies& operator+=(const ExitedCopies& other);
};

// Processes that may share anonymous pages: one program image and its forked descendants.
//
// Reading smaps gives the exact total, but walks the page tables of every member. So the total is
// maintained from the `status` counters: each member is charged for its growth since the fork, and
// inherited pages are charged to older members. Copy-on-write changes only the fault count, as does
// allocating and then freeing, so such faults only add to an uncertainty that smaps resolves. The
// true total is at least `get_total()`, and exceeds it by at most `get_uncertainty()`.
class ForkGroup {
 public:
  struct Member {
    const Process* process;
    Bytes footprint;
    Bytes charged;
    Bytes uncertainty;
    Bytes counter_lag;  // How far `status` was below smaps at the last smaps read.
    std::int64_t faults = 0;
    std::int64_t faults_at_smaps = 0;
    bool has_forked = false;
  };

  // A member's smaps, with its fault count just before the read and its footprint just after.
  struct SmapsReading {
    SmapsTotals smaps;
    std::int64_t faults = 0;
    Bytes status_footprint;
  };

  explicit ForkGroup(const Process& first_member);

  bool has_member(const Process* process) const;
  std::uint64_t start_stack() const { return start_stack_; }
  std::span<const Member> members() const { return members_; }

  // Call after each refresh of `tree` that found a change.
  ExitedCopies update_members(const ProcessTree& tree, Seconds time);
  // Call after `update_members`. `parent` may have exited.
  void add_child(const Process& child, const Process* parent);
  // `readings` has one entry per member. Members may exit or shrink while others are being read, so
  // the total is valid again only after the next `update_members`.
  void apply_smaps(std::span<const std::optional<SmapsReading>> readings, Seconds ratio_expiry);

  // Any copy of a page that the oldest member maps raises that member's PSS. So once `apply_smaps`
  // has found that the faults are not copies, one walk can confirm that for the whole group.
  bool can_resolve_from_oldest() const;
  // Returns false if `reading`, of the oldest member, is inconclusive.
  bool apply_oldest_smaps(const SmapsReading& reading);

  // Call before `update_members` if a member has forked: a fork during an smaps read lowers PSS.
  void invalidate_smaps();

  Bytes get_total() const;
  Bytes get_swapped() const;
  Bytes get_uncertainty() const;
  // The part of the uncertainty that the next smaps read is expected to confirm as growth.
  Bytes get_expected_growth() const;
  Bytes get_rss_sum() const;

 private:
  Bytes get_inherited() const;
  Bytes sum_member_uncertainty() const;
  ExitedCopies estimate_exited_copies(const ProcessTree& tree, Seconds time) const;
  void update_member(Member& member);
  void release_inherited(Bytes unmapped);
  void rebalance_charges();

  std::vector<Member> members_;  // Oldest first.
  std::uint64_t start_stack_;
  Bytes uncharged_;            // Measured by smaps, and shared by several younger members.
  Bytes maybe_retained_;       // Freed by the charged member; another may still map it.
  Bytes just_resolved_;        // The uncertainty before an smaps read that is not yet used.
  double growth_ratio_ = 0.5;  // Growth per byte of uncertainty at the last smaps read.
  Bytes max_resolved_;         // The largest uncertainty that an smaps read has resolved.
  Seconds ratio_expiry_{};
  Bytes charged_uncertainty_;  // Copied during the last smaps read, so both charged and uncertain.
  std::optional<Bytes> uncertainty_before_smaps_;  // Of the members, at the last refresh.
  std::optional<SmapsReading> oldest_reading_;     // Reset when the membership changes.
  bool smaps_denied_ = false;
  bool frees_memory_ = false;
};

}  // namespace jobfit
