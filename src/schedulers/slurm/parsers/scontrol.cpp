// scontrol show job and show node, on one line or many.

#include "base/string_scanning.hpp"
#include "model/host_names.hpp"
#include "schedulers/slurm/parsers/gpus.hpp"
#include "schedulers/slurm/parsers/output_paths.hpp"
#include "schedulers/slurm/parsers/parsers.hpp"
#include "schedulers/slurm/parsers/values.hpp"

namespace jobfit::slurm {
namespace {

constexpr auto kJobSignatures = std::to_array<std::string_view>({" JobState="});
constexpr auto kNodeSignatures = std::to_array<std::string_view>({" RealMemory="});
constexpr size_t kMaxRecordLength = 65536;

// A record's Key=Value pairs. The first occurrence of a key counts, since free text such as the
// command comes later.
class KeyValueRecord {
 public:
  explicit KeyValueRecord(ParseContext& context) {
    InputBuffer& input = context.input();
    text_ = trim(input.read_line().value_or(""));
    origin_ = context.origin();
    const std::string first_key = text_.substr(0, text_.find('=') + 1);
    for (auto line = input.peek_line(); line; line = input.peek_line()) {
      if (!line->contains('=') || trim(*line).starts_with(first_key) ||
          text_.size() > kMaxRecordLength)
        break;
      (text_ += ' ') += trim(*line);
      input.read_line();
    }
    text_.insert(0, " ");
    name_ = get_text_between(text_, " JobName=", " UserId=");
    if (!name_.empty()) text_.erase(text_.find(" JobName="), name_.size() + 9);
  }

  std::string_view operator[](std::string_view key) const {
    const std::string_view value = get_text_between(text_, fmt(" {}=", key), " ");
    return value == "(null)" ? "" : value;
  }
  const std::string& name() const { return name_; }
  const Origin& origin() const { return origin_; }

 private:
  std::string text_;
  std::string name_;
  Origin origin_;
};

void parse_memory(const KeyValueRecord& fields, JobAttempt& job, ParseContext& context) {
  const auto get_tres_memory = [&](std::string_view key) {
    return context.parse_size(find_list_value(fields[key], "mem"), kMiB);
  };
  job.memory.limit = job.memory.allocation = get_tres_memory("AllocTRES");
  job.cores.request = context.parse_count(find_list_value(fields["ReqTRES"], "cpu"));
  job.memory.request = coalesce_values(
      coalesce_values(get_tres_memory("ReqTRES"), get_tres_memory("TRES")), job.memory.limit);
  if (job.memory.request) return;
  const auto per_node = context.parse_size(fields["MinMemoryNode"], kMiB);
  const auto per_core = context.parse_size(fields["MinMemoryCPU"], kMiB);
  if (per_node && job.nodes) job.memory.request = *per_node * *job.nodes;
  if (per_core && job.cores.allocation) job.memory.request = *per_core * *job.cores.allocation;
}

void parse_job(ParseContext& context) {
  const KeyValueRecord fields(context);
  JobRecord record{.job = {.scheduler = Scheduler::slurm}, .origin = fields.origin()};
  JobAttempt& job = record.job;
  job.id = fields["JobId"];
  if (const auto task = fields["ArrayTaskId"]; !task.empty()) {
    const std::string index =
        get_leading_digits(task) == task ? std::string(task) : fmt("[{}]", task);
    record.evidence.raw_id = std::exchange(job.id, fmt("{}_{}", fields["ArrayJobId"], index));
  }
  if (const auto component = fields["HetJobOffset"]; !component.empty())
    record.evidence.raw_id = std::exchange(job.id, fmt("{}+{}", fields["HetJobId"], component));
  job.name = coalesce_values(fields.name(), fields["Name"]);
  job.user = get_text_before(fields["UserId"], "(");
  job.group = get_text_before(fields["GroupId"], "(");
  job.account = fields["Account"];
  job.queue = fields["Partition"];
  job.hosts = fields["NodeList"];
  set_state(record, fields["JobState"], context);
  set_exit_status(record, fields["ExitCode"]);
  job.submit = context.parse_timestamp(fields["SubmitTime"]);
  job.elapsed = context.parse_duration(fields["RunTime"]);
  job.wall_time.limit = context.parse_duration(fields["TimeLimit"]);
  // Future times are estimates.
  context.set_times(job,
                    context.parse_date_time(job.state > State::pending ? fields["StartTime"] : ""),
                    context.parse_date_time(job.state > State::running ? fields["EndTime"] : ""));
  job.cores.allocation = context.parse_count(get_text_before(fields["NumCPUs"], "-"));
  job.nodes = context.parse_count(get_text_before(fields["NumNodes"], "-"));
  record.evidence.task_count = context.parse_count(fields["NumTasks"]);
  parse_memory(fields, job, context);
  set_gpu_resources(record, coalesce_values(fields["ReqTRES"], fields["TRES"]),
                    fields["AllocTRES"]);
  set_output_paths(record, fields["WorkDir"], fields["StdOut"], fields["StdErr"]);
  if (fields["NumNodes"].empty())
    context.report_error("the record is truncated: it has no NumNodes", record.origin.line);
  context.emit(std::move(record));
}

void parse_node(ParseContext& context) {
  const KeyValueRecord fields(context);
  Node node{.name = std::string(fields["NodeName"]),
            .memory = context.parse_size(fields["RealMemory"], kMiB),
            .cores = context.parse_count(coalesce_values(
                coalesce_values(fields["CPUEfctv"], fields["CPUTot"]), fields["CPUs"]))};
  if (node.memory)
    *node.memory -= context.parse_size(fields["MemSpecLimit"], kMiB).value_or(Bytes());
  for (const std::string_view queue : split(fields["Partitions"], ','))
    node.queues.emplace_back(queue);
  // slurm.conf has lines of the same form, each for many nodes.
  for (std::string& name : expand_hosts(node.name)) {
    if (name != "DEFAULT")
      context.emit(Node{std::move(name), node.memory, node.cores, node.queues,
                        parse_gpu_types(fields["Gres"])});
  }
}

bool matches_job(const Lookahead& lookahead) {
  std::string_view line = trim(lookahead.line);
  return consume_prefix(line, "JobId=") && starts_with_digit(line) &&
         lookahead.contains_nearby("UserId=");
}

bool matches_node(const Lookahead& lookahead) {
  return trim(lookahead.line).starts_with("NodeName=") &&
         lookahead.contains_nearby("RealMemory=", 4096);
}

}  // namespace

const Parser kScontrolJob{"scontrol show", matches_job, parse_job, kJobSignatures};
const Parser kScontrolNode{"scontrol show", matches_node, parse_node, kNodeSignatures};

}  // namespace jobfit::slurm
