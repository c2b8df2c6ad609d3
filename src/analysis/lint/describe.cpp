#include "analysis/lint/describe.hpp"

#include "base/text.hpp"

namespace jobfit {
namespace {

std::string format_cores(int cores, const ResourceRequest& resources) {
  return (resources.may_get_more_cores ? "at least " : "") + format_count(cores, "core");
}

std::string format_cores_and_memory(const std::string& cores, std::optional<Bytes> memory) {
  return memory ? fmt("{} and {}", cores, *memory) : cores;
}

std::string format_job_totals(const ResourceRequest& resources) {
  std::string text =
      format_cores_and_memory(format_cores(resources.cores, resources), resources.request);
  if (resources.gpus > 0) text += ", with " + format_count(resources.gpus, "GPU");
  text += fmt(", on {}{}", format_count(resources.nodes, "host"),
              resources.may_spread ? " or more" : "");
  return text + (resources.exclusive ? " that no other job shares" : "");
}

std::string format_memory_terms(const Submission& submission) {
  if (submission.resources.all_host_memory) return "all that each host has";
  if (submission.memory.empty()) return "none is asked for, so the site's default applies";
  std::vector<std::string> parts;
  parts.reserve(submission.memory.size());
  for (const MemoryTerm& term : submission.memory) {
    const std::string_view role_text = term.role == MemoryTerm::Role::both
                                           ? ""
                                           : (term.is_request() ? "reserves " : "is killed above ");
    const std::string_view scope_name =
        submission.options[term.option].key == "select" ? "chunk" : get_enum_name(term.scope);
    parts.push_back(
        fmt("{}{} for {}{}", role_text, term.size,
            term.scope == RequestScope::job ? "the whole job" : fmt("each {}", scope_name),
            term.is_unit_assumed ? " (in LSF's default unit)" : ""));
  }
  return join(parts, "; ");
}

}  // namespace

std::vector<DescriptionRow> describe_submission(const Submission& submission) {
  const ResourceRequest& resources = submission.resources;
  std::vector<DescriptionRow> rows{
      {"Scheduler", std::string(get_display_name(submission.scheduler))}};
  if (!resources.name.empty()) rows.emplace_back("Name", resources.name);
  if (!resources.queue.empty()) rows.emplace_back("Queue", resources.queue);
  if (resources.array) {
    rows.emplace_back("Array",
                      fmt("{} ({}), each as below", format_count(resources.array->count, "job"),
                          resources.array->indexes));
  }
  rows.emplace_back("The job", format_job_totals(resources));
  if (resources.nodes > 1) {
    rows.emplace_back("Each host",
                      format_cores_and_memory(format_cores(resources.host_cores, resources),
                                              resources.host_request));
  }
  if (resources.tasks > 1) {
    const auto per_task =
        resources.request.transform([&](Bytes total) { return total / resources.tasks; });
    rows.emplace_back(
        "Each task",
        fmt("{}, for {} tasks",
            format_cores_and_memory(
                format_count(std::max(resources.cores / resources.tasks, 1), "core"), per_task),
            resources.tasks));
  }
  rows.emplace_back("Memory", format_memory_terms(submission));
  rows.emplace_back("Time", resources.time_limit ? format_duration(*resources.time_limit)
                                                 : "the queue's default");
  return rows;
}

}  // namespace jobfit
