#include "schedulers/lsf/parsers/values.hpp"

#include <cmath>

#include "base/string_scanning.hpp"
#include "schedulers/lsf/gpu_request.hpp"
#include "schedulers/lsf/parsers/unit_inference.hpp"
#include "schedulers/lsf/termination.hpp"

namespace jobfit::lsf {
namespace {

struct TerminationReason {
  std::string_view name;
  State state = State::failed;
  std::optional<LimitKind> resource;
};

// In the order of their numbers, from 1.
constexpr auto kReasons = std::to_array<TerminationReason>({
    {"TERM_PREEMPT", State::cancelled},
    {"TERM_WINDOW", State::cancelled},
    {"TERM_LOAD"},
    {"TERM_OTHER"},
    {"TERM_RUNLIMIT", State::timeout, LimitKind::wall_time},
    {"TERM_DEADLINE", State::timeout, LimitKind::wall_time},
    {"TERM_PROCESSLIMIT"},
    {"TERM_FORCE_OWNER", State::cancelled},
    {"TERM_FORCE_ADMIN", State::cancelled},
    {"TERM_REQUEUE_OWNER", State::cancelled},
    {"TERM_REQUEUE_ADMIN", State::cancelled},
    {"TERM_CPULIMIT", State::timeout, LimitKind::cpu_time},
    {"TERM_CHKPNT", State::cancelled},
    {"TERM_OWNER", State::cancelled},
    {"TERM_ADMIN", State::cancelled},
    {"TERM_MEMLIMIT", State::out_of_memory, LimitKind::memory},
    {"TERM_EXTERNAL_SIGNAL"},
    {"TERM_RMS"},
    {"TERM_ZOMBIE"},
    {"TERM_SWAP", State::out_of_memory, LimitKind::address_space},
    {"TERM_THREADLIMIT"},
    {"TERM_SLURM"},
    {"TERM_BUCKET_KILL", State::cancelled},
    {"TERM_CTRL_PID"},
    {"TERM_CWD_NOTEXIST"},
});

}  // namespace

std::optional<State> parse_status(std::string_view text) {
  using enum State;
  constexpr auto kStatuses = std::to_array<std::pair<std::string_view, State>>({{"DONE", completed},
                                                                                {"EXIT", failed},
                                                                                {"RUN", running},
                                                                                {"PEND", pending},
                                                                                {"PSUSP", pending},
                                                                                {"WAIT", pending},
                                                                                {"PROV", pending},
                                                                                {"USUSP", running},
                                                                                {"SSUSP", running},
                                                                                {"UNKWN", running},
                                                                                {"ZOMBI", failed}});
  for (const auto& [name, state] : kStatuses) {
    if (equal_ignoring_case(name, text)) return state;
  }
  return std::nullopt;
}

void set_reason(JobRecord& record, std::string_view text) {
  text = text.substr(0, text.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_"));
  if (!text.starts_with("TERM_")) return;
  const auto* match = std::ranges::find(kReasons, text, &TerminationReason::name);
  const TerminationReason reason = match != kReasons.end() ? *match : TerminationReason();
  Evidence& evidence = record.evidence;
  record.job.state = reason.state;
  evidence.reason = text;
  evidence.killed_for = reason.resource;
  if (!evidence.cancelled_by.empty()) return;
  if (text.ends_with("_OWNER")) evidence.cancelled_by = "owner";
  if (text.ends_with("_ADMIN")) evidence.cancelled_by = "administrator";
}

std::string_view get_reason_name(int number) {
  return number >= 1 && number <= std::ssize(kReasons) ? kReasons[number - 1].name : "";
}

void set_signal(JobRecord& record, int signal) {
  if (signal < 1 || signal > 64) return;
  record.evidence.signal = signal;
  record.job.exit_code = 128 + signal;
}

void add_slots(HostList& hosts, std::string_view entry) {
  const auto slots = entry.contains('*') ? parse_number<int>(consume_until(entry, '*')) : 1;
  hosts.add_host(entry, slots.value_or(1));
}

std::string parse_job_name(std::string_view text) {
  const bool is_command =
      text.contains(';') || text.contains(" -") ||
      (text.contains(' ') && text.find_first_of("/=") != std::string_view::npos);
  if (is_command) text = get_text_before(get_first_word(text), ";");
  if (const size_t index = text.rfind('[');
      index > 0 && index < text.size() && starts_with_digit(text.substr(index + 1))) {
    text = text.substr(0, index);
  }
  return std::string(text);
}

const SiteRules& get_site_rules(const ParseSettings& settings) {
  std::any& cache = settings.site_settings_cache;
  if (const auto* rules = std::any_cast<SiteRules>(&cache)) return *rules;
  return cache.emplace<SiteRules>(read_site_rules(get_environment_variable, settings.config));
}

void set_request(JobRecord& record, std::string_view requirement,
                 std::optional<Bytes> printed_limit, ParseContext& context) {
  JobAttempt& job = record.job;
  const SiteRules& rules = get_site_rules(context.settings());
  const auto reservation = parse_reservation(requirement, rules);
  if (!reservation || reservation->size == Bytes()) return;
  const auto cores = job.cores.allocation;
  const bool is_single_host = cores.value_or(1) == 1 || requirement.contains("span[hosts=1]");
  const auto total =
      reservation->compute_total(cores, !job.nodes && is_single_host ? 1 : job.nodes);
  if (!total && !reservation->scope) {
    context.report_warning(
        "the requests of some parallel LSF jobs are unknown, since rusage[mem=] may be per host or "
        "per task: set lsf.reserve_per");
  }
  if (!total || !reservation->is_unit_assumed) {
    job.memory.request = total;
    return;
  }
  const double multiplier = *total / reservation->size;
  const auto size = infer_reservation_size(
      reservation->size / kMiB,
      {.limit = printed_limit,
       .peak = job.reported_peak.transform([&](Bytes peak) { return peak * (1 / multiplier); }),
       .was_killed = job.state == State::out_of_memory || has_unexplained_kill(record, rules)});
  if (size) {
    job.memory.request = *size * multiplier;
  } else {
    context.report_warning(
        "the requests of some LSF jobs are unknown, since their records do not show the unit of "
        "rusage[mem=]: set lsf.unit");
  }
}

// Depending on the site, -M applies per job, per host or per task. A record omits the scope, and
// may omit -hl, so the peak overrules a per-host or per-task reading.
void set_limit(JobAttempt& job, std::optional<Bytes> printed_limit, std::optional<Scope> scope) {
  if (!printed_limit) return;
  if (scope == Scope::job) {
    job.memory.limit = printed_limit;
    return;
  }
  const Bytes host_total = *printed_limit * job.nodes.value_or(1);
  const Bytes task_total = std::max(*printed_limit * job.cores.allocation.value_or(1), host_total);
  job.memory.limit = scope == Scope::task ? task_total : host_total;
  if (!job.reported_peak) return;
  const auto get_relative_error = [&](Bytes limit) {
    return std::abs(*job.reported_peak / limit - 1);
  };
  if (job.state == State::out_of_memory) {
    // An RSS sum can have any value, so a peak far from every candidate is no evidence.
    const Bytes nearest =
        std::ranges::min({host_total, task_total, *printed_limit}, {}, get_relative_error);
    if (get_relative_error(nearest) < 0.2) {
      job.memory.limit = nearest;
    } else if (*job.reported_peak < host_total) {
      job.memory.limit = host_total;
    }
  } else if (*job.reported_peak > host_total * 1.05) {
    job.memory.limit = task_total;
  }
}

void set_listed_memory(JobRecord& record, std::string_view requirement,
                       std::optional<Bytes> printed_limit, ParseContext& context) {
  const SiteRules& rules = get_site_rules(context.settings());
  set_request(record, requirement, printed_limit, context);
  set_gpu_reservation(record.job, requirement);
  infer_limit_kill(record, printed_limit, rules);
  set_limit(record.job, printed_limit, rules.get_limit_scope(false));
}

}  // namespace jobfit::lsf
