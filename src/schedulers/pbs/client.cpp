#include <ranges>

#include "base/string_scanning.hpp"
#include "base/subprocess.hpp"
#include "model/job_id.hpp"
#include "model/merge.hpp"
#include "schedulers/activity.hpp"
#include "schedulers/pbs/parsers/parsers.hpp"
#include "schedulers/query_context.hpp"

namespace jobfit::pbs {
namespace {

constexpr size_t kMaxIdsPerCall = 2000;
constexpr size_t kMaxCheckjobCalls = 4;

// Only Moab reports the CPU usage per task, and only while the job runs.
void add_moab_usage(QueryContext& context, JobRecord& record) {
  context.run_command(
      {"checkjob", "-v", std::string(strip_server_suffix(record.job.id))},
      [&](JobRecord&& moab_record) { merge_missing_fields(record, std::move(moab_record)); });
}

void run_qstat(QueryContext& context, const StringList& ids) {
  const size_t id_count = context.query().ids.size();
  const bool use_moab = id_count > 0 && id_count <= kMaxCheckjobCalls && find_program("checkjob");
  std::vector<JobRecord> running_jobs;
  const QueryContext::RecordCallback on_record = [&](JobRecord&& record) {
    if (use_moab && record.job.state == State::running && running_jobs.size() < kMaxCheckjobCalls) {
      running_jobs.push_back(std::move(record));
    } else {
      context.forward_record(std::move(record));
    }
  };
  // PBS Pro's -x adds finished jobs, and fails if the server keeps no job history.
  const StringList qstat{"qstat", "-f", "-t"};
  if (context.scheduler() != Scheduler::pbs_pro ||
      !context.run_command(qstat + StringList{"-x"} + ids, on_record)) {
    if (context.run_command(qstat + ids, on_record)) context.clear_error();
  }
  for (JobRecord& record : running_jobs) {
    add_moab_usage(context, record);
    context.forward_record(std::move(record));
  }
}

void run_qstat_in_batches(QueryContext& context, const StringList& ids) {
  for (const auto batch : std::views::chunk(ids, kMaxIdsPerCall)) {
    run_qstat(context, {batch.begin(), batch.end()});
  }
}

// qstat finds an array only as 12[].
StringList get_missing_array_ids(const QueryContext& context) {
  StringList ids;
  for (const std::string& id : context.get_missing_ids()) {
    if (!id.contains('[') && to_bracket_notation(id) == id)
      ids.push_back(std::string(id).insert(strip_server_suffix(id).size(), "[]"));
  }
  return ids;
}

void query_jobs(QueryContext& context) {
  const JobQuery& query = context.query();
  if (query.all_users) {
    run_qstat(context, {});
    return;
  }
  StringList ids(std::from_range, query.ids | std::views::transform(to_bracket_notation));
  const StringList qselect{"qselect", "-u", QueryContext::get_current_user()};
  if (ids.empty() && context.scheduler() == Scheduler::pbs_pro) {
    ids = context.list_job_ids(qselect + StringList{"-x"});
    context.clear_error();
  }
  if (ids.empty()) ids = context.list_job_ids(qselect);
  run_qstat_in_batches(context, ids);
  run_qstat_in_batches(context, get_missing_array_ids(context));
}

void query_running_jobs(QueryContext& context) { context.run_command({"qstat", "-f", "-t"}); }

// Only Torque reports usage. Its totmem and availmem both include swap.
void set_node_status(NodeLoad& node, std::string_view status) {
  const auto get_size = [&](std::string_view key) {
    return parse_listed_size(find_list_value(status, key), kByte);
  };
  node.load = parse_number<double>(find_list_value(status, "loadave"));
  const auto total = get_size("totmem");
  const auto available = get_size("availmem");
  if (node.memory && total && available)
    node.available = clamp_to_zero(*node.memory - (*total - *available));
}

Result<std::vector<NodeLoad>> query_node_loads(const ParseSettings& settings) {
  const auto output = capture_listing({"pbsnodes", "-a"});
  if (!output) return propagate_error(output);
  std::map<std::string_view, std::string_view> status_by_name;
  std::string_view name;
  for (const std::string_view line : split(*output, '\n')) {
    if (!line.empty() && !is_space(line.front())) name = trim(line);
    if (std::string_view rest = trim(line); consume_prefix(rest, "status = "))
      status_by_name[name] = rest;
  }
  std::vector<NodeLoad> nodes;
  const RecordSink sink{.on_node = [&](Node&& node) {
    set_node_status(nodes.emplace_back(NodeLoad{node.name, node.memory, {}, {}, node.cores}),
                    status_by_name[node.name]);
  }};
  return parse_source(make_text_source(*output), "pbsnodes", settings, sink).transform([&] {
    return std::move(nodes);
  });
}

constexpr std::array kParsers{&kAccounting, &kQstat,    &kQstatXml, &kQstatJson, &kMessages,
                              &kEpilogue,   &kCheckjob, &kNodes,    &kNodesXml,  &kNodesJson};

}  // namespace

constinit const SchedulerClient kClient{kParsers, query_jobs, "pbsnodes -a"};

constinit const ActivityReader kActivityReader{query_running_jobs, query_node_loads};

}  // namespace jobfit::pbs
