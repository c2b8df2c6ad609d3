// The kernel's report of an out-of-memory kill, from dmesg, syslog or the journal.

#include "base/string_scanning.hpp"
#include "formats/parse_context.hpp"
#include "formats/system/parsers.hpp"

namespace jobfit::system_formats {
namespace {

constexpr std::string_view kInvoked = " invoked oom-killer";
constexpr std::string_view kConstraint = "oom-kill:constraint=";
constexpr std::string_view kKilled = "Killed process ";
constexpr auto kSignatures =
    std::to_array<std::string_view>({kInvoked, kConstraint, kKilled, "ut of memory: Kill"});
constexpr int kMaxUnrelatedLines = 2000;
constexpr size_t kMaxOtherProcesses = 5;
constexpr size_t kMaxStoredTasks = 32;

bool matches_format(const Lookahead& lookahead) {
  if (!contains_ignoring_case(lookahead.line, "kill")) return false;
  return lookahead.line.contains(kInvoked) || lookahead.line.contains(kConstraint) ||
         lookahead.line.contains("ut of memory: Kill") ||
         (lookahead.line.contains(kKilled) && lookahead.line.contains("total-vm:"));
}

bool is_same_event(const OomKill& a, const OomKill& b) {
  constexpr Seconds kMaxInterval{2};
  return a.host == b.host && (!a.time || !b.time || abs(*a.time - *b.time) <= kMaxInterval) &&
         (!a.uptime || !b.uptime || abs(*a.uptime - *b.uptime) <= kMaxInterval);
}

OomScope parse_scope(std::string_view constraint) {
  if (constraint == "CONSTRAINT_MEMCG") return OomScope::cgroup;
  if (constraint == "CONSTRAINT_CPUSET") return OomScope::cpuset;
  return constraint == "CONSTRAINT_MEMORY_POLICY" ? OomScope::memory_policy : OomScope::host;
}

// A row of the kernel's process table, whose sizes are in pages.
struct TaskRow {
  OomProcess process;
  std::uint64_t pages = 0;
  std::uint64_t resident_pages = 0;
};

class OomReportParser {
 public:
  explicit OomReportParser(ParseContext& context) : context_(context) {}

  void parse_report() {
    InputBuffer& input = context_.input();
    parse_line_prefix(input.peek_line().value_or(""), kill_);
    kill_.origin = context_.origin();
    ++kill_.origin.line;
    for (int unrelated_count = 0; unrelated_count < kMaxUnrelatedLines && !is_complete_;) {
      const auto line = input.peek_line();
      if (!line || (input.line_number() >= kill_.origin.line && line->contains(kInvoked))) break;
      // Output filtered by grep may have only one line of each report.
      if (kill_.victim.pid != 0 && (line->contains(kConstraint) || line->contains("Kill process ")))
        break;
      input.read_line();
      unrelated_count = parse_line(*line) ? 0 : unrelated_count + 1;
    }
    if (is_complete_) skip_group_kills();
    // The OOM killer may be invoked and find no victim.
    if (kill_.victim.pid != 0) emit_kill();
  }

 private:
  // "[  217.9] ", "[Tue Aug 12 03:54:03 2025] " or "Jan 28 19:58:45 host kernel: [  455.4] ".
  void parse_line_prefix(std::string_view line, OomKill& kill) const {
    const auto set_time = [&](std::string_view text) {
      const auto time = parse_time(trim(text), context_.settings().reference_time);
      if (time) kill.time = context_.settings().zone.to_timestamp(*time);
      return time.has_value();
    };
    if (line.contains(" kernel:")) {
      const std::string_view prefix = get_text_before(line, " kernel:");
      const std::string_view last_word = prefix.substr(prefix.rfind(' ') + 1);
      if (!last_word.contains(':')) kill.host = last_word;
      set_time(prefix.substr(0, prefix.size() - kill.host.size()));
    } else if (starts_with_digit(line)) {
      set_time(get_first_word(line));
    }
    const std::string_view bracketed = trim(get_text_between(line, "[", "]"));
    if (bracketed.contains(':'))
      set_time(bracketed);
    else
      kill.uptime = parse_duration(bracketed);
  }

  // With memory.oom.group, the kernel then logs a kill for each process of the cgroup, including
  // the victim again. A later kill's report may be rate-limited to the same line, so the host and
  // time distinguish them.
  void skip_group_kills() {
    InputBuffer& input = context_.input();
    std::optional<OomKill> group;
    while (const auto line = input.peek_line()) {
      OomKill member;
      parse_line_prefix(*line, member);
      if (!group && line->contains("due to memory.oom.group set")) {
        group = member;
      } else if (!line->contains("oom_reaper: ") &&
                 !(group && line->contains(kKilled) && is_same_event(*group, member))) {
        return;
      }
      input.read_line();
    }
  }

  bool parse_line(std::string_view line) {
    if (line.contains(kInvoked)) {
      std::string_view name = get_text_before(line, kInvoked);
      name = coalesce_values(get_text_after(name, "kernel: "), name);
      if (trim(name).starts_with('[') || starts_with_digit(name))
        name = coalesce_values(get_text_after(name, "] "), name.substr(name.rfind(' ') + 1));
      kill_.invoker = trim(name);
    } else if (line.contains(kConstraint)) {
      parse_constraint(get_text_after(line, "oom-kill:"));
    } else if (line.contains(" killed as a result of limit of ")) {
      kill_.cgroup = get_text_between(line, "Task in ", " killed");
      kill_.limiting_cgroup = trim(get_text_after(line, " limit of "));
      kill_.scope = OomScope::cgroup;
    } else if (line.contains("memory: usage ")) {
      kill_.limit = parse_kilobytes(line, "limit ");
    } else if (line.ends_with(" pages RAM")) {
      const std::string_view count = get_text_before(line, " pages RAM");
      host_pages_ = parse_number<std::uint32_t>(count.substr(count.rfind(' ') + 1));
    } else if (line.contains(" tgid ") && line.contains("oom_score_adj")) {
      numeric_column_count_ = 2 + split_words(get_text_between(line, " tgid ", " name")).size();
    } else if (line.contains("Kill process ") || line.contains(kKilled)) {
      parse_victim(line);
    } else {
      return numeric_column_count_ > 0 && parse_task_row(line);
    }
    return true;
  }

  static std::optional<Bytes> parse_kilobytes(std::string_view line, std::string_view label) {
    const auto count = parse_number<std::uint64_t>(get_leading_digits(get_text_after(line, label)));
    return count.transform([](std::uint64_t value) { return kKiB * value; });
  }

  void parse_constraint(std::string_view list) {
    kill_.scope = parse_scope(find_list_value(list, "constraint"));
    kill_.cgroup = find_list_value(list, "task_memcg");
    kill_.limiting_cgroup = find_list_value(list, "oom_memcg");
    kill_.victim = {.name = std::string(find_list_value(list, "task")),
                    .pid = parse_number<int>(find_list_value(list, "pid")).value_or(0),
                    .uid = parse_number<std::uint32_t>(find_list_value(list, "uid"))};
  }

  // An old kernel logs the selected process, and then the killed process, which may be its child.
  void parse_victim(std::string_view line) {
    if (line.contains("cgroup out of memory")) kill_.scope = OomScope::cgroup;
    if (line.contains("Out of memory") && !kill_.scope) kill_.scope = OomScope::host;
    is_complete_ = line.contains(kKilled);
    const std::string_view rest = get_text_after(line, " process ");
    OomProcess& victim = kill_.victim;
    victim.pid = parse_number<int>(get_leading_digits(rest)).value_or(0);
    victim.name = get_text_before(get_text_before(get_text_after(rest, "("), ") "), "),");
    const auto uid = coalesce_values(get_leading_digits(get_text_after(rest, "UID:")),
                                     get_leading_digits(get_text_after(rest, "UID ")));
    if (!uid.empty()) victim.uid = parse_number<std::uint32_t>(uid);
    victim.address_space = parse_kilobytes(rest, "total-vm:");
    for (const char* label : {"anon-rss:", "file-rss:", "shmem-rss:"}) {
      if (const auto part = parse_kilobytes(rest, label))
        victim.rss = victim.rss.value_or(Bytes()) + *part;
    }
  }

  // "[  pid] uid tgid total_vm rss ... name", after an optional bracketed timestamp.
  bool parse_task_row(std::string_view line) {
    std::optional<int> pid;
    while (!pid && !(line = get_text_after(line, "[")).empty())
      pid = parse_number<int>(trim(consume_until(line, ']')));
    const auto consume_number = [&] { return parse_number<std::uint64_t>(consume_word(line)); };
    const auto uid = consume_number();
    consume_number();
    const auto pages = consume_number();
    const auto resident = consume_number();
    if (!pid || !uid || !pages || !resident) return false;
    for (size_t skipped = 4; skipped < numeric_column_count_; ++skipped) consume_word(line);
    const TaskRow task{
        {.name = std::string(trim(line)), .pid = *pid, .uid = *uid}, *pages, *resident};
    tasks_.insert(
        std::ranges::upper_bound(tasks_, *resident, std::greater(), &TaskRow::resident_pages),
        task);
    if (tasks_.size() > kMaxStoredTasks) tasks_.pop_back();
    return true;
  }

  void emit_kill() {
    OomProcess& victim = kill_.victim;
    const auto victim_row =
        std::ranges::find(tasks_, victim.pid, [](const TaskRow& task) { return task.process.pid; });
    Bytes page_size = kKiB * 4;
    if (victim_row != tasks_.end()) {
      if (!victim.uid) victim.uid = victim_row->process.uid;
      // POWER and some ARM hosts have 64 KiB pages, which only the victim's two sizes reveal.
      if (victim.address_space > page_size * victim_row->pages * 8) page_size = kKiB * 64;
      tasks_.erase(victim_row);
    }
    tasks_.resize(std::min(tasks_.size(), kMaxOtherProcesses));
    for (TaskRow& task : tasks_) {
      task.process.rss = page_size * task.resident_pages;
      task.process.address_space = page_size * task.pages;
      kill_.other_processes.push_back(std::move(task.process));
    }
    if (host_pages_) kill_.host_memory = page_size * *host_pages_;
    kill_.job_id = context_.settings().get_cgroup_job_id(kill_.cgroup);
    context_.emit(std::move(kill_));
  }

  ParseContext& context_;
  OomKill kill_;
  std::vector<TaskRow> tasks_;       // The largest, in descending order.
  size_t numeric_column_count_ = 0;  // Between a task's PID and its name.
  std::optional<std::uint32_t> host_pages_;
  bool is_complete_ = false;
};

}  // namespace

const Parser kKernelLog{"kernel log", matches_format,
                        [](ParseContext& context) { OomReportParser(context).parse_report(); },
                        kSignatures};

}  // namespace jobfit::system_formats
