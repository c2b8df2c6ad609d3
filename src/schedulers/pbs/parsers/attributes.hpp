#pragma once

// Torque and PBS Pro describe a job by the same attributes in logs, qstat, epilogues and mail.

#include <array>
#include <list>
#include <string>
#include <string_view>

#include "formats/parse_context.hpp"

namespace jobfit::pbs {

class Attributes {
 public:
  // clang-format off
  enum class Key {
    name, user, group, account, project, queue, server, state, exit_status, comment, deleted_by,
    submit, start, end, exec_host, slots, error_path, output_path, join_path,
    memory, process_memory, virtual_memory, process_virtual_memory, cpus, processors, node_spec,
    node_count, select, time_limit, task_memory, task_swap, task_options, gpus, exec_gpus,
    used_memory, used_virtual_memory, used_cpu_time, used_time, last,
  };
  // clang-format on

  // The first value of an attribute has priority. `value` is stored as a view.
  void set(std::string_view name, std::string_view value);
  void set_requested(std::string_view resource, std::string_view value);
  void set_used(std::string_view resource, std::string_view value);
  void set(Key key, std::string_view value);
  void mark_as_pro() { is_pro_ = true; }

  // Returns a copy of `value` with the lifetime of this object.
  std::string_view store_copy(std::string_view value) { return storage_.emplace_back(value); }

  std::string_view operator[](Key key) const { return values_[std::to_underlying(key)]; }

  JobRecord make_record(std::string_view id, Origin origin, ParseContext& context) const;

 private:
  std::array<std::string_view, std::to_underlying(Key::last)> values_;
  bool is_pro_ = false;
  std::list<std::string> storage_;
};

// Emits `record`, unless it is an array's parent, such as 10[], which has no usage and is not a
// job. `is_partial` selects ParseContext::emit_partial.
void emit_job(JobRecord&& record, ParseContext& context, bool is_partial = false);

}  // namespace jobfit::pbs
