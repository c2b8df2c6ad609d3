#include <fcntl.h>

#include "base/string_scanning.hpp"
#include "base/subprocess.hpp"
#include "schedulers/lsf/backend.hpp"
#include "schedulers/lsf/listing_values.hpp"
#include "schedulers/lsf/site.hpp"
#include "schedulers/lsf/termination.hpp"
#include "schedulers/submit_command.hpp"
#include "schedulers/variables.hpp"

namespace jobfit::lsf {
namespace {

// The unit of LSB_SUB_RLIMIT_RSS. In volclava it is the site's. IBM does not document whether
// LSF_UNIT_FOR_LIMITS applies, so unless that is KB, only lsf.esub_limit_unit determines it.
std::optional<Bytes> get_esub_limit_unit(const SiteRules& site, const Config& config) {
  if (const auto unit_name = config.get<std::string>("lsf.esub_limit_unit"))
    return parse_unit(*unit_name);
  const Bytes unit = site.get_limit_unit();
  return unit == kKiB || site.is_volclava ? std::optional(unit) : std::nullopt;
}

// The parameter file has lines of NAME=value, with text in double quotes.
std::optional<std::string> find_esub_value(std::string_view parameters, std::string_view name) {
  for (std::string_view line : split(parameters, '\n')) {
    if (consume_until(line, '=') != name) continue;
    line = trim(line);
    const bool is_quoted = line.size() >= 2 && line.front() == '"' && line.back() == '"';
    return std::string(is_quoted ? line.substr(1, line.size() - 2) : line);
  }
  return std::nullopt;
}

// Converts a parameter file to bsub arguments. Omits -M if `limit_unit` is unknown.
std::vector<std::string> make_esub_arguments(std::string_view parameters,
                                             std::optional<Bytes> limit_unit,
                                             const SiteRules& site) {
  constexpr auto kOptions = std::to_array<std::pair<const char*, const char*>>({
      {"LSB_SUB_JOB_NAME", "-J"},
      {"LSB_SUB_JOB_DESCRIPTION", "-Jd"},
      {"LSB_SUB_QUEUE", "-q"},
      {"LSB_SUB_PROJECT_NAME", "-P"},
      {"LSB_SUB_RES_REQ", "-R"},
  });
  std::vector<std::string> arguments;
  const auto add_option = [&](const char* option, std::string value) {
    arguments.insert(arguments.end(), {option, std::move(value)});
  };
  const auto get_number = [&](std::string_view name) {
    const auto value = find_esub_value(parameters, name).and_then(parse_number<std::int64_t>);
    return value > 0 ? value : std::nullopt;
  };
  for (const auto& [name, option] : kOptions) {
    if (auto value = find_esub_value(parameters, name)) add_option(option, std::move(*value));
  }
  if (const auto min_cores = get_number("LSB_SUB_NUM_PROCESSORS")) {
    const auto max_cores = get_number("LSB_SUB_MAX_NUM_PROCESSORS");
    add_option("-n", max_cores > min_cores ? fmt("{},{}", *min_cores, *max_cores)
                                           : std::to_string(*min_cores));
  }
  if (const auto limit = get_number("LSB_SUB_RLIMIT_RSS"); limit && limit_unit) {
    add_option("-M", site.format_size(*limit_unit * *limit, site.get_limit_unit()));
  }
  if (const auto seconds = get_number("LSB_SUB_RLIMIT_RUN"))
    add_option("-W", std::to_string(*seconds / 60));
  if (const auto seconds = get_number("LSB_SUB3_RUNTIME_ESTIMATION"))
    add_option("-We", std::to_string(*seconds / 60));
  if (find_esub_value(parameters, "LSB_SUB_EXCLUSIVE") == "Y") arguments.emplace_back("-x");
  return arguments;
}

// The lines for LSB_SUB_MODIFY_FILE that apply `changes` to -R, -M and -We.
std::string format_esub_modifications(const Submission& submission,
                                      std::span<const OptionChange> changes,
                                      std::optional<Bytes> limit_unit, const SiteRules& site) {
  std::string lines;
  for (const OptionChange& change : changes) {
    if (change.key == "-R") {
      const std::string original(submission.get_value("-R"));
      lines += fmt("LSB_SUB_RES_REQ=\"{}\"\n",
                   change.option ? change.value : add_reservation(original, change.value, site));
    } else if (change.key == "-We") {
      lines += fmt("LSB_SUB3_RUNTIME_ESTIMATION={:.0f}\n",
                   parse_duration(change.value + ":00").value().count());
    } else if (const auto limit = parse_bytes(change.value, site.get_limit_unit());
               change.key == "-M" && limit && limit_unit) {
      lines += fmt("LSB_SUB_RLIMIT_RSS={}\n",
                   round_up(*limit, *limit_unit).count() / limit_unit->count());
    }
  }
  return lines;
}

Result<> append_to_esub_file(const char* variable, std::string_view text) {
  const auto path = get_environment_variable(variable);
  if (!path) return make_error("{} is not set", variable);
  return open_file(*path, O_WRONLY | O_CREAT | O_APPEND, 0600).and_then([&](const Fd& file) {
    return write_all(file.get(), text, *path);
  });
}

// The file does not show whether the job has -hl. Assuming it keeps -M from being divided among the
// tasks, unless that puts the limit below the request.
HookRequest make_esub_request(std::vector<std::string> arguments, const SiteRules& site,
                              const Config& config) {
  const auto parse_arguments = [&] {
    return parse_submission({.scheduler = Scheduler::lsf, .arguments = arguments},
                            get_environment_variable, config);
  };
  HookRequest request{parse_arguments()};
  if (!site.has_cgroup_limit) return request;
  arguments.emplace_back("-hl");
  Submission with_host_limit = parse_arguments();
  const ResourceRequest& resources = with_host_limit.resources;
  if (resources.limit < resources.request && resources.limit < request.submission.resources.limit) {
    request.read_only_reason = "the hook cannot see whether its -M is for each task";
    return request;
  }
  return {std::move(with_host_limit)};
}

// An esub reads and writes the files that bsub names in the environment.
Result<HookResponse> run_esub(const SubmitHookContext& context) {
  const Config& config = context.config;
  // An esub also runs for lsrun, and for bmod, whose changes must not be overridden.
  const auto file = get_environment_variable("LSB_SUB_PARM_FILE");
  if (!file || get_environment_variable("LSF_INVOKE_CMD").value_or("bsub") != "bsub")
    return HookResponse();
  const auto parameters = read_file(*file, kMaxScriptSize);
  if (!parameters) return propagate_error(parameters);
  if (find_esub_value(*parameters, "LSB_SUB_MODIFY") == "Y") return HookResponse();

  const SiteRules site = read_site_rules(get_environment_variable, config);
  const auto unit = get_esub_limit_unit(site, config);
  HookRequest request =
      make_esub_request(make_esub_arguments(*parameters, unit, site), site, config);
  if (!unit) request.read_only_reason = "the site has not set lsf.esub_limit_unit";
  request.has_unreadable_limit =
      !unit &&
      find_esub_value(*parameters, "LSB_SUB_RLIMIT_RSS").and_then(parse_number<std::int64_t>) > 0;
  // Set only with LSB_SUB_COMMANDNAME. The lines of a piped script are joined by semicolons.
  request.commands = find_esub_value(*parameters, "LSB_SUB_COMMAND_LINE").value_or("");
  std::ranges::replace(request.commands, ';', '\n');
  if (request.submission.get_value("-R").contains('"'))
    request.read_only_reason = "its -R contains a double quote";
  // The command contains the whole of a piped script, including its comments.
  if (parameters->contains(kOptOutMarker))
    request.submission.options.push_back({"-Jd", std::string(kOptOutMarker)});
  auto response = context.handle_request(request, config);
  if (response) {
    response->rejection_status =
        get_environment_variable("LSB_SUB_ABORT_VALUE").and_then(parse_number<int>).value_or(0);
  }
  if (!response || response->changes.empty()) return response;

  std::string_view value = response->mark_assignment;
  const std::string_view name = consume_until(value, '=');
  if (!name.empty())
    std::ignore = append_to_esub_file("LSB_SUB_MODIFY_ENVFILE", fmt("{}=\"{}\"\n", name, value));
  return append_to_esub_file(
             "LSB_SUB_MODIFY_FILE",
             format_esub_modifications(request.submission, response->changes, unit, site))
      .transform([&] { return *response; });
}

std::optional<Bytes> parse_positive_size(std::string_view text) {
  const Bytes size = parse_bytes(text).value_or(Bytes());
  return size > Bytes() ? std::optional(size) : std::nullopt;
}

// Without a cgroup, only LSF has the job's peak. volclava's variables also lack its request.
void add_listed_memory(JobAttempt& job, const VariableReader& variables, const SiteRules& site) {
  // The PATH of POST_EXEC has only the system's directories.
  const Path program = Path(variables.get_text({"LSF_BINDIR"})) / "bjobs";
  const auto listing = capture_output({.arguments = {program, "-a", "-l", job.id},
                                       .environment = {"LC_ALL=C"},
                                       .timeout = Seconds(5)});
  if (!listing) return;
  job.reported_peak = parse_positive_size(get_text_between(*listing, " MAX MEM:", ";"));
  job.elapsed = find_elapsed_time(*listing);  // The sampled peak of a short job is a lower bound.
  const auto slots = job.cores.get_reserved();
  if (const auto reservation = parse_reservation(get_text_after(*listing, " Effective:"), site);
      reservation && !job.memory.request) {
    job.memory.request = reservation->compute_total(slots, job.nodes);
  }
  if (const auto limit = parse_positive_size(find_limit(*listing, "MEMLIMIT"));
      limit && !job.memory.limit) {
    job.memory.limit = compute_scope_total(
        *limit, site.get_limit_scope(false).value_or(Scope::host), slots, job.nodes);
  }
}

// POST_EXEC runs in /tmp, but a relative -o is relative to the job's directory.
Path resolve_output_path(const VariableReader& variables, const char* variable) {
  const Path file = variables.get_text({variable});
  const Path directory = variables.get_text({"LS_EXECCWD", "LS_SUBCWD"});
  return file.empty() || (file.is_relative() && directory.empty()) ? Path() : directory / file;
}

// POST_EXEC
Result<std::optional<EndedJob>> read_ended_job(const EndHookContext& context) {
  auto record = context.read_current_job();
  if (!record) return propagate_error(record);
  const Environment environment = get_environment_variable;
  const VariableReader variables(environment);
  JobAttempt& job = record->job;
  if (const auto status = variables.get_number({"LSB_JOBEXIT_STAT"})) {
    job.exit_code = decode_wait_status(*status);
    if (status == 0 || !job.state) job.state = status == 0 ? State::completed : State::failed;
  }
  const std::string reason = variables.get_text({"LSB_JOBEXIT_INFO"});
  if (reason.contains("TERM_MEMLIMIT")) job.state = State::out_of_memory;
  if (reason.contains("TERM_RUNLIMIT")) job.state = State::timeout;
  if (reason.contains("TERM_USER")) job.state = State::cancelled;
  const SiteRules site = read_site_rules(environment, context.config);
  if (!job.reported_peak) add_listed_memory(job, variables, site);
  infer_limit_kill(*record, job.memory.limit, site);
  const Path output_path = resolve_output_path(variables, "LSB_OUTPUTFILE");
  record->evidence.output_path = output_path;
  record->evidence.error_path = resolve_output_path(variables, "LSB_ERRORFILE");
  return EndedJob{std::move(*record), output_path};
}

}  // namespace

constinit const HookProtocol kHooks{run_esub, read_ended_job};

}  // namespace jobfit::lsf
