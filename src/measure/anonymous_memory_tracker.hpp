#pragma once

#include <vector>

#include "measure/fork_group.hpp"
#include "model/measurement.hpp"

namespace jobfit {

// The anonymous memory of a process tree, counting each page once: the sum over its fork groups.
class AnonymousMemoryTracker {
 public:
  struct Totals {
    Bytes total;
    Bytes swapped;  // Included in `total`.
    Bytes uncertainty;
    Bytes expected_growth;
    ExitedCopies exited_copies;
    Bytes walk_size;  // The RSS whose page tables `read_smaps` would walk.
  };

  Totals update_totals(const ProcessTree& tree, Seconds time);

  // Reads the uncertain groups. Refresh the tree and call `update_totals` before using the result.
  void read_smaps(ProcFs& proc, Seconds ratio_expiry);

  std::vector<ProgramMemoryUsage> get_program_usage() const;

  // Calls visit(const Process&, Bytes charged) for each live process.
  void for_each_charge(const auto& visit) const {
    for (const ForkGroup& group : groups_) {
      for (const ForkGroup::Member& member : group.members())
        visit(*member.process, member.charged);
    }
  }

 private:
  void assign_group(const Process& process, const Process* parent);

  std::vector<ForkGroup> groups_;
};

}  // namespace jobfit
