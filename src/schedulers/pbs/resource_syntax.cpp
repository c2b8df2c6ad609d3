#include "schedulers/resource_syntax.hpp"

#include "base/text.hpp"

namespace jobfit::pbs {
namespace {

// Sets the core count of a select or nodes value that describes one chunk, and lowers its counts of
// ranks and threads to fit. Absent for any other value, or if `keeps_tasks` prevents the change.
std::optional<std::string> set_chunk_cores(std::string_view chunk, std::string_view cores_name,
                                           int cores, bool keeps_tasks) {
  if (chunk.contains('+') || parse_count(chunk.substr(0, chunk.find(':'))) > 1) return std::nullopt;
  std::vector<std::string> fields;
  bool has_cores = false;
  for (const std::string_view field : split(chunk, ':')) {
    std::string_view value = field;
    const std::string name = to_lower(consume_until(value, '='));
    const bool is_above_cores = parse_count(value) > cores;
    if (is_above_cores && (name == "ompthreads" || (name == "mpiprocs" && keeps_tasks)))
      return std::nullopt;
    has_cores |= name == cores_name;
    fields.push_back(name == cores_name || (name == "mpiprocs" && is_above_cores)
                         ? fmt("{}={}", name, cores)
                         : std::string(field));
  }
  if (!has_cores) fields.push_back(fmt("{}={}", cores_name, cores));
  return join(fields, ":");
}

std::vector<OptionChange> make_core_changes(const Submission& submission, int cores,
                                            bool keeps_tasks) {
  if (submission.find_option("-L") != nullptr || submission.find_option("procs") != nullptr)
    return {};
  for (const auto& [key, cores_name] : {std::pair("select", "ncpus"), std::pair("nodes", "ppn")}) {
    if (submission.find_option(key) == nullptr) continue;
    const auto chunk = set_chunk_cores(submission.get_value(key), cores_name, cores, keeps_tasks);
    if (!chunk) return {};
    return {make_option_change(submission, key, *chunk)};
  }
  if (submission.scheduler == Scheduler::pbs_pro || submission.find_option("ncpus") != nullptr)
    return {make_option_change(submission, "ncpus", std::to_string(cores))};
  return {make_option_change(submission, "nodes", fmt("1:ppn={}", cores))};
}

std::optional<std::string> format_torque_core_options(const JobAttempt& job, int cores,
                                                      MemoryRequest& memory_request) {
  if (memory_request.form.starts_with("-L ") || job.gpus.get_reserved() > 0) return std::nullopt;
  return fmt("-l nodes=1:ppn={}", cores);
}

// Without a job-wide size, the memory option is a whole select statement.
std::optional<std::string> format_pro_core_options(const JobAttempt& /*job*/, int cores,
                                                   MemoryRequest& memory_request) {
  std::string_view form = memory_request.form;
  if (!form.starts_with("select=")) return form.ends_with("mem") ? fmt("-l ncpus={}", cores) : "";
  consume_until(form, '=');
  const auto chunk = set_chunk_cores(form, "ncpus", cores, true);
  if (!chunk) return std::nullopt;
  memory_request.form = "select=" + *chunk;
  return "";
}

}  // namespace

constinit const ResourceSyntax kTorqueResourceSyntax{
    .time_options = "walltime",
    .total_memory_forms = "mem vmem",
    .core_assumption = "If its nodes= also names properties, change only the ppn.",
    .format_time = format_clock_time,
    .make_core_changes = make_core_changes,
    .format_core_options = format_torque_core_options};

constinit const ResourceSyntax kProResourceSyntax{
    .time_options = "walltime",
    .conflicting_time_options = "min_walltime max_walltime",
    .estimate_option = "soft_walltime",
    .total_memory_forms = "mem vmem",
    .format_time = format_clock_time,
    .make_core_changes = make_core_changes,
    .format_core_options = format_pro_core_options};

}  // namespace jobfit::pbs
