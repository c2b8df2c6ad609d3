#include <unistd.h>

#include "base/string_scanning.hpp"
#include "base/subprocess.hpp"
#include "base/text.hpp"
#include "model/workflow_steps.hpp"
#include "schedulers/activity.hpp"
#include "schedulers/query_context.hpp"
#include "schedulers/slurm/parsers/output_paths.hpp"
#include "schedulers/slurm/parsers/parsers.hpp"

namespace jobfit::slurm {
namespace {

// JobName is last, since it may contain the delimiter.
constexpr const char* kFields =
    "JobID,JobIDRaw,Cluster,User,Group,Account,Partition,State,ExitCode,Submit,Start,End,"
    "ElapsedRaw,Timelimit,TotalCPU,AllocCPUS,ReqCPUS,NNodes,NTasks,NodeList,ReqMem,AllocTRES,"
    "MaxRSS,MaxVMSize,TRESUsageInTot,JobName";

// sstat sends a request to every node of every job.
constexpr size_t kMaxSampledJobs = 64;
constexpr size_t kCommentBatchSize = 2000;

StringList make_cluster_options(const JobQuery& query) {
  return query.cluster.empty() ? StringList() : StringList{"--clusters=" + query.cluster};
}

StringList make_sacct_command(const JobQuery& query) {
  const StringList command =
      StringList{"sacct", "--parsable2", "--noconvert", "--duplicates", "--format", kFields} +
      make_cluster_options(query);
  if (!query.ids.empty()) return command + StringList{"--jobs", join(query.ids, ",")};
  std::string start = format_utc_time(query.since);
  start.pop_back();
  return command + StringList{"--starttime", start, "--endtime", "now"} +
         (query.all_users ? StringList{"--allusers"}
                          : StringList{"--user", QueryContext::get_current_user()});
}

// Accounting records a step's usage only when it ends. Until then its owner can run sstat.
void add_live_usage(QueryContext& context, std::vector<JobRecord>& running_jobs) {
  StringList ids;
  for (const JobRecord& record : running_jobs) {
    ids.emplace_back(coalesce_values(record.evidence.raw_id, record.job.id));
  }
  context.run_command(
      {"sstat", "--allsteps", "--parsable2", "--noconvert", "--format",
       "JobID,NTasks,MaxRSS,MaxVMSize,TRESUsageInTot", "--jobs", join(ids, ",")},
      [&](JobRecord&& live_record) {
        for (JobRecord& record : running_jobs) {
          if (live_record.job.id != record.job.id && live_record.job.id != record.evidence.raw_id)
            continue;
          update_maximum(record.job.reported_peak, live_record.job.reported_peak);
          update_maximum(record.job.reported_gpu_usage.peak,
                         live_record.job.reported_gpu_usage.peak);
          update_maximum(record.evidence.address_space, live_record.evidence.address_space);
        }
      });
}

// Comment is free text, like JobName, so it is queried only for the jobs that need it.
void add_rule_names(const JobQuery& query, std::span<JobRecord> records) {
  StringList ids;
  for (const JobRecord& record : records) ids.push_back(record.job.id);
  const auto output = capture_output(
      {.arguments = StringList{"sacct", "--parsable2", "--noheader", "--allocations", "--format",
                               "JobID,Comment", "--jobs", join(ids, ",")} +
                    make_cluster_options(query),
       .timeout = Seconds(60)});
  if (!output) return;
  std::unordered_map<std::string_view, std::string_view> comment_by_id;
  for (std::string_view line : split(*output, '\n')) {
    const std::string_view id = consume_until(line, '|');
    comment_by_id.emplace(id, line);
  }
  for (JobRecord& record : records) apply_rule_comment(record, comment_by_id[record.job.id]);
}

// Epoch seconds are unambiguous across time zones and daylight saving transitions.
void set_time_format(QueryContext& context) {
  context.set_environment({"TZ=UTC", "SLURM_TIME_FORMAT=%s"});
}

void query_jobs(QueryContext& context) {
  const JobQuery& query = context.query();
  const std::string user = QueryContext::get_current_user();
  std::vector<JobRecord> running_jobs;
  std::vector<JobRecord> workflow_jobs;
  const auto flush_workflow_jobs = [&] {
    if (!workflow_jobs.empty()) add_rule_names(query, workflow_jobs);
    for (JobRecord& record : std::exchange(workflow_jobs, {}))
      context.forward_record(std::move(record));
  };
  const QueryContext::RecordCallback on_record = [&](JobRecord&& record) {
    const bool is_current_user = record.job.user == user;
    if (query.ids.empty() && !query.all_users && !is_current_user) return;
    if (record.job.state == State::running && is_current_user && !query.all_users &&
        query.cluster.empty() && running_jobs.size() < kMaxSampledJobs) {
      running_jobs.push_back(std::move(record));
    } else if (ends_with_uuid(record.job.name)) {
      workflow_jobs.push_back(std::move(record));
      if (workflow_jobs.size() == kCommentBatchSize) flush_workflow_jobs();
    } else {
      context.forward_record(std::move(record));
    }
  };
  const auto flush_deferred_jobs = [&] {
    if (!running_jobs.empty()) add_live_usage(context, running_jobs);
    for (JobRecord& record : std::exchange(running_jobs, {})) {
      if (ends_with_uuid(record.job.name)) {
        workflow_jobs.push_back(std::move(record));
      } else {
        context.forward_record(std::move(record));
      }
    }
    flush_workflow_jobs();
  };
  set_time_format(context);
  const bool has_accounting = context.run_command(make_sacct_command(query), on_record);
  flush_deferred_jobs();

  // The controller lists a job before accounting does, and some sites have no accounting.
  const StringList missing_ids = context.get_missing_ids();
  if (query.all_users || (has_accounting && missing_ids.empty())) return;
  const StringList command = StringList{"scontrol", "--oneliner"} + make_cluster_options(query) +
                             StringList{"show", "job"};
  const bool succeeded =
      context.run_command(missing_ids.size() == 1 ? command + missing_ids : command, on_record);
  flush_deferred_jobs();
  if (succeeded || has_accounting) context.clear_error();
}

// Accounting has no usage for a running job either, and the controller's listing is more recent.
void query_running_jobs(QueryContext& context) {
  const std::string user = QueryContext::get_current_user();
  std::vector<JobRecord> sampled_jobs;
  set_time_format(context);
  context.run_command({"scontrol", "--oneliner", "--all", "show", "job"}, [&](JobRecord&& record) {
    if (record.job.state == State::running && (record.job.user == user || geteuid() == 0) &&
        sampled_jobs.size() < kMaxSampledJobs) {
      sampled_jobs.push_back(std::move(record));
    } else {
      context.forward_record(std::move(record));
    }
  });
  if (!sampled_jobs.empty()) add_live_usage(context, sampled_jobs);
  for (JobRecord& record : sampled_jobs) context.forward_record(std::move(record));
}

// FreeMem is not read: it counts the page cache as used.
Result<std::vector<NodeLoad>> query_node_loads(const ParseSettings& /*settings*/) {
  const auto output = capture_listing({"scontrol", "--oneliner", "--all", "show", "node"});
  if (!output) return propagate_error(output);
  std::vector<NodeLoad> nodes;
  for (const std::string_view line : split(*output, '\n')) {
    if (!line.starts_with("NodeName=")) continue;
    const auto get_field = [&](std::string_view key) { return find_list_value(line, key, ' '); };
    NodeLoad& node = nodes.emplace_back(std::string(get_field("NodeName")),
                                        parse_listed_size(get_field("RealMemory"), kMiB));
    node.load = parse_number<double>(get_field("CPULoad"));
    const auto socket_count = parse_number<std::int16_t>(get_field("Sockets"));
    const auto cores_per_socket = parse_number<std::int16_t>(get_field("CoresPerSocket"));
    if (socket_count && cores_per_socket) node.cores = *socket_count * *cores_per_socket;
  }
  return nodes;
}

constexpr std::array kParsers{&kSacct, &kSacctJson, &kScontrolJob, &kScontrolNode,
                              &kSeff,  &kJobstats,  &kMessages,    &kEmbeddedSacct};

}  // namespace

constinit const SchedulerClient kClient{kParsers, query_jobs, "scontrol --oneliner show node",
                                        query_output_paths};

constinit const ActivityReader kActivityReader{query_running_jobs, query_node_loads};

}  // namespace jobfit::slurm
