#include <cmath>

#include "base/string_scanning.hpp"
#include "base/text.hpp"
#include "formats/host_list.hpp"
#include "schedulers/resource_syntax.hpp"
#include "schedulers/slurm/backend.hpp"

namespace jobfit::slurm {
namespace {

// Every option of sbatch from version 17 to 26, since a script may be written for any of them,
// and on the last lines those of common plug-ins.
constexpr std::string_view kOptions = R"(
  --account,-A= --acctg-freq= --array,-a= --batch= --bb= --bbf= --begin,-b= --chdir,--workdir,-D=
  --checkpoint= --checkpoint-dir= --cluster-constraint= --clusters,--cluster,-M= --comment=
  --consolidate-segments --constraint,-C= --container= --container-id= --container-type=
  --context= --contiguous --mem-update=
  --core-spec,-S= --cores-per-socket= --cpu-freq= --cpus-per-gpu= --cpus-per-task,-c= --deadline=
  --delay-boot= --dependency,-d= --distribution,-m= --error,-e= --exclude,-x= --exclusive?
  --export= --export-file= --extra= --extra-node-info,-B= --get-user-env? --gid= --gpu-bind=
  --gpu-freq= --gpus,-G= --gpus-per-node= --gpus-per-socket= --gpus-per-task= --gres= --gres-flags=
  --help,-h --hint= --hold,-H --ignore-pbs --immediate,-I --input,-i= --job-name,-J=
  --kill-on-invalid-dep= --licenses,-L= --mail-type= --mail-user= --mcs-label= --mem= --mem-bind=
  --mem-per-cpu= --mem-per-gpu= --mincpus= --network= --nice? --no-kill,-k? --no-requeue
  --nodefile,-F= --nodelist,-w= --nodes,-N= --ntasks,-n= --ntasks-per-core= --ntasks-per-gpu=
  --ntasks-per-node,--tasks-per-node= --ntasks-per-socket= --ntasks-per-tres= --oom-kill-step?
  --open-mode= --output,-o= --overcommit,-O --oversubscribe,--share,-s --parsable --partition,-p=
  --power= --prefer= --priority= --profile= --propagate? --qos,-q= --quiet,-Q --reboot --requeue?
  --reservation= --resources= --resv-ports? --segment= --signal= --sockets-per-node= --spread-job
  --spread-segments --stepmgr --switches= --test-only --thread-spec= --threads-per-core= --time,-t=
  --time-min= --tmp= --tres-bind= --tres-per-task= --uid= --usage --use-min-nodes --verbose,-v
  --version,-V --wait,-W --wait-all-nodes= --wckey= --wrap=
  --auks= --container-image= --container-mounts= --container-name= --container-workdir=
  --container-mount-home --environment= --gpu_cmode= --image= --module= --uenv= --view= --volume=
  --x11?)";

constexpr std::string_view kVariables = R"(
  SBATCH_ACCOUNT=--account SBATCH_ARRAY_INX=--array SBATCH_EXCLUSIVE=--exclusive SBATCH_GPUS=--gpus
  SBATCH_GPUS_PER_NODE=--gpus-per-node SBATCH_GRES=--gres SBATCH_JOB_NAME=--job-name
  SBATCH_MEM_PER_CPU=--mem-per-cpu SBATCH_MEM_PER_GPU=--mem-per-gpu SBATCH_MEM_PER_NODE=--mem
  SBATCH_GPUS_PER_TASK=--gpus-per-task SBATCH_PARTITION=--partition SBATCH_TIMELIMIT=--time
  SBATCH_TRES_PER_TASK=--tres-per-task)";

std::optional<Bytes> parse_size(std::string_view text, Bytes default_unit) {
  const size_t digit_count = std::ranges::find_if_not(text, is_digit) - text.begin();
  const std::string unit = to_lower(text.substr(digit_count));
  const auto size = parse_bytes(text, default_unit);
  const bool is_valid_unit = unit.empty() || (std::string_view("kmgt").contains(unit[0]) &&
                                              (unit.size() == 1 || unit.substr(1) == "b"));
  return size && is_valid_unit ? std::optional(round_up(*size, kMiB)) : std::nullopt;
}

// Minutes, M:S, H:M:S, D-H, D-H:M or D-H:M:S, rounded up to a minute. Zero is no limit.
std::optional<Seconds> parse_time(std::string_view text) {
  if (text == "-1" || equal_ignoring_case(text, "infinite") ||
      equal_ignoring_case(text, "unlimited")) {
    return Seconds(0);
  }
  const auto colon_count = std::ranges::count(text, ':');
  std::string clock(text);
  if (colon_count == 0) clock += ":00";
  if (text.contains('-') && colon_count < 2) clock += ":00";
  if (text.contains('.')) return std::nullopt;
  return parse_duration(clock).transform(
      [](Seconds duration) { return Seconds(std::ceil(duration.count() / 60) * 60); });
}

struct NodeRange {
  int minimum;
  int maximum;
};

std::optional<NodeRange> parse_nodes(std::string_view text) {
  const auto parse_bound = [](std::string_view part) {
    const bool has_kilo_suffix = part.ends_with('k') || part.ends_with('K');
    return parse_count(part.substr(0, part.size() - (has_kilo_suffix ? 1 : 0)))
        .transform([&](int number) { return multiply_counts(number, has_kilo_suffix ? 1024 : 1); });
  };
  text = consume_until(text, ':');
  const auto minimum = parse_bound(text.substr(0, text.find_first_of("-,")));
  const auto maximum = parse_bound(text.substr(text.find_last_of("-,") + 1));
  return minimum && maximum >= minimum ? std::optional(NodeRange{*minimum, *maximum})
                                       : std::nullopt;
}

// The count at the end of "gpu:a100:2" or "2". A type without a count means 1.
int parse_trailing_count(std::string_view text) {
  if (text.empty() || text.ends_with(":0") || text.ends_with("=0") || text == "0") return 0;
  return parse_count(text.substr(text.find_last_of(":=") + 1)).value_or(1);
}

// Sums the entries of `list`, such as "gres/gpu:a100=2,gpu:v100:1,cpu=4", that are for `name`. An
// empty `name` selects every entry.
int sum_resource_counts(std::string_view list, std::string_view name = {}) {
  std::int64_t total = 0;
  for (std::string_view entry : split(list, ',')) {
    if (!consume_prefix(entry, "gres/")) consume_prefix(entry, "gres:");
    if (name.empty() || entry.substr(0, entry.find_first_of(":=")) == name)
      total += parse_trailing_count(entry);
  }
  return clamp_count(total);
}

int count_gpus(const OptionInterpreter& interpreter) {
  const auto get_count = [&](std::string_view key, std::string_view name = {}) {
    return sum_resource_counts(interpreter.submission.get_value(key), name);
  };
  const int socket_count =
      parse_count(interpreter.submission.get_value("--sockets-per-node")).value_or(1);
  const int per_node = std::max({get_count("--gpus-per-node"), get_count("--gres", "gpu"),
                                 multiply_counts(get_count("--gpus-per-socket"), socket_count)});
  const int per_task = std::max(get_count("--gpus-per-task"), get_count("--tres-per-task", "gpu"));
  return std::max({get_count("--gpus"), multiply_counts(per_node, interpreter.resources.nodes),
                   multiply_counts(per_task, interpreter.resources.tasks)});
}

void interpret_layout(OptionInterpreter& interpreter) {
  ResourceRequest& resources = interpreter.resources;
  const auto nodes =
      interpreter.parse_option("--nodes", parse_nodes, "a number of nodes, or a range such as 2-4");
  const auto tasks = interpreter.get_count("--ntasks");
  const auto per_node = interpreter.get_count("--ntasks-per-node");
  const int per_task =
      interpreter.get_count("--cpus-per-task")
          .value_or(std::max(
              sum_resource_counts(interpreter.submission.get_value("--tres-per-task"), "cpu"), 1));

  resources.nodes =
      nodes ? nodes->minimum : (tasks && per_node ? divide_rounding_up(*tasks, *per_node) : 1);
  if (tasks) resources.nodes = std::min(resources.nodes, *tasks);
  resources.tasks = tasks.value_or(multiply_counts(resources.nodes, per_node.value_or(1)));
  resources.gpus = count_gpus(interpreter);
  if (const auto per_gpu = interpreter.get_count("--ntasks-per-gpu"); per_gpu && !tasks) {
    resources.tasks = std::max(resources.tasks, multiply_counts(*per_gpu, resources.gpus));
  }
  const int concurrent_tasks =
      interpreter.find_option("--overcommit") != nullptr ? resources.nodes : resources.tasks;
  resources.cores = std::max(
      {multiply_counts(concurrent_tasks, per_task),
       multiply_counts(interpreter.get_count("--cpus-per-gpu").value_or(0), resources.gpus),
       multiply_counts(interpreter.get_count("--mincpus").value_or(0), resources.nodes)});
  resources.host_cores =
      std::max(multiply_counts(divide_rounding_up(concurrent_tasks, resources.nodes), per_task),
               divide_rounding_up(resources.cores, resources.nodes));
  resources.may_spread =
      nodes ? nodes->maximum > nodes->minimum
            : resources.tasks > 1 && !per_node && interpreter.find_option("--nodelist") == nullptr;
  resources.exclusive = interpreter.find_option("--exclusive") != nullptr &&
                        interpreter.get_text("--exclusive").empty();
  resources.may_get_more_cores = resources.exclusive;
  for (const char* key : {"--ntasks-per-socket", "--ntasks-per-core", "--sockets-per-node",
                          "--cores-per-socket", "--extra-node-info", "--tres-per-task"}) {
    resources.may_get_more_cores |= interpreter.find_option(key) != nullptr;
  }
}

void interpret_memory(OptionInterpreter& interpreter) {
  ResourceRequest& resources = interpreter.resources;
  const auto kinds = std::to_array<std::tuple<const char*, RequestScope, int>>({
      {"--mem", RequestScope::host, resources.nodes},
      {"--mem-per-cpu", RequestScope::core, resources.cores},
      {"--mem-per-gpu", RequestScope::gpu, std::max(resources.gpus, 1)},
  });
  // An option overrides the other forms from environment variables, but not those of the script.
  const bool has_option = std::ranges::any_of(kinds, [&](const auto& kind) {
    const SubmitOption* option = interpreter.find_option(std::get<0>(kind));
    return option != nullptr && option->source != OptionSource::environment;
  });
  for (const auto& [key, scope, count] : kinds) {
    const SubmitOption* option = interpreter.find_option(key);
    if (option == nullptr || (has_option && option->source == OptionSource::environment)) continue;
    interpreter.add_memory(*option, option->value, {.scope = scope, .multiplier = count}, kMiB);
  }
  resources.all_host_memory =
      std::ranges::contains(interpreter.submission.memory, Bytes(), &MemoryTerm::size);
}

void interpret_options(OptionInterpreter& interpreter) {
  ResourceRequest& resources = interpreter.resources;
  resources.name = interpreter.get_text("--job-name");
  resources.queue = interpreter.get_text("--partition");
  resources.account = interpreter.get_text("--account");
  resources.array =
      interpreter.parse_option("--array", parse_array, "indexes such as 1-100 or 1,3,5");
  const auto time =
      interpreter.parse_option("--time", parse_time, "minutes, HH:MM:SS or DAYS-HH:MM:SS");
  if (time > Seconds(0)) resources.time_limit = time;
  // On the command line, a colon separates the components and so ends the first one's options.
  const Submission& submission = interpreter.submission;
  resources.is_heterogeneous |=
      submission.file == ":" || (!submission.operands.empty() && submission.operands[0] == ":");
  interpret_layout(interpreter);
  interpret_memory(interpreter);
}

std::vector<std::string> format_memory_options(const MemoryRequest& memory_request,
                                               const Config& /*config*/) {
  if (memory_request.form == "--mem-per-cpu" && memory_request.memory_core_count) {
    return {"--mem-per-cpu=" +
            format_option_size(memory_request.limit / *memory_request.memory_core_count, "M", "G")};
  }
  return {"--mem=" + format_option_size(memory_request.limit / memory_request.nodes, "M", "G")};
}

std::string_view describe_assumption(const MemoryRequest& /*memory_request*/,
                                     const Config& /*config*/) {
  return "In your job script, the new line replaces any --mem, --mem-per-cpu or --mem-per-gpu "
         "line.";
}

OptionChange select_element(const Submission& /*array*/, std::int64_t index) {
  return {.key = "--array", .value = std::to_string(index)};
}

}  // namespace

constinit const SubmitSyntax kSyntax{
    .command = "sbatch",
    .prefix = "#SBATCH",
    .style = SubmitSyntax::Style::getopt,
    .options = kOptions,
    .variables = kVariables,
    .corrections =
        "--memory=--mem --mem-per-node=--mem --memory-per-cpu=--mem-per-cpu --walltime=--time "
        "--queue=--partition --name=--job-name --ncpus=--cpus-per-task",
    .stops_at_command = true,
    .has_comments_in_tokens = true,
    .component_separators = "hetjob packjob",
    .mib_suffix = "M",
    .gib_suffix = "G",
    .command_option = "--wrap",
    .stdin_job_name = "sbatch",
    .command_job_name = "wrap",
    .output_id_prefixes = "Submitted batch job ",
    .output_cluster_prefixes = " on cluster |;",  // The second is for --parsable.
    .parse_size = parse_size,
    .interpret_options = interpret_options,
    .format_memory_options = format_memory_options,
    .describe_assumption = describe_assumption,
    .make_missing_memory_changes = make_default_memory_changes,
    .select_element = select_element,
    .resource_syntax = &kResourceSyntax,
};

}  // namespace jobfit::slurm
