#include "schedulers/kept_limit.hpp"

#include "base/string_scanning.hpp"
#include "base/subprocess.hpp"
#include "schedulers/lsf/backend.hpp"

namespace jobfit::lsf {
namespace {

std::string find_job_blocker(const Submission& submission) {
  const auto forbids_requeue = [](const SubmitOption& option) {
    return option.key == "-rn" || option.key.starts_with("-I");
  };
  if (std::ranges::any_of(submission.options, forbids_requeue)) return kNotRequeueableClause;
  const ResourceRequest& resources = submission.resources;
  return resources.limit && resources.limit < resources.request ? "its -M is below its reservation"
                                                                : "";
}

// bmod replaces the whole of -R, so the job's other requirements must be repeated.
Result<std::vector<std::string>> query_requeue_options(const JobContext& job, Bytes request,
                                                       const Config& config) {
  const auto listing =
      capture_output({.arguments = {"bjobs", "-a", "-UF", job.id}, .environment = {"LC_ALL=C"}});
  if (!listing) return propagate_error(listing);
  // A requirement may contain "> ", but neither of the separators that follow it.
  const std::string_view rest = get_text_after(*listing, "Requested Resources <");
  const std::string_view requirement = get_text_before(get_text_before(rest, ">;"), ">, ");
  if (requirement.size() == rest.size())
    return make_error("bjobs -UF {} lists no requested resources", job.id);
  return replace_reservation(
      Scheduler::lsf, {"-n", std::to_string(job.cores.value_or(1)), "-R", std::string(requirement)},
      request, config);
}

}  // namespace

constinit const KeptLimitSupport kKeptLimitSupport{
    .find_job_blocker = find_job_blocker,
    .query_requeue_options = query_requeue_options,
    .requeue_permission =
        "Root on the nodes must be allowed to run brequeue, bmod and bresume: IBM's LSF needs "
        "LSF_ROOT_USER=Y in lsf.conf."};

}  // namespace jobfit::lsf
