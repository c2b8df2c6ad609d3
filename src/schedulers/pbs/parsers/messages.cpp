// The lines that a node writes into a job's output when it kills the job.

#include "base/string_scanning.hpp"
#include "formats/parse_context.hpp"
#include "schedulers/pbs/parsers/parsers.hpp"
#include "schedulers/pbs/termination.hpp"

namespace jobfit::pbs {
namespace {

constexpr std::string_view kKillPrefix = "PBS: job killed: ";
constexpr std::string_view kExceededPhrase = " has exceeded memory allocation on node";
constexpr std::string_view kMoabPhrase = " exceeded MEM usage ";
constexpr auto kSignatures =
    std::to_array<std::string_view>({kKillPrefix, "Cgroup mem limit exceeded",
                                     "Cgroup memsw limit exceeded", kExceededPhrase, kMoabPhrase});

// The last line of Torque's mail: "job 3300 exceeded MEM usage hard limit (2610 > 1126)", in MB.
bool is_moab_kill(std::string_view line) {
  return line.starts_with("job ") && line.contains(kMoabPhrase) && line.contains(" hard limit (");
}

void parse_moab_kill(std::string_view line, JobRecord& record, ParseContext& context) {
  record.job.scheduler = Scheduler::torque;
  record.job.id = get_text_between(line, "job ", " ");
  record.evidence.reason = "exceeded MEM usage hard limit";
  set_killed_for(record, LimitKind::memory);
  record.job.reported_peak = record.evidence.kill_usage =
      context.parse_size(get_text_between(line, "limit (", " >"), kMiB);
  record.evidence.kill_limit = context.parse_size(get_text_between(line, " > ", ")"), kMiB);
}

bool matches_format(const Lookahead& lookahead) {
  return is_moab_kill(lookahead.line) || lookahead.line.contains(kKillPrefix) ||
         lookahead.line.contains(kExceededPhrase) ||
         (lookahead.line.contains("Cgroup mem") &&
          (lookahead.line.contains(kSignatures[1]) || lookahead.line.contains(kSignatures[2])));
}

// "mem 5kb exceeded limit 4kb", "mem job total 5 kb exceeded limit 4 kb", "ncpus 7.9 exceeded limit
// 1 (sum)".
void parse_kill(std::string_view text, JobRecord& record, ParseContext& context) {
  JobAttempt& job = record.job;
  Evidence& evidence = record.evidence;
  evidence.reason = trim(text.substr(0, 200));
  job.state = State::failed;
  const std::string_view name = consume_word(text);
  const auto resource = parse_limit_kind(name);
  if (resource) set_killed_for(record, *resource);
  if (!text.contains(" exceeded limit ")) return;
  std::string_view used = trim(get_text_before(text, " exceeded limit "));
  consume_prefix(used, "job total ");
  const std::string_view limit = trim(get_text_between(text, " exceeded limit ", " ("));
  if (name == "ncpus") {
    evidence.task_cores_used = parse_number<double>(used);
    evidence.task_cores_dedicated = parse_number<double>(limit);
  } else if (resource == LimitKind::wall_time) {
    job.elapsed = context.parse_duration(get_first_word(used));
    job.wall_time.limit = context.parse_duration(get_first_word(limit));
  } else if (job.state == State::out_of_memory) {
    evidence.kill_usage = context.parse_size(used, kByte);
    evidence.kill_limit = context.parse_size(limit, kByte);
  }
  if (name == "mem") {
    job.reported_peak = evidence.kill_usage;
    job.memory.request = job.memory.limit = evidence.kill_limit;
  } else if (name == "vmem") {
    evidence.address_space = evidence.kill_usage;
    evidence.address_space_limit = evidence.kill_limit;
  }
}

void parse_message(ParseContext& context) {
  const std::string_view line = context.input().read_line().value_or("");
  const bool is_kill = line.contains(kKillPrefix);
  // PBS Pro attaches the unit to a size. Torque separates or omits it.
  const bool is_torque =
      is_kill && (line.contains(" kb exceeded") || !line.contains("kb exceeded"));
  JobRecord record{.job = {.scheduler = is_torque ? Scheduler::torque : Scheduler::pbs_pro},
                   .origin = context.origin()};
  if (is_kill) {
    parse_kill(get_text_after(line, kKillPrefix), record, context);
  } else if (is_moab_kill(line)) {
    parse_moab_kill(line, record, context);
  } else if (line.contains(kExceededPhrase)) {
    record.job.id = get_leading_digits(get_text_after(line, "Job "));
    record.evidence.reason = "exceeded memory allocation";
    set_killed_for(record, LimitKind::memory);
  } else {
    // The cgroup hook prints this whenever usage reaches the limit, which page cache can cause.
    // After a kill it appends the kernel's message.
    record.evidence.reason = "Cgroup mem limit exceeded";
    if (get_text_after(line, "limit exceeded").size() > 4)
      set_killed_for(record, LimitKind::memory);
  }
  context.emit_partial(std::move(record));
}

}  // namespace

const Parser kMessages{"PBS kill messages", matches_format, parse_message, kSignatures};

}  // namespace jobfit::pbs
