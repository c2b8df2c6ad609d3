#pragma once

#include <map>
#include <set>

#include "base/format.hpp"
#include "measure/proc_fs.hpp"
#include "support/temporary_directory.hpp"

namespace jobfit {

// Sizes are in MiB.
struct FakeProcess {
  pid_t ppid = 1;
  bool fork_no_exec = false;
  int anonymous = 0;
  int file = 1;
  int vm_hwm = 0;
  int faulted = 0;
  int child_faulted = 0;
  int exclusive = 0;  // Private_Dirty in smaps; `map_count` processes map the rest.
  int map_count = 1;
};

// A fake /proc directory, in the format of a current kernel or of Linux 3.10. The root has PID 1.
class FakeProc {
 public:
  explicit FakeProc(bool is_old_kernel) : is_old_kernel_(is_old_kernel) { write_children_files(); }

  const Path& path() const { return directory_.path(); }

  void set_process(pid_t pid, const FakeProcess& process) {
    processes_[pid] = process;
    const int rss = process.anonymous + process.file;
    const auto to_pages = [](int mebibytes) {
      return (kMiB * mebibytes).count() / get_page_size().count();
    };
    write_file(pid, "stat",
               fmt("{} (a) b) S {} 0 0 0 0 {} {} {} 0 0 0 0 0 0 20 0 1 0 {} 4096 {} 0 1 1 7000 0\n",
                   pid, process.ppid, process.fork_no_exec ? 64 : 0, to_pages(process.faulted),
                   to_pages(process.child_faulted), pid, to_pages(rss)));
    write_file(pid, "statm", fmt("9 {} {} 0 0 0 0\n", to_pages(rss), to_pages(process.file)));
    const std::string rss_breakdown = fmt("RssAnon:\t{} kB\nRssFile:\t{} kB\nRssShmem:\t0 kB\n",
                                          process.anonymous * 1024, process.file * 1024);
    write_file(pid, "status",
               fmt("Name:\ta\nVmPeak:\t{0} kB\nVmSize:\t{0} kB\nVmHWM:\t{1} kB\nVmRSS:\t{2} "
                   "kB\n{3}VmSwap:\t0 kB\nThreads:\t1\n",
                   900'000 + pid, std::max(process.vm_hwm, rss) * 1024, rss * 1024,
                   is_old_kernel_ ? "" : rss_breakdown));
    const int pss = process.exclusive * 1024 +
                    (process.anonymous - process.exclusive) * 1024 / process.map_count;
    write_file(
        pid, is_old_kernel_ ? "smaps" : "smaps_rollup",
        fmt("1000-2000 rw-p 00000000 00:00 0 [heap]\nRss: {0} kB\nPss: {1} kB\n{2}Private_Dirty: "
            "{3} kB\nAnonymous: {0} kB\n",
            process.anonymous * 1024, pss, is_old_kernel_ ? "" : fmt("Pss_Anon: {} kB\n", pss),
            process.exclusive * 1024));
    write_children_files();
  }

  // As under hidepid=1, the directory of `pid` remains but has no readable file.
  void hide_process(pid_t pid) {
    hidden_pids_.insert(pid);
    remove_all(path() / std::to_string(pid));
    create_directory(path() / std::to_string(pid));
  }

  void remove_process(pid_t pid) {
    processes_.erase(pid);
    remove_all(path() / std::to_string(pid));
    write_children_files();
  }

 private:
  void write_file(pid_t pid, const std::string& name, const std::string& text) const {
    directory_.write_file(Path(std::to_string(pid)) / name, text);
  }

  void write_children_files() const {
    std::map<pid_t, std::string> children{{1, ""}};
    for (const auto& [pid, process] : processes_) {
      children[pid];
      children[process.ppid] += fmt("{} ", pid);
    }
    for (const auto& [pid, list] : children) {
      if (!is_old_kernel_ && !hidden_pids_.contains(pid))
        write_file(pid, fmt("task/{}/children", pid), list);
    }
  }

  TemporaryDirectory directory_;
  bool is_old_kernel_;
  std::map<pid_t, FakeProcess> processes_;
  std::set<pid_t> hidden_pids_;
};

}  // namespace jobfit
