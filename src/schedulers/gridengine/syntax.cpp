#include "base/text.hpp"
#include "schedulers/gridengine/backend.hpp"
#include "schedulers/gridengine/size.hpp"
#include "schedulers/resource_syntax.hpp"

namespace jobfit::gridengine {
namespace {

using Role = MemoryTerm::Role;

// Includes the options of Univa's and Altair's versions.
constexpr std::string_view kOptions = R"(
  -@= -a= -A= -ac= -adds=== -ar= -b= -binding= -c= -C= -ckpt= -clear -clearp= -clears== -cwd -dc=
  -display= -dl= -e= -h? -hard -help -hold_jid= -hold_jid_ad= -i= -j= -jc= -js= -jsv= -l= -m= -M=
  -masterl= -masterq= -mbind= -mods=== -N= -notify -now= -o= -ot= -P= -p= -par= -pe== -pty= -q= -R=
  -r= -rdi= -rou= -S= -sc= -scope= -shell= -si= -soft -sync= -t= -tc= -tcon= -terse -umask= -v= -V
  -verbose -verify -w= -wd= -xd= -xdv=)";

// Resources that sites commonly define for memory, per slot.
constexpr auto kRequestKeys = std::to_array<std::string_view>(
    {"m_mem_free", "mem_free", "mf", "virtual_free", "vf", "mem", "memory", "mfree", "mem_req",
     "tmem", "rmem", "ram_free", "mem_requested", "mem_per_core"});
constexpr auto kLimitKeys = std::to_array<std::string_view>({"h_vmem", "h_rss", "h_data"});
constexpr auto kSoftLimitKeys = std::to_array<std::string_view>({"s_vmem", "s_rss", "s_data"});

// Seconds, or H:M:S in which any field may be empty.
std::optional<Seconds> parse_time(std::string_view text) {
  if (equal_ignoring_case(text, "infinity")) return Seconds(0);
  const auto fields = split(text, ':');
  if ((fields.size() != 1 && fields.size() != 3) || text.contains('-')) return std::nullopt;
  if (fields.size() == 1) return parse_duration(text);
  return parse_duration(fmt("0{}:0{}:0{}", fields[0], fields[1], fields[2]));
}

// Returns the minimum of "4", "4-8", "-8" or "4-".
std::optional<int> parse_slots(std::string_view text) {
  if (text.starts_with('-')) return parse_count(text.substr(1)).transform([](int) { return 1; });
  return parse_count(text.substr(0, text.find_first_of("-,")));
}

void interpret_layout(OptionInterpreter& interpreter) {
  ResourceRequest& resources = interpreter.resources;
  resources.cores =
      interpreter.parse_option("-pe", parse_slots, "a number of slots, or a range").value_or(1);
  resources.tasks = resources.host_cores = resources.cores;
  // The allocation rule of a parallel environment is site-specific, but its name usually shows it.
  const std::string pe_name = to_lower(interpreter.get_text("-pe name"));
  for (const std::string_view keyword : {"mpi", "orte", "dc*", "dist", "fill", "round"}) {
    resources.may_spread |= resources.cores > 1 && pe_name.contains(keyword);
  }
  for (const char* key : {"exclusive", "excl"}) {
    const std::string value = to_lower(interpreter.get_text(key));
    resources.exclusive |=
        interpreter.find_option(key) != nullptr && value != "false" && value != "0";
  }
  resources.may_get_more_cores =
      resources.exclusive || interpreter.get_text("-pe").find_first_of("-,") != std::string::npos;
  resources.gpus =
      parse_count(interpreter.get_text(interpreter.find_option("gpu") != nullptr ? "gpu" : "gpus"))
          .value_or(0);
}

void interpret_memory(OptionInterpreter& interpreter) {
  std::vector<MemoryTerm>& terms = interpreter.submission.memory;
  const auto add_term = [&](std::string_view key, Role role) {
    const SubmitOption* option = interpreter.find_option(key);
    if (option == nullptr || equal_ignoring_case(option->value, "infinity")) return;
    interpreter.add_memory(*option, option->value,
                           {.role = role,
                            .scope = RequestScope::core,
                            .multiplier = interpreter.resources.cores,
                            .limits_address_space = key.ends_with("_vmem")},
                           kByte);
  };
  const std::string configured_key =
      interpreter.config.get<std::string>("gridengine.memory_resource").value_or("");
  if (!std::ranges::contains(kLimitKeys, configured_key) &&
      !std::ranges::contains(kSoftLimitKeys, configured_key)) {
    add_term(configured_key, Role::request);
  }
  for (const std::string_view key : kRequestKeys) {
    if (key != configured_key) add_term(key, Role::request);
  }
  const Role limit_role = terms.empty() ? Role::both : Role::limit;
  const size_t request_count = terms.size();
  for (const std::string_view key : kLimitKeys) add_term(key, limit_role);
  for (const std::string_view key : kSoftLimitKeys) {
    add_term(key, terms.size() == request_count ? limit_role : Role::secondary_limit);
  }
}

void interpret_options(OptionInterpreter& interpreter) {
  ResourceRequest& resources = interpreter.resources;
  resources.name = interpreter.get_text("-N");
  resources.queue = interpreter.get_text("-q");
  resources.account = interpreter.get_text(interpreter.find_option("-P") != nullptr ? "-P" : "-A");
  resources.array = interpreter.parse_option("-t", parse_array, "a range such as 1-100");
  const auto time =
      interpreter.parse_option(interpreter.find_option("h_rt") != nullptr ? "h_rt" : "s_rt",
                               parse_time, "seconds or HH:MM:SS");
  if (time > Seconds(0)) resources.time_limit = time;
  interpret_layout(interpreter);
  interpret_memory(interpreter);
}

std::vector<std::string> format_memory_options(const MemoryRequest& memory_request,
                                               const Config& config) {
  const auto resource =
      !memory_request.form.empty()
          ? memory_request.form
          : config.get<std::string>("gridengine.memory_resource").value_or("h_vmem");
  return {"-l", fmt("{}={}", resource,
                    format_option_size(memory_request.limit / memory_request.cores, "M", "G"))};
}

std::string_view describe_assumption(const MemoryRequest& /*memory_request*/,
                                     const Config& config) {
  return config.get<std::string>("gridengine.memory_resource")
             ? ""
             : "If this site uses a resource other than h_vmem, set gridengine.memory_resource.";
}

OptionChange select_element(const Submission& /*array*/, std::int64_t index) {
  return {.key = "-t", .value = std::to_string(index)};
}

std::span<const std::string> find_command(const SubmitCommandLine& command_line) {
  const auto binary_option =
      std::ranges::find_last(command_line.options, std::string_view("-b"), &SubmitOption::key);
  if (binary_option.empty() || !binary_option.front().value.starts_with('y')) return {};
  return command_line.input.operands;
}

}  // namespace

constinit const SubmitSyntax kSyntax{
    .command = "qsub",
    .prefix = "#$",
    .style = SubmitSyntax::Style::single_dash,
    .options = kOptions,
    .has_ambiguous_prefix = true,
    .has_comments_in_tokens = true,
    .has_resource_lists = true,
    .mib_suffix = "M",
    .gib_suffix = "G",
    .variable_option = "-v",
    .soft_option = "-soft",
    .hard_option = "-hard",
    .stdin_job_name = "STDIN",
    .command_job_name = "STDIN",
    .output_id_prefixes = "Your job-array |Your job ",
    .parse_size = parse_size,
    .interpret_options = interpret_options,
    .format_memory_options = format_memory_options,
    .describe_assumption = describe_assumption,
    .make_missing_memory_changes = make_default_memory_changes,
    .select_element = select_element,
    .find_command = find_command,
    .resource_syntax = &kResourceSyntax,
};

}  // namespace jobfit::gridengine
