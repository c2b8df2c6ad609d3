#include "schedulers/queue.hpp"

#include <random>

#include "base/string_scanning.hpp"
#include "model/array_id.hpp"

namespace jobfit::slurm {
namespace {

// clang-format off
namespace field {
enum : size_t {
  id, raw_id, cluster, user, state, partition, submit, start, time_limit, cpus, max_nodes,
  tasks, cpus_per_task, min_cpus, memory, resources, memory_per_gpu, batch_flag, requeue,
  restarts, het_job_id, dependency, reason, comment, name, count,
};
}  // namespace field
constexpr std::array<std::string_view, field::count> kFieldNames{
    "JobArrayId", "JobId", "Cluster", "UserName", "State", "Partition", "SubmitTime", "StartTime",
    "TimeLimit", "NumCPUs", "MaxNodes", "NumTasks", "cpus-per-task", "MinCPUs", "MinMemory",
    "tres-alloc", "mem-per-tres", "BatchFlag", "Requeue", "RestartCnt", "HetJobId", "Dependency",
    "Reason", "Comment", "Name"};
// clang-format on

using Row = std::array<std::string_view, field::count>;

// The last fields are free text, which may contain "|" and newlines. Each ends with a random
// `terminator`, so that one user's text cannot pass for another job's row.
std::string_view get_separator(size_t index, std::string_view terminator) {
  return index < field::reason ? "|" : terminator;
}

CommandLine make_cluster_options(const QueueQuery& query) {
  return {query.cluster.empty() ? "--local" : "--clusters=" + query.cluster};
}

std::string_view clear_null(std::string_view value) {
  return value == "(null)" || value == "N/A" ? "" : value;
}

int parse_count_or_one(std::string_view text) { return parse_count(text).value_or(1); }

void set_state(const Row& row, QueuedJob& job) {
  const std::string_view state = row[field::state];
  if (contains_word(state, "PENDING REQUEUED REQUEUE_HOLD SPECIAL_EXIT RESV_DEL_HOLD")) {
    job.phase = JobPhase::pending;
  } else if (contains_word(state,
                           "RUNNING CONFIGURING SUSPENDED STOPPED RESIZING SIGNALING "
                           "STAGE_OUT EXPEDITING")) {
    job.phase = JobPhase::running;
  } else {
    job.phase = JobPhase::ended;
  }
  job.is_completed = state == "COMPLETED";
  job.is_completing = state == "COMPLETING";
  job.is_held =
      job.phase == JobPhase::pending && contains_ignoring_case(row[field::reason], "held");
  job.is_blocked = row[field::reason] == "DependencyNeverSatisfied";
}

// squeue prints the same MinMemory for a size per node and per CPU, so the total tells them apart.
void set_arguments(const Row& row, QueuedJob& job) {
  const int node_count = parse_count_or_one(find_list_value(row[field::resources], "node"));
  const int cpu_count = parse_count_or_one(find_list_value(row[field::resources], "cpu"));
  const Bytes size = parse_bytes(row[field::memory], kMiB).value_or(Bytes());
  const Bytes total =
      parse_bytes(find_list_value(row[field::resources], "mem"), kMiB).value_or(Bytes());
  job.is_memory_scope_ambiguous = cpu_count == node_count;
  const bool is_per_cpu = !job.is_memory_scope_ambiguous && total > size * node_count * 1.01;
  const int task_count = parse_count_or_one(row[field::tasks]);
  const int max_node_count = std::min(parse_count_or_one(row[field::max_nodes]), task_count);
  job.arguments = {
      std::string(is_per_cpu ? "--mem-per-cpu=" : "--mem=").append(row[field::memory]),
      std::string("--partition=").append(row[field::partition]),
      std::string("--time=").append(row[field::time_limit]),
      "--ntasks=" + std::to_string(task_count),
      "--cpus-per-task=" + std::to_string(parse_count_or_one(row[field::cpus_per_task])),
      "--nodes=" + std::to_string(node_count) + '-' +
          std::to_string(
              std::max(node_count, row[field::max_nodes] == "0" ? task_count : max_node_count))};
  job.update_options = {"--mincpus=" + std::to_string(parse_count_or_one(row[field::min_cpus]))};
  if (row[field::batch_flag] == "0") job.unchangeable_reason = "it is interactive";
  if (!clear_null(row[field::memory_per_gpu]).empty())
    job.unchangeable_reason = "Slurm cannot change a request for each GPU";
  if (parse_count(row[field::het_job_id])) job.unchangeable_reason = "it has several parts";
}

QueuedJob parse_row(const Row& row) {
  const auto parse_epoch = [](std::string_view text) {
    return parse_number<std::uint32_t>(text).transform(
        [](std::uint32_t seconds) { return Timestamp(std::chrono::seconds(seconds)); });
  };
  // With --clusters, a heading precedes the first row.
  const std::string_view id = row[field::id].substr(row[field::id].rfind('\n') + 1);
  const std::string_view index_list = get_index_list(id);
  QueuedJob job{
      .id = id.contains('[') ? fmt("{}_[{}]", get_leading_digits(id), index_list) : std::string(id),
      .raw_id = std::string(row[field::raw_id]),
      .user = std::string(row[field::user]),
      .name = std::string(row[field::name]),
      .cluster = std::string(clear_null(row[field::cluster])),
      .is_array = !index_list.empty(),
      .element_count = index_list.empty() ? 1 : count_indexes(index_list),
      .submit = parse_epoch(row[field::submit]),
      .is_requeueable = row[field::requeue] != "0",
      .restart_count = parse_number<int>(row[field::restarts]).value_or(0),
      .dependency = std::string(clear_null(row[field::dependency])),
      .comment = std::string(clear_null(row[field::comment]))};
  set_state(row, job);
  if (job.phase != JobPhase::pending) job.start = parse_epoch(row[field::start]);
  set_arguments(row, job);
  return job;
}

Result<std::vector<QueuedJob>> list_jobs(const QueueQuery& query, const Config& /*config*/) {
  const std::string terminator = fmt("|{:08x}|", std::random_device()());
  std::vector<std::string> fields;
  fields.reserve(field::count);
  for (size_t index = 0; index < field::count; ++index)
    fields.push_back(fmt("{}:{}", kFieldNames[index], get_separator(index, terminator)));
  CommandLine command{"squeue",       "--noheader", "--noconvert",    "--all",
                      "--states=all", "--Format",   join(fields, ",")};
  command.append_range(make_cluster_options(query));
  if (!query.user.empty()) command.push_back("--user=" + query.user);
  const auto output =
      capture_output({.arguments = command,
                      .environment = {"LC_ALL=C", "SLURM_TIME_FORMAT=%s", "SLURM_BITSTR_LEN=0"},
                      .timeout = kListingTimeout});
  if (!output) return propagate_error(output);

  std::vector<QueuedJob> jobs;
  jobs.reserve(std::ranges::count(*output, '\n'));
  for (std::string_view rest = *output; rest.contains('|');) {
    Row row;
    for (size_t index = 0; index < field::count; ++index) {
      const std::string_view separator = get_separator(index, terminator);
      const size_t length = rest.find(separator);
      if (length == std::string_view::npos)
        return make_error("squeue printed a row without the field {}", kFieldNames[index]);
      row[index] = rest.substr(0, length);
      rest.remove_prefix(length + separator.size());
    }
    jobs.push_back(parse_row(row));
  }
  return jobs;
}

QueuedJobDetails read_details(const QueueQuery& query, const QueuedJob& job) {
  QueuedJobDetails details;
  const auto run_scontrol = [&](const CommandLine& arguments) {
    ++details.request_count;
    return capture_output(
        {.arguments = make_command_line({"scontrol"}, make_cluster_options(query), arguments)});
  };
  const std::string number(get_leading_digits(job.id));
  // scontrol exits with 0 and prints nothing if it cannot retrieve the script.
  if (auto script = run_scontrol({"write", "batch_script", number, "-"});
      script && !script->empty())
    details.script = std::move(*script);
  if (!job.is_memory_scope_ambiguous) return details;
  const auto index = get_first_index(job.id);
  const auto record =
      run_scontrol({"--oneliner", "show", "job", index ? fmt("{}_{}", number, *index) : number});
  if (record && record->contains(" MinMemoryCPU="))
    details.memory_option_correction = {"--mem=", "--mem-per-cpu="};
  return details;
}

}  // namespace

constinit const QueueReader kQueueReader{list_jobs, read_details};

}  // namespace jobfit::slurm
