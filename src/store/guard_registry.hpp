#pragma once

// The agents that guard a site with kept limits. Each rewrites STORE/guards/ready/HOST, or
// STORE/guards/blocked/HOST if its node does not qualify, at every kGuardReportInterval.

#include <vector>

#include "base/time.hpp"
#include "store/layout.hpp"

namespace jobfit {

inline constexpr Seconds kGuardReportInterval{300};

enum class GuardState { ready, blocked };

struct GuardReport {
  std::string host;
  std::string reason;  // Sentences, for GuardState::blocked.
};

// The caller needs the file credentials of the store's owner.
Result<> write_guard_report(const StoreLayout& store, GuardState state, const GuardReport& report);
void remove_guard_report(const StoreLayout& store, GuardState state, const std::string& host);

// At most `max_count` of the reports in `state` that are at most three intervals old.
std::vector<GuardReport> read_guard_reports(const StoreLayout& store, GuardState state,
                                            size_t max_count = SIZE_MAX);

}  // namespace jobfit
