#include "services/resize/siblings.hpp"

#include <ranges>

#include "analysis/explain/error_advice.hpp"
#include "model/job_id.hpp"
#include "services/ingest/output_attribution.hpp"
#include "services/jobs/explain_jobs.hpp"

namespace jobfit {
namespace {

constexpr size_t kMaxIdsPerQuery = 200;
constexpr size_t kMaxOutputCount = 100;

Sibling explain_sibling(const LoadedAttempt& attempt, const TerminationContext& context) {
  Explanation explanation = explain_termination(context);
  const bool is_below_request = is_limit_below_request(context, explanation.verdict);
  return {attempt, std::move(explanation), is_below_request};
}

// Some schedulers record a refused allocation as an ordinary failure.
void read_failed_outputs(Scheduler scheduler, SiblingsById& siblings, const Config& config) {
  std::vector<Sibling*> failed;
  for (Sibling& sibling : siblings | std::views::values) {
    if (has_unexplained_failure(sibling.attempt.job)) failed.push_back(&sibling);
  }
  const auto signatures = failed.empty() ? nullptr : SignatureSet::load(config).value_or(nullptr);
  if (!signatures) return;
  std::ranges::sort(failed, std::greater(),
                    [](const Sibling* sibling) { return sibling->attempt.job.end; });
  if (failed.size() > kMaxOutputCount) failed.erase(failed.begin() + kMaxOutputCount, failed.end());
  std::vector<JobRecord*> records;
  records.reserve(failed.size());
  for (Sibling* sibling : failed) records.push_back(&sibling->attempt);
  read_scheduler_outputs(scheduler, records, signatures, OutputScope::tail);
  for (Sibling* sibling : failed) {
    if (!sibling->attempt.evidence.error_signature.empty())
      *sibling = explain_sibling(sibling->attempt, make_termination_context(sibling->attempt));
  }
}

}  // namespace

SiblingsById load_siblings(const SiblingQuery& query, const Config& config) {
  SiblingsById siblings;
  const auto on_attempt = [&](const LoadedAttempt& attempt, const TerminationContext& context) {
    const JobAttempt& job = attempt.job;
    // The end of a command inside a job is not the end of the job.
    if (attempt.origin.format == kMeasurementFormat || job.user != query.queue.user ||
        job.state == State::pending || job.id.contains("_["))
      return;
    const auto [entry, is_new] = siblings.try_emplace(std::string(strip_server_suffix(job.id)));
    if (is_new || job.start >= entry->second.attempt.job.start)
      entry->second = explain_sibling(attempt, context);
  };
  JobSelector selector{.store = query.store,
                       .since = query.since,
                       .cluster = query.queue.cluster,
                       .reads_output = false};
  if (query.since) std::ignore = load_terminations(selector, config, on_attempt);
  for (const auto batch : std::views::chunk(query.numbers, kMaxIdsPerQuery)) {
    selector.arguments.assign_range(batch);
    std::ignore = load_terminations(selector, config, on_attempt);
  }
  read_failed_outputs(query.queue.scheduler, siblings, config);
  return siblings;
}

}  // namespace jobfit
