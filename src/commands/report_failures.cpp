#include "commands/report_failures.hpp"

#include <unistd.h>

#include "base/host.hpp"
#include "commands/command.hpp"
#include "render/report_failures.hpp"
#include "services/report/report.hpp"
#include "store/history/snapshot.hpp"

namespace jobfit {

Result<int> run_failure_report(Scope scope, std::optional<int> max_count, Format format,
                               const Path& store, const Config& config) {
  if (scope.user.empty() && scope.group.empty() && scope.account.empty())
    scope.user = get_user_name(getuid());
  const auto failures = retry_if_stale([&] {
    return open_report_engine(store, config).and_then([&](ResultCache engine) {
      return explain_recent_failures(engine, scope, max_count.value_or(kDefaultFailureCount), store,
                                     config);
    });
  });
  if (!failures) return propagate_error(failures);
  print_failures(*failures, format);
  if (failures->empty()) {
    print_message(scope.user.empty() ? "found no failed job"
                                     : fmt("found no failed job of {}", scope.user));
  }
  return kExitSuccess;
}

}  // namespace jobfit
