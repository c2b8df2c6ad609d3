#include "schedulers/slurm/parsers/values.hpp"

#include "base/string_scanning.hpp"
#include "formats/host_list.hpp"

namespace jobfit::slurm {
namespace {

struct StateName {
  std::string_view name;
  State state;
};

constexpr auto kStates = std::to_array<StateName>({
    {"COMPLETED", State::completed},   {"FAILED", State::failed},
    {"CANCELLED", State::cancelled},   {"OUT_OF_MEMORY", State::out_of_memory},
    {"TIMEOUT", State::timeout},       {"RUNNING", State::running},
    {"PENDING", State::pending},       {"NODE_FAIL", State::failed},
    {"BOOT_FAIL", State::failed},      {"LAUNCH_FAILED", State::failed},
    {"RECONFIG_FAIL", State::failed},  {"SPECIAL_EXIT", State::failed},
    {"DEADLINE", State::timeout},      {"PREEMPTED", State::cancelled},
    {"REQUEUED", State::cancelled},    {"REVOKED", State::cancelled},
    {"REQUEUE_HOLD", State::pending},  {"REQUEUE_FED", State::pending},
    {"RESV_DEL_HOLD", State::pending}, {"CONFIGURING", State::running},
    {"COMPLETING", State::running},    {"SUSPENDED", State::running},
    {"STOPPED", State::running},       {"RESIZING", State::running},
    {"SIGNALING", State::running},     {"STAGE_OUT", State::running},
});

}  // namespace

std::optional<State> parse_state(std::string_view text) {
  for (const auto& [name, state] : kStates) {
    if (text == name) return state;
  }
  text = get_first_word(text);
  const bool is_truncated = consume_suffix(text, "+") && text.size() > 1;
  for (const auto& [name, state] : kStates) {
    if (is_truncated ? starts_with_ignoring_case(name, text) : equal_ignoring_case(name, text))
      return state;
  }
  return std::nullopt;
}

void set_state(JobRecord& record, std::string_view text, ParseContext& context) {
  const auto state = record.job.state = parse_state(text);
  Evidence& evidence = record.evidence;
  if (!state && !text.empty()) context.report_error(fmt("'{:.40}' is not a job state", text));
  if (!state || state <= State::completed) return;
  evidence.reason = text;
  if (state == State::cancelled) evidence.cancelled_by = get_text_after(text, " by ");
  if (state == State::out_of_memory) evidence.killed_for = LimitKind::memory;
  if (state == State::timeout) evidence.killed_for = LimitKind::wall_time;
}

void set_accounting_state(JobRecord& record, std::string_view text, ParseContext& context) {
  if (text == "RESIZING") {
    record.evidence.reason = text;
  } else {
    set_state(record, text, context);
  }
}

void set_exit_status(JobRecord& record, std::string_view text) {
  const auto status = parse_number<std::uint8_t>(consume_until(text, ':'));
  if (status) set_exit_status(record, *status, parse_number<std::uint8_t>(text).value_or(0));
}

void set_exit_status(JobRecord& record, int status, int signal) {
  constexpr int kMaxSignal = 64;
  constexpr int kOomSignal = 125;
  JobAttempt& job = record.job;
  record.evidence.step_out_of_memory |= !job.state && signal == kOomSignal;
  if (!job.state && signal == kOomSignal) job.state = State::out_of_memory;
  if (job.state == State::pending || job.state == State::running || signal > kMaxSignal) return;
  if (signal > 0) record.evidence.signal = signal;
  job.exit_code = status == 0 && signal > 0 ? 128 + signal : status;
}

void clear_placeholder_name(JobAttempt& job) {
  if (!job.memory.request && job.name == "allocation") job.name.clear();
}

// Slurm multiplies by the usable allocated CPUs (sbatch(1)): with --hint=nomultithread that is
// fewer than AllocCPUS. Without the memory allocation, the smaller core count is the safe divisor.
void set_memory_per_cpu(JobRecord& record, Bytes size_per_cpu) {
  const JobAttempt& job = record.job;
  std::optional<int> count = job.cores.get_reserved();
  if (job.memory.allocation) {
    count = clamp_count(job.memory.allocation->count() / size_per_cpu.count());
  } else if (job.cores.request) {
    count = std::min(count, job.cores.request);
  }
  if (count < 1) return;
  record.evidence.memory_core_count = count;
  record.evidence.request_form = "--mem-per-cpu";
}

}  // namespace jobfit::slurm
