#include "base/json.hpp"
#include "render/cluster_output.hpp"

namespace jobfit {
namespace {

// An agent's clock may be ahead.
Json serialize_age(std::optional<Instant> time, const ClusterReport& report) {
  return time ? Json(std::max<Seconds>(report.time - *time, Seconds())) : Json();
}

Json serialize_rate(std::optional<double> rate) {
  return rate ? Json(std::round(*rate * 100) / 100) : Json();
}

Json serialize_job(const RunningJob& job, const ClusterReport& report) {
  Json hosts = Json::array();
  for (const RunningJob::Host& host : job.hosts) hosts.push_back(host.name);
  const bool is_comparable = job.used && job.reserved && !job.provenance.is_stale;
  return Json::object_t{
      {"job_id", job.id},
      {"cluster", make_nullable_json(job.cluster)},
      {"name", make_nullable_json(job.name)},
      {"user", job.user},
      {"account", make_nullable_json(job.account)},
      {"queue", make_nullable_json(job.queue)},
      {"hosts", std::move(hosts)},
      {"elapsed_seconds",
       job.start ? Json(std::max<Seconds>(job.provenance.time - *job.start, {})) : Json()},
      {"needed_bytes", job.used},
      {"reserved_bytes", job.reserved},
      {"kept_limit_bytes", job.kept_limit},
      {"over_bytes", is_comparable ? Json(job.worst_usage.get_overrun()) : Json()},
      {"cores_used", serialize_rate(job.cores_used)},
      {"cores", job.cores},
      {"gpus", job.gpu.count},
      {"gpu_bytes", job.gpu.memory},
      {"busy_gpus", serialize_rate(job.gpu.busy_count)},
      {"idle_gpus", job.idle_gpu_count},
      {"idle_seconds", job.idle_time},
      {"is_partial", job.is_partial},
      {"issues", job.issues},
      {"source", job.provenance.source},
      {"age_seconds", serialize_age(job.provenance.time, report)},
      {"is_stale", job.provenance.is_stale}};
}

Json serialize_node(const ClusterView::NodeRow& row, const ClusterReport& report) {
  const ClusterNode& node = *row.node;
  return Json::object_t{{"host", node.load.name},
                        {"memory_bytes", node.load.memory},
                        {"used_bytes", node.load.get_used()},
                        {"reserved_bytes", row.reserved},
                        {"load", node.load.load},
                        {"cores", node.load.cores},
                        {"jobs", row.job_count},
                        {"issues", node.issues},
                        {"source", node.provenance.source},
                        {"age_seconds", serialize_age(node.provenance.time, report)},
                        {"is_stale", node.provenance.is_stale},
                        {"agent_age_seconds", serialize_age(node.agent_time, report)}};
}

template <class Issue>
Json serialize_issue_counts(const std::map<Issue, std::int64_t>& counts) {
  Json json;
  for (const char* name : get_enum_names(Issue())) json[name] = nullptr;
  for (const auto& [issue, count] : counts) json[get_enum_name(issue)] = count;
  return json;
}

Json serialize_totals(const ClusterTotals& totals) {
  return {{"jobs", totals.job_count},
          {"agent_jobs", totals.agent_job_count},
          {"stale_jobs", totals.stale_job_count},
          {"measured_jobs", totals.measured_job_count},
          {"needed_bytes", totals.used},
          {"reserved_bytes", totals.reserved},
          {"nodes", totals.node_count},
          {"agent_nodes", totals.agent_node_count},
          {"job_issues", serialize_issue_counts(totals.job_issue_counts)},
          {"node_issues", serialize_issue_counts(totals.node_issue_counts)}};
}

}  // namespace

std::string serialize_cluster_report(const ClusterReport& report, size_t max_row_count,
                                     int indent) {
  const ClusterView& view = report.view;
  const auto has_current_agent = [](const ClusterNode& node) {
    return node.provenance.is_current_agent();
  };
  Json jobs = Json::array();
  for (const RunningJob* job :
       std::span(view.jobs).first(std::min(view.jobs.size(), max_row_count)))
    jobs.push_back(serialize_job(*job, report));
  Json nodes = Json::array();
  for (const auto& row : std::span(view.nodes).first(std::min(view.nodes.size(), max_row_count)))
    nodes.push_back(serialize_node(row, report));
  return serialize_json(
      {{"time", report.time},
       {"scheduler", report.scheduler ? Json(get_display_name(*report.scheduler)) : Json()},
       {"scheduler_age_seconds", serialize_age(report.scheduler_time, report)},
       {"agent_age_seconds", serialize_age(view.totals.oldest_agent_time, report)},
       {"has_agents", std::ranges::any_of(report.state->nodes, has_current_agent)},
       {"is_pending", report.is_pending},
       {"warnings", report.warnings},
       {"totals", serialize_totals(view.totals)},
       {"matching_jobs", view.jobs.size()},
       {"jobs", std::move(jobs)},
       {"nodes", std::move(nodes)}},
      indent);
}

}  // namespace jobfit
