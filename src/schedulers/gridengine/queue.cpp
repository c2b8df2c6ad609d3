#include "schedulers/queue.hpp"

#include <pugixml.hpp>

#include "base/string_scanning.hpp"
#include "model/array_id.hpp"

namespace jobfit::gridengine {
namespace {

void set_arguments(const pugi::xml_node& node, QueuedJob& job) {
  std::vector<std::string> resources;
  for (const pugi::xml_node& request : node.children("hard_request"))
    resources.push_back(fmt("{}={}", request.attribute("name").value(), request.child_value()));
  if (!resources.empty()) job.arguments = {"-l", join(resources, ",")};
  // qalter replaces the whole list.
  for (const std::string& resource : resources)
    job.update_options.append_range(CommandLine{"-l", resource});
  if (const pugi::xml_node environment = node.child("requested_pe")) {
    job.arguments.append_range(
        CommandLine{"-pe", environment.attribute("name").value(), environment.child_value()});
  }
}

QueuedJob parse_job(const pugi::xml_node& node) {
  const std::string_view state = node.child_value("state");
  const std::string_view tasks = node.child_value("tasks");
  QueuedJob job{.id = node.child_value("JB_job_number"),
                .user = node.child_value("JB_owner"),
                .name = std::string(coalesce_values(node.child_value("full_job_name"),
                                                    node.child_value("JB_name"))),
                .phase = state.contains('q') ? JobPhase::pending : JobPhase::running,
                .is_array = !tasks.empty(),
                .element_count = std::max<std::int64_t>(count_indexes(tasks), 1),
                .submit = parse_listed_time(node.child_value("JB_submission_time")),
                .is_held = state.contains('h'),
                .is_blocked = state.contains('E')};
  if (job.is_array && job.phase == JobPhase::running) (job.id += '.') += tasks;
  std::vector<std::string> predecessors;
  for (const pugi::xml_node& predecessor : node.children("predecessor_jobs"))
    predecessors.emplace_back(predecessor.child_value());
  job.dependency = join(predecessors, ",");
  set_arguments(node, job);
  return job;
}

Result<std::vector<QueuedJob>> list_jobs(const QueueQuery& query, const Config& /*config*/) {
  const auto output = capture_output(
      {.arguments = {"qstat", "-xml", "-r", "-u", query.user.empty() ? "*" : query.user},
       .environment = {"LC_ALL=C"},
       .timeout = kListingTimeout});
  if (!output) return propagate_error(output);
  pugi::xml_document document;
  if (const auto parsed = document.load_buffer(output->data(), output->size()); !parsed)
    return make_error("cannot parse the output of qstat -xml: {}", parsed.description());
  std::vector<QueuedJob> jobs;
  for (const pugi::xml_node& section : document.child("job_info").children()) {
    for (const pugi::xml_node& node : section.children("job_list")) jobs.push_back(parse_job(node));
  }
  return jobs;
}

QueuedJobDetails read_details(const QueueQuery& /*query*/, const QueuedJob& job) {
  const std::string record =
      capture_output({.arguments = {"qstat", "-j", std::string(get_leading_digits(job.id))},
                      .timeout = kListingTimeout})
          .value_or("");
  const auto get_field = [&](std::string_view label) {
    return trim(get_text_between(record, fmt("\n{}:", label), "\n"));
  };
  QueuedJobDetails details{.variables = fmt("{},{}", get_field("env_list"), get_field("context")),
                           .request_count = 1};
  const std::string_view file = get_field("script_file");
  if (file.empty() || file == "STDIN") return details;
  // A job of qsub -b y has no copy of a script. Commas separate its arguments.
  if (get_field("exec_file").empty()) {
    details.script = fmt("{} {}", file, get_field("job_args"));
    std::ranges::replace(*details.script, ',', ' ');
  } else {
    details.script = read_unmodified_script(Path(get_field("sge_o_workdir")) / file, job.submit);
  }
  return details;
}

}  // namespace

constinit const QueueReader kQueueReader{list_jobs, read_details};

}  // namespace jobfit::gridengine
