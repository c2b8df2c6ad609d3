#include "base/text.hpp"
#include "schedulers/lsf/backend.hpp"
#include "schedulers/lsf/gpu_request.hpp"
#include "schedulers/lsf/site.hpp"
#include "schedulers/resource_syntax.hpp"

namespace jobfit::lsf {
namespace {

constexpr std::string_view kOptions = R"(
  -a= -alloc_flags= -app= -ar -B -b= -C= -c= -clusters= -cn_cu= -cn_mem= -core_isolation= -csm=
  -cwd= -D= -data= -datachk -datagrp= -E= -e= -eo= -env= -Ep= -eptl= -ext,-extsched= -F= -f=
  -freq= -G= -g= -gpu= -H -h -hl -hostfile= -I -Ip -IS -ISp -ISs -Is -IX -i= -is= -J= -Jd= -jobaff=
  -jsdl= -jsdl_strict= -jsm= -json= -K -k= -L= -ln_mem= -ln_slots= -Lp= -M= -m= -mig= -N -n= -Ne
  -network= -nnodes= -notify= -o= -oo= -outdir= -P= -p= -pack= -ptl= -Q= -q= -R= -r -rcacct= -rn
  -rnc= -S= -s= -sla= -smt= -sp= -stage= -step_cgroup= -T= -t= -ti -tty -U= -u= -ul -V -v= -W=
  -w= -wa= -We= -wt= -x -XF -yaml= -Zs)";

std::optional<Bytes> parse_size(std::string_view text, Bytes default_unit) {
  // For a multi-phase reservation such as "(4 8 2)", use the largest phase.
  if (text.starts_with('(')) {
    return parse_reservation(fmt("rusage[mem={}]", text), {.unit = default_unit})
        .transform([](const Reservation& reservation) { return reservation.size; });
  }
  const auto size = parse_bytes(text, default_unit);
  return size ? std::optional(*size) : std::nullopt;
}

// [HOURS:]MINUTES[/HOST]
std::optional<Seconds> parse_time(std::string_view text) {
  text = consume_until(text, '/');
  if (text.find_first_of("-.") != std::string_view::npos) return std::nullopt;
  return parse_duration(fmt("{}:00", text));
}

// Several -R options are merged, but those on the command line override the script's.
std::vector<const SubmitOption*> find_requirements(const Submission& submission) {
  std::vector<const SubmitOption*> options;
  const SubmitOption* last = submission.find_option("-R");
  for (const SubmitOption& option : submission.options) {
    if (option.key == "-R" && option.source == last->source) options.push_back(&option);
  }
  return options;
}

// "align[1-100]%10"
void interpret_name(OptionInterpreter& interpreter) {
  const SubmitOption* option = interpreter.find_option("-J");
  if (option == nullptr) return;
  std::string_view rest = option->value;
  interpreter.resources.name = consume_until(rest, '[');
  if (rest.empty()) return;
  std::string indexes(consume_until(rest, ']'));
  std::erase(indexes, ' ');
  interpreter.resources.array = parse_array(indexes);
  if (!interpreter.resources.array)
    interpreter.reject_value(*option, "a name with indexes such as name[1-100]");
}

std::string_view find_affinity(std::string_view requirement) {
  requirement.remove_prefix(std::min(requirement.find("affinity["), requirement.size()));
  consume_until(requirement, '[');
  return trim(consume_until(requirement, ']'));
}

// core(4) gives each task four cores, and so does core(1)*4.
int parse_cores_per_task(std::string_view affinity) {
  const auto parse_count_after = [&](char delimiter) {
    std::string_view rest = affinity;
    consume_until(rest, delimiter);
    return parse_count(trim(rest.substr(0, rest.find_first_of(",):")))).value_or(1);
  };
  return multiply_counts(parse_count_after('('), parse_count_after('*'));
}

void interpret_layout(OptionInterpreter& interpreter) {
  ResourceRequest& resources = interpreter.resources;
  std::string requirement;
  for (const SubmitOption* option : find_requirements(interpreter.submission))
    requirement += option->value + " ";
  const auto get_span = [&](std::string_view name) {
    return find_term(requirement, "span", name).and_then(parse_count);
  };
  const auto parse_minimum = [](std::string_view range) {
    return parse_count(consume_until(range, ','));
  };
  const auto whole_nodes = interpreter.get_count("-nnodes");
  const auto tile = get_span("ptile");
  const std::string_view affinity = find_affinity(requirement);
  const int per_task = parse_cores_per_task(affinity);

  resources.tasks = interpreter.parse_option("-n", parse_minimum, "a number of tasks")
                        .value_or(whole_nodes.value_or(1));
  resources.cores = multiply_counts(resources.tasks, per_task);
  resources.nodes = whole_nodes.value_or(tile ? divide_rounding_up(resources.tasks, *tile) : 1);
  resources.host_cores =
      multiply_counts(std::min(resources.tasks,
                               tile.value_or(divide_rounding_up(resources.tasks, resources.nodes))),
                      per_task);
  resources.may_spread = resources.tasks > 1 && !tile && !whole_nodes && get_span("hosts") != 1;
  resources.exclusive = interpreter.find_option("-x") != nullptr || whole_nodes;
  resources.may_get_more_cores = resources.exclusive || interpreter.get_text("-n").contains(',') ||
                                 affinity.starts_with("socket") || affinity.starts_with("numa");
  if (interpreter.find_option("-gpu") != nullptr) {
    resources.gpus =
        count_specified_gpus(interpreter.get_text("-gpu"), resources.tasks, resources.nodes);
  }
}

void add_memory_term(OptionInterpreter& interpreter, const SubmitOption& option,
                     std::string_view text, MemoryTerm::Role role, Scope scope,
                     const SiteRules& site) {
  const bool is_limit = role == MemoryTerm::Role::limit;
  if (site.is_volclava &&
      (text.empty() ||
       text.find_first_not_of(is_limit ? "0123456789" : "0123456789.") != std::string_view::npos)) {
    interpreter.reject_value(option, fmt("a size without a unit, as a count of {}", *site.unit),
                             text);
    return;
  }
  MemoryTerm term{.role = role, .is_unit_assumed = !site.is_unit_known()};
  if (scope == Scope::host) {
    term.scope = RequestScope::host;
    term.multiplier = interpreter.resources.nodes;
  } else if (scope == Scope::task) {
    term.scope = RequestScope::task;
    term.multiplier = interpreter.resources.tasks;
  }
  interpreter.add_memory(option, text, term,
                         is_limit ? site.get_limit_unit() : site.get_reservation_unit());
}

std::optional<Scope> get_limit_scope(const Submission& submission, const SiteRules& site) {
  return site.get_limit_scope(submission.find_option("-hl") != nullptr);
}

void interpret_memory(OptionInterpreter& interpreter) {
  using Role = MemoryTerm::Role;
  const SiteRules site = read_site_rules(interpreter.environment, interpreter.config);
  for (const SubmitOption* option : find_requirements(interpreter.submission)) {
    auto text = find_term(option->value, "rusage", "mem");
    if (!text) continue;
    const std::string_view amount = trim(consume_until(*text, '/'));
    const Scope scope =
        parse_enum_name<Scope>(trim(*text)).value_or(site.reserve_per.value_or(Scope::host));
    add_memory_term(interpreter, *option, amount, Role::request, scope, site);
  }
  if (const SubmitOption* option = interpreter.find_option("-M")) {
    std::string_view text = option->value;
    add_memory_term(interpreter, *option, consume_until(text, '!'), Role::limit,
                    get_limit_scope(interpreter.submission, site)
                        .value_or(site.has_job_limit ? Scope::job : Scope::host),
                    site);
  }
}

void interpret_options(OptionInterpreter& interpreter) {
  interpret_name(interpreter);
  interpreter.resources.queue = interpreter.get_text("-q");
  interpreter.resources.account = interpreter.get_text("-P");
  interpreter.resources.time_limit = interpreter.parse_option("-W", parse_time, "minutes or HH:MM");
  interpret_layout(interpreter);
  interpret_memory(interpreter);
}

// The part of `total` for one task or host of the job that `memory_request` describes.
Bytes compute_share(Bytes total, Scope scope, const MemoryRequest& memory_request) {
  if (scope == Scope::job) return total;
  return total / (scope == Scope::task ? memory_request.cores : memory_request.nodes);
}

std::string format_reservation(const MemoryRequest& memory_request, const SiteRules& site) {
  const Scope scope =
      parse_enum_name<Scope>(memory_request.form).value_or(site.reserve_per.value_or(Scope::host));
  return fmt("rusage[mem={}]",
             site.format_size(compute_share(memory_request.request, scope, memory_request),
                              site.get_reservation_unit()));
}

// If `scope` is unknown, only the job's total is sufficient under every setting.
std::string format_limit(const MemoryRequest& memory_request, std::optional<Scope> scope,
                         const SiteRules& site) {
  return site.format_size(
      compute_share(memory_request.limit, scope.value_or(Scope::job), memory_request),
      site.get_limit_unit());
}

std::vector<std::string> format_memory_options(const MemoryRequest& memory_request,
                                               const Config& config) {
  SiteRules site = read_site_rules(get_environment_variable, config);
  if (memory_request.form == kUnitlessForm && !site.is_local) {
    site.unit = kMiB;
    site.accepts_units = false;
  }
  std::vector<std::string> arguments{
      "-R", format_reservation(memory_request, site), "-M",
      format_limit(memory_request, site.get_limit_scope(true), site)};
  // A cgroup's limit is otherwise multiplied by the host's tasks. Dividing -M by them instead would
  // be too little for a script that has -hl, which most records do not show.
  if (site.has_cgroup_limit && memory_request.cores > memory_request.nodes)
    arguments.emplace_back("-hl");
  return arguments;
}

std::string_view describe_assumption(const MemoryRequest& memory_request, const Config& config) {
  if (memory_request.cores <= memory_request.nodes ||
      read_site_rules(get_environment_variable, config).reserve_per)
    return "";
  return "This assumes that the site reserves memory for each host. If it does so for each task, "
         "set lsf.reserve_per.";
}

OptionChange make_reservation_change(const Submission& submission, const std::string& reservation,
                                     const SiteRules& site) {
  const SubmitOption* option = submission.find_option("-R");
  // volclava accepts only one -R.
  if (option == nullptr || !site.is_volclava) return {std::nullopt, "-R", reservation};
  return {option - submission.options.data(), "-R",
          add_reservation(option->value, reservation, site)};
}

std::vector<OptionChange> make_missing_memory_changes(const Submission& submission,
                                                      const MemoryRequest& memory_request,
                                                      const Config& config) {
  const SiteRules site = read_site_rules(get_environment_variable, config);
  const MemoryRequest task_request{memory_request.request, memory_request.limit,
                                   submission.resources.tasks, memory_request.nodes};
  std::vector<OptionChange> changes;
  if (std::ranges::none_of(submission.memory, &MemoryTerm::is_request)) {
    changes.push_back(
        make_reservation_change(submission, format_reservation(task_request, site), site));
  }
  if (std::ranges::none_of(submission.memory, &MemoryTerm::is_limit)) {
    // The first host of a job that may spread can have one task, and yet all of the job's usage.
    const auto scope =
        submission.resources.may_spread ? std::nullopt : get_limit_scope(submission, site);
    changes.push_back({std::nullopt, "-M", format_limit(task_request, scope, site)});
  }
  return changes;
}

std::string format_site_size(Bytes size, std::optional<Bytes> default_unit) {
  // Only lsf.conf determines whether a size may have a unit.
  return read_site_rules(get_environment_variable, Config()).format_size(size, default_unit);
}

OptionChange select_element(const Submission& array, std::int64_t index) {
  return {.key = "-J", .value = fmt("{}[{}]", array.resources.name, index)};
}

// bsub runs its operand and reads no directives from it. Without "bsub", the operand is a script.
std::span<const std::string> find_command(const SubmitCommandLine& command_line) {
  const std::string& first = command_line.input.operands.front();
  if (first == "-") return {};
  if (!command_line.has_program_name &&
      (command_line.options.empty() || command_line.read_script(first)))
    return {};
  if (!command_line.input.requires_stdin &&
      command_line.read_script(first).value_or("").contains("#BSUB"))
    return {};
  return command_line.input.operands;
}

bool requires_stdin(const Config& config) {
  return !read_site_rules(get_environment_variable, config).parses_scripts;
}

}  // namespace

constinit const SubmitSyntax kSyntax{
    .command = "bsub",
    .prefix = "#BSUB",
    .style = SubmitSyntax::Style::single_dash,
    .options = kOptions,
    .allows_indent = true,
    .allows_space_after_hash = true,  // According to LSF's published source.
    .mib_suffix = "MB",
    .gib_suffix = "GB",
    .cumulative_option = "-R",
    .output_id_prefixes = "Job <",
    .parse_size = parse_size,
    .interpret_options = interpret_options,
    .format_memory_options = format_memory_options,
    .describe_assumption = describe_assumption,
    .make_missing_memory_changes = make_missing_memory_changes,
    .select_element = select_element,
    .find_command = find_command,
    .requires_stdin = requires_stdin,
    .format_site_size = format_site_size,
    .resource_syntax = &kResourceSyntax,
};

}  // namespace jobfit::lsf
