#pragma once

// The fields of bjobs -o, which its tables and its JSON share.

#include <array>

#include "formats/parse_context.hpp"

namespace jobfit::lsf {

// clang-format off
enum class JobField {
  id, index, status, user, group, queue, name, project, hosts, slots, requested_slots, nodes,
  submit, start, finish, run_time, time_limit, cpu,
  peak, average, memory, limit, swap, swap_limit, threads,
  exit_code, reason, requirement, combined_requirement, gpus,
};
inline constexpr auto kJobFieldNames = std::to_array<std::string_view>({
    "jobid", "jobindex", "stat", "user", "user_group", "queue", "job_name", "proj_name",
    "alloc_slot exec_host first_host", "nalloc_slot slots", "nreq_slot min_req_proc", "nexec_host",
    "submit_time", "start_time", "finish_time", "run_time", "runtimelimit", "cpu_used",
    "max_mem", "avg_mem", "mem", "memlimit", "swap", "swaplimit", "nthreads",
    "exit_code", "exit_reason", "effective_resreq", "combined_resreq", "gpu_num",
});
// clang-format on

using JobFields = std::array<std::string_view, kJobFieldNames.size()>;

void emit_job(const JobFields& fields, Origin origin, ParseContext& context);

}  // namespace jobfit::lsf
