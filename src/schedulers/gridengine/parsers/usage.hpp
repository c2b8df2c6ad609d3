#pragma once

// The accounting record that qacct and both forms of the accounting file share.

#include <array>
#include <map>
#include <string>

#include "formats/parse_context.hpp"

namespace jobfit::gridengine {

// clang-format off
enum class Field {
  queue, host, group, owner, name, number, task, project, submit, start, end, failed, exit_status,
  wall_time, cpu_time, slots, category, pe_task, max_vmem, max_rss, process_rss, deleted_by,
};
// The name in qacct, then the name in the JSON file.
inline constexpr auto kFieldNames = std::to_array<std::array<std::string_view, 2>>({
    {"qname"}, {"hostname"}, {"group"}, {"owner"}, {"jobname", "job_name"},
    {"jobnumber", "job_number"}, {"taskid", "task_number"}, {"project"},
    {"qsub_time", "submission_time"}, {"start_time"}, {"end_time"}, {"failed"}, {"exit_status"},
    {"ru_wallclock"}, {"cpu"}, {"slots"}, {"category", "hard_resources"}, {"pe_taskid"},
    {"maxvmem"}, {"maxrss"}, {"ru_maxrss"}, {"deleted_by"},
});
// clang-format on

std::optional<Field> find_field(std::string_view name);

class UsageFields {
 public:
  std::string_view& operator[](Field field) { return values_[std::to_underlying(field)]; }
  std::string_view operator[](Field field) const { return values_[std::to_underlying(field)]; }

 private:
  std::array<std::string_view, kFieldNames.size()> values_;
};

// Converts accounting records to jobs. The tasks of a parallel job on other hosts have separate
// records, which precede the job's record and are added to it.
class UsageAggregator {
 public:
  explicit UsageAggregator(ParseContext& context) : context_(context) {}

  void add(const UsageFields& usage, Origin origin);

 private:
  void add_parallel_task(const JobRecord& task);

  ParseContext& context_;
  std::map<std::string, std::vector<HostUsage>> parallel_tasks_;
};

// Sets the request and limits from `options`: "-l h_vmem=4G,h_rt=3600", or the list without -l.
// Call it after the cores are set.
void set_resources(JobRecord& record, std::string_view options, ParseContext& context);

}  // namespace jobfit::gridengine
