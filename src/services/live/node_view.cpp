#include "services/live/node_view.hpp"

#include "base/host.hpp"

namespace jobfit {

NodeViewer::NodeViewer(const Path& proc, const Config& config, Seconds query_timeout)
    : monitor_({proc, [](const ProcessSetId&) { return true; }}, config),
      cores_(count_physical_cores(monitor_.proc())) {
  monitor_.wait_for_allocations(query_timeout);
}

NodeView NodeViewer::poll_view() {
  monitor_.poll_host(true);
  monitor_.remove_ended_sets([](ProcessSet&) {});
  ProcFs& proc = monitor_.proc();
  NodeView view{get_host_name(), read_host_memory(proc).value_or(HostMemory{}),
                read_load_average(proc), cores_};
  std::vector<JobHostUsage> usages;
  for (const ProcessSet& set : monitor_.process_sets()) {
    if (set.has_ended() || (set.id().is_job() && !set.is_job())) continue;
    usages.push_back(set.get_usage());
    // The query that resolves the name may be queued behind a slow scheduler command.
    if (usages.back().user == std::to_string(set.id().uid))
      usages.back().user = get_user_name(set.id().uid);
    if (!set.is_job()) continue;
    view.jobs.push_back({usages.back(), set.metadata().name});
    if (!set.is_confirmed()) ++view.unreported_job_count;
  }
  std::ranges::stable_sort(view.jobs, has_greater_overuse, &NodeView::JobRow::usage);
  view.users = aggregate_usage_by_user(usages);
  return view;
}

}  // namespace jobfit
