#include <ranges>

#include "base/text.hpp"
#include "schedulers/pbs/backend.hpp"
#include "schedulers/resource_syntax.hpp"
#include "schedulers/rewrite.hpp"

namespace jobfit::pbs {
namespace {

using Role = MemoryTerm::Role;

// The union of Torque's and PBS Pro's options, since few scripts identify their scheduler.
constexpr std::string_view kOptions = R"(
  -a= -A= -b= -c= -C= -d= -D= -e= -f -F= -G -h -I -j= -J= -k= -K= -l= -L= -m= -M= -n -N= -o= -p=
  -P= -q= -r= -R= -S= -t= -T= -u= -v= -V -w= -W= -x -X -z --version)";

// A whole number, then k, m, g, t or p, then b for bytes or w for words.
std::optional<Bytes> parse_size(std::string_view text, Bytes default_unit) {
  const size_t digit_count = std::ranges::find_if_not(text, is_digit) - text.begin();
  std::string unit = to_lower(text.substr(digit_count));
  const bool is_word_unit = unit.ends_with('w');
  if (is_word_unit) unit.back() = 'b';
  const auto size = parse_bytes(fmt("{}{}", text.substr(0, digit_count), unit), default_unit);
  if (!size || unit.size() > 2 || unit.find_first_not_of("kmgtpb") != std::string::npos) return {};
  return *size * (is_word_unit ? 8 : 1);
}

// [[[DAYS:]HOURS:]MINUTES:]SECONDS
std::optional<Seconds> parse_time(std::string_view text) {
  if (text.contains('-')) return std::nullopt;
  std::string clock(text);
  if (std::ranges::count(clock, ':') == 3) clock[clock.find(':')] = '-';
  return parse_duration(clock);
}

// One part of nodes=2:ppn=4+big:ppn=8 or select=2:ncpus=4:mem=8gb+1:ncpus=1.
struct Chunk {
  std::string_view text;

  int get_count() const { return parse_count(text.substr(0, text.find(':'))).value_or(1); }

  std::optional<std::string_view> find_field(std::string_view name) const {
    for (std::string_view part : split(text, ':')) {
      if (equal_ignoring_case(consume_until(part, '='), name)) return part;
    }
    return std::nullopt;
  }

  std::optional<int> get_number(std::string_view name) const {
    return find_field(name).and_then(parse_count);
  }
};

void add_chunk(ResourceRequest& resources, int count, int cores, int tasks, int gpus) {
  const auto accumulate = [&](int& total, int per_chunk) {
    total = multiply_counts(total + multiply_counts(count, per_chunk), 1);
  };
  accumulate(resources.nodes, 1);
  accumulate(resources.cores, cores);
  accumulate(resources.tasks, tasks);
  accumulate(resources.gpus, gpus);
  resources.host_cores = std::max(resources.host_cores, cores);
}

void interpret_chunks(OptionInterpreter& interpreter, const SubmitOption& option) {
  ResourceRequest& resources = interpreter.resources;
  resources.nodes = resources.cores = resources.tasks = 0;
  for (const std::string_view text : split(option.value, '+')) {
    const Chunk chunk{text};
    const bool is_select = option.key == "select";
    const char* const cores_name = is_select ? "ncpus" : "ppn";
    const int cores = chunk.get_number(cores_name).value_or(1);
    const auto cores_text = chunk.find_field(cores_name);
    if (cores_text && *cores_text != "0" && !chunk.get_number(cores_name)) {
      interpreter.reject_value(option, fmt("a whole number after {}=", cores_name));
    }
    // Many sites allocate whole nodes to chunks without a core count.
    resources.may_get_more_cores |= !cores_text && chunk.get_count() > 1;
    add_chunk(resources, chunk.get_count(), cores,
              is_select ? chunk.get_number("mpiprocs").value_or(1) : cores,
              chunk.get_number(is_select ? "ngpus" : "gpus").value_or(0));
    if (const auto size = chunk.find_field("mem"); size && is_select) {
      interpreter.add_memory(option, *size,
                             {.scope = RequestScope::host, .multiplier = chunk.get_count()}, kByte);
    }
  }
}

auto find_task_options(const Submission& submission) {
  return submission.options |
         std::views::filter([](const SubmitOption& option) { return option.key == "-L"; });
}

// Torque's -L tasks=4:lprocs=2:memory=8gb. Each occurrence adds tasks.
void interpret_tasks(OptionInterpreter& interpreter) {
  ResourceRequest& resources = interpreter.resources;
  resources.cores = resources.tasks = 0;
  for (const SubmitOption& option : find_task_options(interpreter.submission)) {
    const Chunk chunk{option.value};
    const int task_count = chunk.get_number("tasks").value_or(1);
    add_chunk(resources, task_count, chunk.get_number("lprocs").value_or(1), 1, 0);
    resources.may_get_more_cores |= chunk.find_field("lprocs") == "all";
    if (const auto size = chunk.find_field("memory")) {
      interpreter.add_memory(option, *size, {.scope = RequestScope::task, .multiplier = task_count},
                             kByte);
    }
  }
  resources.nodes = 1;
  resources.host_cores = resources.cores;
  resources.may_spread = resources.tasks > 1;
}

void interpret_layout(OptionInterpreter& interpreter) {
  ResourceRequest& resources = interpreter.resources;
  const SubmitOption* chunks =
      interpreter.find_option(interpreter.find_option("select") != nullptr ? "select" : "nodes");
  if (chunks != nullptr && !chunks->value.empty()) {
    interpret_chunks(interpreter, *chunks);
  } else if (interpreter.find_option("-L") != nullptr) {
    interpret_tasks(interpreter);
  } else if (const auto processors = interpreter.get_count("procs")) {
    resources.cores = resources.tasks = resources.host_cores = *processors;
    resources.may_spread = *processors > 1;
  }
  if (const auto cores = interpreter.get_count("ncpus"); cores > resources.cores) {
    resources.cores = *cores;
    resources.host_cores = divide_rounding_up(*cores, resources.nodes);
  }
  if (const auto gpus = parse_count(interpreter.get_text("ngpus"))) resources.gpus = *gpus;
  if (interpreter.get_text("place").contains("pack")) {
    resources.nodes = 1;
    resources.host_cores = resources.cores;
  }
  resources.exclusive = interpreter.find_option("-n") != nullptr ||
                        interpreter.get_text("place").contains("excl") ||
                        equal_ignoring_case(interpreter.get_text("naccesspolicy"), "singlejob");
  resources.may_get_more_cores |= resources.exclusive;
}

void interpret_memory(OptionInterpreter& interpreter) {
  for (const std::string_view key : {"mem", "pmem", "vmem", "pvmem"}) {
    const SubmitOption* option = interpreter.find_option(key);
    if (option == nullptr) continue;
    const bool per_process = key.starts_with('p');
    const bool is_secondary = key != "mem" && !interpreter.submission.memory.empty();
    interpreter.add_memory(*option, option->value,
                           {.role = is_secondary ? Role::secondary_limit : Role::both,
                            .scope = per_process ? RequestScope::core : RequestScope::job,
                            .multiplier = per_process ? interpreter.resources.cores : 1,
                            .limits_address_space = key.ends_with("vmem")},
                           kByte);
  }
}

void interpret_options(OptionInterpreter& interpreter) {
  ResourceRequest& resources = interpreter.resources;
  resources.name = interpreter.get_text("-N");
  resources.queue = interpreter.get_text("-q");
  resources.queue.erase(std::min(resources.queue.find('@'), resources.queue.size()));
  resources.account = interpreter.get_text("-A");
  resources.time_limit = interpreter.parse_option("walltime", parse_time, "seconds or HH:MM:SS");
  resources.array = interpreter.parse_option(interpreter.find_option("-J") != nullptr ? "-J" : "-t",
                                             parse_array, "a range like 1-100");
  interpret_layout(interpreter);
  interpret_memory(interpreter);
}

std::vector<OptionChange> make_missing_memory_changes(const Submission& submission,
                                                      const MemoryRequest& memory_request,
                                                      const Config& /*config*/) {
  if (!submission.memory.empty()) return {};
  const auto format_size = [](Bytes size) { return format_option_size(size, "mb", "gb"); };
  std::vector<OptionChange> changes;
  // PBS rejects a job-wide mem together with select or -L.
  if (const SubmitOption* select = submission.find_option("select");
      select != nullptr && !select->value.empty()) {
    std::vector<std::string> chunks;
    for (const std::string_view text : split(select->value, '+')) {
      const Bytes size = memory_request.limit * Chunk{text}.get_number("ncpus").value_or(1) /
                         submission.resources.cores;
      chunks.push_back(fmt("{}:mem={}", text, format_size(size)));
    }
    return {{select - submission.options.data(), select->key, join(chunks, "+")}};
  }
  for (const SubmitOption& option : find_task_options(submission)) {
    changes.push_back({&option - submission.options.data(), option.key,
                       fmt("{}:memory={}", option.value,
                           format_size(memory_request.limit / submission.resources.tasks))});
  }
  if (changes.empty()) changes.push_back({std::nullopt, "mem", format_size(memory_request.limit)});
  return changes;
}

// Returns the options in `memory_request.form`, such as "-L tasks=2:memory=1gb", with new sizes.
std::vector<std::string> resize_task_options(const MemoryRequest& memory_request,
                                             const Config& config) {
  const Submission submission = parse_submission(
      {.scheduler = Scheduler::torque,
       .arguments = split_words(memory_request.form) | std::ranges::to<std::vector<std::string>>()},
      get_environment_variable, config);
  return apply_argument_changes(submission,
                                compute_memory_changes(submission, memory_request, config));
}

std::vector<std::string> format_torque_options(const MemoryRequest& memory_request,
                                               const Config& config) {
  if (memory_request.form.starts_with("-L ")) return resize_task_options(memory_request, config);
  const char* const default_resource = memory_request.covers_address_space ? "vmem" : "mem";
  const std::string resource =
      memory_request.form.ends_with("mem") ? memory_request.form : default_resource;
  const int divisor = resource.starts_with('p') ? memory_request.cores : 1;
  return {"-l",
          fmt("{}={}", resource, format_option_size(memory_request.limit / divisor, "mb", "gb"))};
}

// PBS rejects a job-wide mem together with select, so this returns the whole select statement.
std::vector<std::string> format_pro_options(const MemoryRequest& memory_request,
                                            const Config& config) {
  if (memory_request.form.ends_with("mem") && !memory_request.form.starts_with("select=")) {
    return format_torque_options(memory_request, config);
  }
  const std::string statement =
      memory_request.form.starts_with("select=")
          ? memory_request.form
          : fmt("select={}:ncpus={}", memory_request.nodes,
                divide_rounding_up(memory_request.cores, memory_request.nodes));
  const Submission submission =
      parse_submission({.scheduler = Scheduler::pbs_pro, .arguments = {"-l", statement}},
                       get_environment_variable, config);
  const std::vector<OptionChange> changes =
      compute_memory_changes(submission, memory_request, config);
  return {"-l", changes.empty() ? statement : fmt("{}={}", changes[0].key, changes[0].value)};
}

std::string_view describe_torque_assumption(const MemoryRequest& /*memory_request*/,
                                            const Config& /*config*/) {
  return "In your job script, the new line replaces any mem request, but not pmem or vmem. If the "
         "script uses -L, divide the size among the tasks as memory= instead.";
}

std::string_view describe_pro_assumption(const MemoryRequest& /*memory_request*/,
                                         const Config& /*config*/) {
  return "If the job's select statement names more, such as GPUs, change only its mem.";
}

OptionChange select_element(const Submission& array, std::int64_t index) {
  if (array.find_option("-J") == nullptr) return {.key = "-t", .value = std::to_string(index)};
  // PBS Pro rejects a range whose start and end are equal.
  return {.key = "-J", .value = fmt("{}-{}:2", index, index + 1)};
}

bool matches_pro_directives(std::string_view directives, std::optional<Scheduler> local) {
  if (local == Scheduler::torque || local == Scheduler::pbs_pro) return local == Scheduler::pbs_pro;
  const auto has_text = [&](std::string_view text) { return directives.contains(text); };
  return has_text("select=") || has_text("place=") || has_text(" -J") ||
         (has_text("ncpus=") && !has_text("nodes=") && !has_text(" -t"));
}

std::span<const std::string> find_pro_command(const SubmitCommandLine& command_line) {
  const std::span operands = command_line.input.operands;
  return operands.last(operands.front() == "--" ? operands.size() - 1 : 0);
}

constexpr SubmitSyntax kSharedSyntax{
    .command = "qsub",
    .prefix = "#PBS",
    .style = SubmitSyntax::Style::getopt,
    .options = kOptions,
    .corrections = "memory=mem",
    .stops_at_command = true,
    .allows_indent = true,
    .allows_continuation = true,
    .allows_colon_shebang = true,
    .has_resource_lists = true,
    .mib_suffix = "mb",
    .gib_suffix = "gb",
    .variable_option = "-v",
    .stdin_job_name = "STDIN",
    .command_job_name = "STDIN",
    .parse_size = parse_size,
    .interpret_options = interpret_options,
    .make_missing_memory_changes = make_missing_memory_changes,
    .select_element = select_element,
};

}  // namespace

constinit const SubmitSyntax kTorqueSyntax = [] {
  SubmitSyntax syntax = kSharedSyntax;
  syntax.resource_syntax = &kTorqueResourceSyntax;
  syntax.additive_option = "-L";
  syntax.format_memory_options = format_torque_options;
  syntax.describe_assumption = describe_torque_assumption;
  syntax.matches_directives = [](auto directives, auto local) {
    return !matches_pro_directives(directives, local);
  };
  return syntax;
}();

constinit const SubmitSyntax kProSyntax = [] {
  SubmitSyntax syntax = kSharedSyntax;
  syntax.format_memory_options = format_pro_options;
  syntax.describe_assumption = describe_pro_assumption;
  syntax.matches_directives = matches_pro_directives;
  syntax.resource_syntax = &kProResourceSyntax;
  syntax.find_command = find_pro_command;
  return syntax;
}();

}  // namespace jobfit::pbs
