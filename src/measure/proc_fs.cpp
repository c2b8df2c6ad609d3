#include "measure/proc_fs.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <array>
#include <ctime>

#include "base/text.hpp"

namespace jobfit {
namespace {

std::string make_pid_path(pid_t pid, std::string_view name) {
  return (std::to_string(pid) + '/').append(name);
}

bool append_block(const Fd& file, std::string& text) {
  std::array<char, 4096> block;
  const ssize_t count = file ? read(file.get(), block.data(), block.size()) : 0;
  if (count > 0) text.append(block.data(), count);
  return count > 0;
}

}  // namespace

ProcFs::ProcFs(Path root)
    : root_(std::move(root)),
      root_fd_(::open(root_.c_str(), O_PATH | O_CLOEXEC)),
      is_real_(root_ == "/proc") {}

Fd ProcFs::open_entry(const std::string& relative) const {
  return Fd(openat(root_fd_.get(), relative.c_str(), O_RDONLY | O_CLOEXEC));
}

std::string_view ProcFs::read_text(const std::string& relative) {
  const Fd file = open_entry(relative);
  buffer_.clear();
  while (append_block(file, buffer_)) continue;
  return buffer_;
}

std::string_view ProcFs::read_record(const Fd& file) {
  buffer_.clear();
  std::array<char, 4096> block;
  for (ssize_t count = block.size(); file && count == block.size();) {
    count = pread(file.get(), block.data(), block.size(), std::ssize(buffer_));
    if (count > 0) buffer_.append(block.data(), count);
  }
  return buffer_;
}

std::string_view ProcFs::read_record(const std::string& relative) {
  return read_record(open_entry(relative));
}

std::string_view ProcFs::reread_record(const std::string& relative, Fd& cached_fd) {
  if (!cached_fd || !is_real_) cached_fd = open_entry(relative);
  return read_record(cached_fd);
}

void ProcFs::for_each_line(const std::string& relative,
                           std::function_ref<void(std::string_view)> visit) {
  const Fd file = open_entry(relative);
  for (std::string pending; append_block(file, pending);) {
    std::string_view rest = pending;
    while (rest.contains('\n')) visit(consume_until(rest, '\n'));
    pending.erase(0, pending.size() - rest.size());
  }
}

std::vector<int> ProcFs::list_numeric_entries(const std::string& relative) const {
  std::vector<int> numbers;
  DIR* directory = opendir((root_ / relative).c_str());
  if (directory == nullptr) return numbers;
  while (const dirent* entry = readdir(directory)) {
    if (const auto number = parse_number<int>(entry->d_name)) numbers.push_back(*number);
  }
  closedir(directory);
  return numbers;
}

std::optional<ProcessStat> ProcFs::read_stat(pid_t pid) {
  return parse_stat(read_record(make_pid_path(pid, "stat")));
}

std::optional<IoCounters> ProcFs::read_io(pid_t pid) {
  return parse_io(read_record(make_pid_path(pid, "io")));
}

std::optional<MemoryCounters> ProcFs::read_status(pid_t pid) {
  auto counters = parse_status(read_record(make_pid_path(pid, "status")));
  if (!counters || counters->has_rss_breakdown) return counters;
  const auto pages = split_words(read_text(make_pid_path(pid, "statm")));
  if (pages.size() < 3) return std::nullopt;
  const Bytes resident = counters->file;
  counters->file =
      std::min(resident, get_page_size() * parse_number<std::int64_t>(pages[2]).value_or(0));
  counters->anonymous = resident - counters->file;
  return counters;
}

std::optional<SmapsTotals> ProcFs::read_smaps(pid_t pid) {
  if (use_rollup_) {
    if (auto totals = read_smaps_file(make_pid_path(pid, "smaps_rollup")); totals && use_rollup_)
      return totals;
  }
  return read_smaps_file(make_pid_path(pid, "smaps"));
}

std::optional<SmapsTotals> ProcFs::read_smaps_file(const std::string& relative) {
  const bool is_rollup = relative.ends_with("rollup");
  SmapsParser parser;
  bool has_lines = false;
  for_each_line(relative, [&](std::string_view line) {
    const auto mapping = parse_mapping(line);
    has_lines = true;
    if (!mapping) parser.add_field(line);
    if (mapping && !is_rollup) parser.start_mapping(get_mounts().is_shared_memory(*mapping));
  });
  if (!has_lines) return std::nullopt;
  if (is_rollup) use_rollup_ = parser.has_pss_anon();
  return parser.finish_totals();
}

std::optional<std::chrono::nanoseconds> ProcFs::read_cpu_clock(pid_t pid) const {
  // The result of clock_getcpuclockid, without its system call to validate `pid`.
  const auto clock = static_cast<clockid_t>((~static_cast<unsigned>(pid) << 3) | 2);
  timespec time{};
  if (!is_real_ || clock_gettime(clock, &time) != 0) return std::nullopt;
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

bool ProcFs::has_process(pid_t pid) const {
  return is_real_ ? read_cpu_clock(pid).has_value()
                  : static_cast<bool>(open_entry(std::to_string(pid)));
}

std::optional<bool> ProcFs::shares_address_space(pid_t a, pid_t b) const {
  constexpr int kKcmpVm = 1;
  const long order = is_real_ ? syscall(SYS_kcmp, a, b, kKcmpVm, 0, 0) : -1;
  return order < 0 ? std::nullopt : std::optional(order == 0);
}

bool ProcFs::can_list_children(pid_t pid) const {
  return static_cast<bool>(open_entry(fmt("{0}/task/{0}/children", pid)));
}

std::vector<pid_t> ProcFs::list_children(pid_t pid, int thread_count) {
  std::vector<pid_t> pids;
  for (const int thread :
       thread_count > 1 ? list_numeric_entries(make_pid_path(pid, "task")) : std::vector{pid}) {
    for (const auto word : split_words(read_text(fmt("{}/task/{}/children", pid, thread)))) {
      if (const auto child = parse_number<pid_t>(word)) pids.push_back(*child);
    }
  }
  return pids;
}

std::optional<pid_t> ProcFs::read_last_pid() {
  const std::string_view loadavg = trim(reread_record("loadavg", loadavg_));
  return parse_number<pid_t>(loadavg.substr(loadavg.rfind(' ') + 1));
}

const MountTable& ProcFs::get_mounts() {
  if (!mounts_) mounts_.emplace(read_file(root_ / "self/mountinfo").value_or(""));
  return *mounts_;
}

Bytes ProcFs::read_host_shmem() {
  // sysinfo costs a tenth of reading meminfo, but sharedram is 0 before Linux 3.16.
  struct sysinfo info{};
  if (is_real_ && sysinfo(&info) == 0 && info.sharedram > 0)
    return Bytes(info.mem_unit) * info.sharedram;
  return kKiB * find_keyed_number(read_text("meminfo"), "Shmem:").value_or(0);
}

std::vector<int> list_open_descriptors() {
  std::vector<int> descriptors = ProcFs().list_numeric_entries("self/fd");
  // Remove the descriptors that were open only to list the directory.
  std::erase_if(descriptors, [](int descriptor) { return fcntl(descriptor, F_GETFD) < 0; });
  return descriptors;
}

}  // namespace jobfit
