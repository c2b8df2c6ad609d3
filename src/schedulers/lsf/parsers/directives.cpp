#include "schedulers/lsf/parsers/directives.hpp"

#include "schedulers/lsf/parsers/values.hpp"
#include "schedulers/lsf/termination.hpp"
#include "schedulers/submission.hpp"

namespace jobfit::lsf {

void apply_script_limits(JobRecord& record, const std::string& script, ParseContext& context) {
  JobAttempt& job = record.job;
  const SiteRules& rules = get_site_rules(context.settings());
  const Submission submission =
      parse_submission({.scheduler = Scheduler::lsf, .script = script}, get_environment_variable,
                       context.settings().config);
  if (!job.wall_time.limit) job.wall_time.limit = submission.resources.time_limit;
  std::optional<Bytes> limit;
  for (const MemoryTerm& term : submission.memory) {
    if (term.role == MemoryTerm::Role::limit && !term.is_unit_assumed) limit = term.size;
  }
  // The command line may have set a limit, which is usually close to the request.
  infer_limit_kill(record, limit ? limit : job.memory.request, rules);
  set_limit(job, limit, rules.get_limit_scope(submission.find_option("-hl") != nullptr));
}

}  // namespace jobfit::lsf
