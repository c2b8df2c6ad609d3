#include "schedulers/kept_limit.hpp"

#include "base/string_scanning.hpp"
#include "base/subprocess.hpp"
#include "schedulers/pbs/backend.hpp"
#include "schedulers/pbs/node_settings.hpp"

namespace jobfit::pbs {
namespace {

Result<std::vector<Finding>> find_torque_blockers(const Path& cgroup_root) {
  const NodeSettings node = read_node_settings(Scheduler::torque, cgroup_root);
  if (!node.mom_config) return propagate_error(node.mom_config);
  std::vector<Finding> blockers;
  if (node.has_job_cgroups) {
    blockers.push_back(make_reservation_enforced_finding("Torque puts jobs in memory cgroups",
                                                         "Build Torque without --enable-cgroups."));
  }
  if (!node.ignores_memory()) {
    blockers.push_back(make_reservation_enforced_finding("mom_priv/config lacks $ignmem true",
                                                         "Add `$ignmem true` to mom_priv/config."));
  }
  return blockers;
}

Result<std::vector<Finding>> find_pro_blockers(const Path& cgroup_root) {
  const NodeSettings node = read_node_settings(Scheduler::pbs_pro, cgroup_root);
  if (!node.mom_config) return propagate_error(node.mom_config);
  std::vector<Finding> blockers;
  if (node.has_job_cgroups) {
    blockers.push_back(make_reservation_enforced_finding(
        "PBS puts jobs in memory cgroups",
        "Disable the pbs_cgroups hook or, under cgroup v1, its memory and memsw subsystems."));
  }
  if (node.enforces_memory()) {
    blockers.push_back(make_reservation_enforced_finding(
        "mom_priv/config has $enforce mem", "Remove `$enforce mem` from mom_priv/config."));
  }
  return blockers;
}

std::string find_job_blocker(const Submission& submission) {
  const std::string_view rerunnable = submission.get_value("-r");
  if (rerunnable.starts_with('n') || submission.find_option("-I") != nullptr)
    return kNotRequeueableClause;
  // The server's hook has no script, and always passes -r.
  if (submission.script.empty() && rerunnable.empty())
    return "the hook cannot see whether it may be requeued";
  // The other sizes become each process's resource limits, or need cgroups.
  const auto is_plain_reservation = [&](const MemoryTerm& term) {
    return !term.is_request() || contains_word(submission.options[term.option].key, "mem select");
  };
  if (!std::ranges::all_of(submission.memory, is_plain_reservation))
    return "its request is also a limit on each of its processes";
  const SubmitOption* variables = submission.find_option("-v");
  return variables != nullptr && variables->source == OptionSource::command_line
             ? "a filter cannot add to the -v on qsub's command line"
             : "";
}

// Joins the continuation lines of qstat -f, which start with a tab.
Result<std::string> query_attributes(std::vector<std::string> arguments) {
  return capture_output({std::move(arguments)}).transform([](std::string listing) {
    for (size_t offset = 0; (offset = listing.find("\n\t", offset)) != std::string::npos;)
      listing.erase(offset, 2);
    return listing;
  });
}

std::string_view find_attribute(std::string_view listing, std::string_view name) {
  return trim(get_text_before(get_text_after(listing, fmt(" {} = ", name)), "\n"));
}

// A queue's maximum overrides the server's.
Result<std::optional<Bytes>> query_max_request(const Allocation& allocation) {
  using Arguments = std::vector<std::string>;
  for (const Arguments& arguments :
       {Arguments{"qstat", "-Q", "-f", allocation.job.queue}, Arguments{"qstat", "-B", "-f"}}) {
    const auto listing = query_attributes(arguments);
    if (!listing) return propagate_error(listing);
    if (const auto size = parse_bytes(find_attribute(*listing, "resources_max.mem"), kByte))
      return *size;
  }
  return std::nullopt;
}

Result<std::vector<std::string>> query_torque_options(const JobContext& /*job*/, Bytes request,
                                                      const Config& config) {
  return kTorqueSyntax.format_memory_options({.request = request, .limit = request}, config);
}

// qalter replaces the whole select statement, which may name other resources.
Result<std::vector<std::string>> query_pro_options(const JobContext& job, Bytes request,
                                                   const Config& config) {
  const auto listing = query_attributes({"qstat", "-f", job.id});
  if (!listing) return propagate_error(listing);
  const std::string_view statement = find_attribute(*listing, "Resource_List.select");
  if (!statement.contains("mem=")) return query_torque_options(job, request, config);
  return replace_reservation(Scheduler::pbs_pro, {"-l", fmt("select={}", statement)}, request,
                             config);
}

constexpr std::string_view kRequeuePermission =
    "Root on each node must be an operator, to run qrerun: qmgr -c \"set server operators += "
    "root@NODE\".";

}  // namespace

constinit const KeptLimitSupport kTorqueKeptLimitSupport{
    .find_site_blockers = find_torque_blockers,
    .find_job_blocker = find_job_blocker,
    .query_max_request = query_max_request,
    .query_requeue_options = query_torque_options,
    .requeue_permission = kRequeuePermission};

constinit const KeptLimitSupport kProKeptLimitSupport{.find_site_blockers = find_pro_blockers,
                                                      .find_job_blocker = find_job_blocker,
                                                      .query_max_request = query_max_request,
                                                      .query_requeue_options = query_pro_options,
                                                      .requeue_permission = kRequeuePermission};

}  // namespace jobfit::pbs
