#include "base/string_scanning.hpp"
#include "base/subprocess.hpp"
#include "schedulers/kept_limit.hpp"
#include "schedulers/slurm/backend.hpp"
#include "schedulers/slurm/step_id.hpp"

namespace jobfit::slurm {
namespace {

// TaskEpilog
Result<std::optional<EndedJob>> read_ended_job(const EndHookContext& context) {
  if (!read_step_id(VariableReader(get_environment_variable)).empty()) return std::nullopt;
  auto record = context.read_current_job();
  if (!record) return propagate_error(record);
  // Only the controller has the output path.
  const auto output = capture_output({.arguments = {"scontrol", "show", "job", record->job.id},
                                      .environment = {"SLURM_TIME_FORMAT=%s"},
                                      .timeout = Seconds(10)});
  if (!output) return propagate_error(output);
  const auto get_field = [&](std::string_view key) {
    return get_first_word(get_text_after(*output, key));
  };
  if (const auto start = parse_number<std::uint32_t>(get_field(" StartTime="))) {
    record->job.start = Timestamp(std::chrono::seconds(*start));
  }
  record->job.wall_time.limit = parse_duration(get_field(" TimeLimit="));
  if (const auto state = parse_enum_name<State>(get_field(" JobState="));
      state > State::completed && !record->job.state) {
    record->job.state = state;
  }
  // cli_filter.lua cannot put the mark into the job's environment.
  if (const auto mark = find_sizing_mark(get_text_between(*output, " Comment=", "\n"))) {
    ResourceRecord<Bytes>& memory = record->job.memory;
    JobContext job{
        .nodes = record->job.nodes, .host_request = memory.request, .host_limit = memory.limit};
    apply_sizing_mark(job, *mark);
    memory.original_request = job.original_request;
    memory.limit = job.host_limit;
  }
  Evidence& evidence = record->evidence;
  evidence.error_path = get_text_between(*output, " StdErr=", "\n");
  const Path output_path = evidence.output_path = get_text_between(*output, " StdOut=", "\n");
  return EndedJob{std::move(*record), output_path};
}

}  // namespace

constinit const HookProtocol kHooks{.read_ended_job = read_ended_job};

}  // namespace jobfit::slurm
