#include "schedulers/kept_limit.hpp"

#include "base/string_scanning.hpp"
#include "base/subprocess.hpp"
#include "schedulers/slurm/backend.hpp"
#include "schedulers/slurm/site.hpp"

namespace jobfit::slurm {
namespace {

// The spellings of true that Slurm's parser accepts.
bool is_enabled(std::string_view value) { return contains_word(value, "yes up true 1"); }

Result<std::vector<Finding>> find_site_blockers(const Path& /*cgroup_root*/) {
  const auto site = read_site_settings(get_environment_variable);
  if (!site) return make_error("cannot read slurm.conf");
  std::vector<Finding> blockers;
  const auto add_blocker = [&](bool applies, const char* evidence, const char* fix) {
    if (applies) blockers.push_back(make_reservation_enforced_finding(evidence, fix));
  };
  const auto is_constrained = [&](std::string_view key) {
    return site->has_value("taskplugin", "cgroup") && is_enabled(site->get_value(key));
  };
  add_blocker(is_constrained("constrainramspace"), "ConstrainRAMSpace=yes",
              "Set ConstrainRAMSpace=no in cgroup.conf.");
  // It also limits RAM to the request if ConstrainRAMSpace is off.
  add_blocker(is_constrained("constrainswapspace"), "ConstrainSwapSpace=yes",
              "Set ConstrainSwapSpace=no in cgroup.conf.");
  add_blocker(site->has_value("jobacctgatherparams", "overmemorykill"),
              "JobAcctGatherParams has OverMemoryKill",
              "Remove OverMemoryKill from JobAcctGatherParams in slurm.conf.");
  add_blocker(is_enabled(site->get_value("memlimitenforce")), "MemLimitEnforce=yes",
              "Set MemLimitEnforce=no in slurm.conf.");
  add_blocker(parse_number<int>(get_leading_digits(site->get_value("vsizefactor"))) > 0,
              "VSizeFactor limits address space to a multiple of the request",
              "Set VSizeFactor=0 in slurm.conf.");
  if (site->get_value("jobrequeue") == "0") {
    blockers.push_back({"site_forbids_requeue",
                        "A job that is ended in a shortage could not be requeued.", "JobRequeue=0",
                        "Set JobRequeue=1 in slurm.conf."});
  }
  return blockers;
}

// hooks/slurm/job_submit.lua has the same rules.
std::string find_job_blocker(const Submission& submission) {
  if (submission.find_option("--no-requeue") != nullptr ||
      get_environment_variable("SBATCH_NO_REQUEUE"))
    return kNotRequeueableClause;
  // A step cannot have more memory than its job has reserved.
  if (submission.script.empty()) return "the hook cannot read its script, which may size a step";
  if (submission.script.contains("SLURM_MEM_PER_")) return "its script reads its memory request";
  const auto is_control_character = [](unsigned char c) { return c < ' ' || c == 0x7f; };
  return std::ranges::any_of(submission.get_value("--comment"), is_control_character)
             ? "its comment has a control character"
             : "";
}

// The largest of the positive sizes that `parse_size` finds in the values of `key` in `text`.
std::optional<Bytes> find_max_size(std::string_view text, std::string_view key, auto parse_size) {
  std::optional<Bytes> max_size;
  for (std::string_view word : split_words(text)) {
    if (!consume_prefix(word, key)) continue;
    if (const auto size = parse_size(word); size && *size > Bytes())
      update_maximum(max_size, std::optional(*size));
  }
  return max_size;
}

// Of the limits that a job's QOS, its partition's QOS and its association set for one resource,
// Slurm applies one. The largest is therefore never too low. MaxMemPerCPU is no cap, since Slurm
// answers a larger request with more CPUs.
Result<std::optional<Bytes>> query_max_request(const Allocation& allocation) {
  const auto partition = capture_output({{"scontrol", "show", "partition", allocation.job.queue}});
  if (!partition) return propagate_error(partition);
  std::string qos_names = allocation.qos;
  if (const auto name = get_first_word(get_text_after(*partition, " QoS=")); name != "N/A")
    qos_names += fmt("{}{}", qos_names.empty() || name.empty() ? "" : ",", name);
  std::string limits;
  // Without an accounting database a job has no QOS, and there are no such limits.
  if (!qos_names.empty()) {
    const auto output =
        capture_output({{"scontrol", "show", "assoc_mgr", "flags=assoc,qos", "qos=" + qos_names,
                         "users=" + get_user_name(find_user_id(allocation.user).value_or(0)),
                         "accounts=" + allocation.job.account}});
    if (!output) return propagate_error(output);
    limits = *output;
  }
  const auto parse_size = [](std::string_view text) { return parse_bytes(text, kMiB); };
  const auto parse_tres_memory = [&](std::string_view list) {
    return parse_size(get_text_before(find_list_value(list, "mem"), "("));
  };
  std::optional<Bytes> max_request;
  for (const auto cap : {find_max_size(*partition, "MaxMemPerNode=", parse_size),
                         find_max_size(limits, "MaxTRESPJ=", parse_tres_memory),
                         find_max_size(limits, "MaxTRESPN=", parse_tres_memory),
                         find_max_size(limits, "MaxTRESPU=", parse_tres_memory)}) {
    if (cap && (!max_request || cap < max_request)) max_request = cap;
  }
  return max_request;
}

// A total replaces any size for each CPU, so it does not depend on the CPUs of the next attempt.
Result<std::vector<std::string>> query_requeue_options(const JobContext& /*job*/, Bytes request,
                                                       const Config& config) {
  return kSyntax.format_memory_options({.request = request, .limit = request}, config);
}

}  // namespace

constinit const KeptLimitSupport kKeptLimitSupport{.find_site_blockers = find_site_blockers,
                                                   .find_job_blocker = find_job_blocker,
                                                   .comment_option = "--comment",
                                                   .query_max_request = query_max_request,
                                                   .query_requeue_options = query_requeue_options};

}  // namespace jobfit::slurm
