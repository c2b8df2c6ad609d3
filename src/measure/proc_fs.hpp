#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/file.hpp"
#include "measure/mount_table.hpp"
#include "measure/proc_text.hpp"

namespace jobfit {

// Reads /proc, or a directory with the same layout. Reads for a process that has exited return an
// empty result. No per-process descriptor stays open, so `ulimit -n` does not limit their number.
class ProcFs {
 public:
  explicit ProcFs(Path root = "/proc");

  const Path& root() const { return root_; }
  bool is_real() const { return is_real_; }

  // Returns the whole file, or "" on error. The view is valid until the next call.
  std::string_view read_text(const std::string& relative);
  // Like `read_text`, but saves one system call. Only for a file that is one seq_file record.
  std::string_view read_record(const std::string& relative);
  std::string_view read_meminfo() { return reread_record("meminfo", meminfo_); }
  void for_each_line(const std::string& relative, std::function_ref<void(std::string_view)> visit);
  // Lists the numeric names in a directory: PIDs, TIDs or file descriptors.
  std::vector<int> list_numeric_entries(const std::string& relative) const;

  std::optional<ProcessStat> read_stat(pid_t pid);
  std::optional<MemoryCounters> read_status(pid_t pid);
  std::optional<IoCounters> read_io(pid_t pid);

  // Walks the page tables, at about 7 ms per mapped GiB. Fails if the process is not dumpable.
  std::optional<SmapsTotals> read_smaps(pid_t pid);

  // Far cheaper than reading a file. An unchanged value means that the process has not run.
  std::optional<std::chrono::nanoseconds> read_cpu_clock(pid_t pid) const;

  // True also for a process that the `hidepid` mount option hides, and for a zombie.
  bool has_process(pid_t pid) const;

  // Returns nullopt if kcmp is unavailable or not permitted.
  std::optional<bool> shares_address_space(pid_t a, pid_t b) const;

  // False on kernels without CONFIG_PROC_CHILDREN.
  bool can_list_children(pid_t pid) const;
  std::vector<pid_t> list_children(pid_t pid, int thread_count);
  std::optional<pid_t> read_last_pid();

  const MountTable& get_mounts();
  Bytes read_host_shmem();

 private:
  Fd open_entry(const std::string& relative) const;
  std::string_view read_record(const Fd& file);
  std::string_view reread_record(const std::string& relative, Fd& cached_fd);
  std::optional<SmapsTotals> read_smaps_file(const std::string& relative);

  Path root_;
  Fd root_fd_;
  Fd meminfo_;
  Fd loadavg_;
  bool is_real_;
  bool use_rollup_ = true;
  std::string buffer_;
  std::optional<MountTable> mounts_;
};

std::vector<int> list_open_descriptors();

}  // namespace jobfit
