#pragma once

// Memory and process primitives for the workloads.

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <thread>
#include <vector>

namespace workloads {

constexpr size_t kMiB = size_t{1} << 20;
inline const size_t kPageSize = static_cast<size_t>(sysconf(_SC_PAGESIZE));

// CPU time of descendants that this process cannot wait for.
inline double detached_cpu_seconds = 0;

inline void check_or_exit(bool succeeded, const char* operation) {
  if (succeeded) return;
  std::perror(operation);
  _exit(1);
}

inline size_t round_to_pages(size_t bytes) {
  return std::max(kPageSize, bytes / kPageSize * kPageSize);
}

inline void sleep_seconds(double seconds) {
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

// User plus system time of this process and of the children it has reaped.
inline double get_cpu_seconds() {
  double total = 0;
  for (auto who : {RUSAGE_SELF, RUSAGE_CHILDREN}) {
    rusage usage{};
    getrusage(who, &usage);
    for (timeval time : {usage.ru_utime, usage.ru_stime}) {
      total += static_cast<double>(time.tv_sec * 1000000 + time.tv_usec) / 1e6;
    }
  }
  return total;
}

inline void write_pages(char* start, size_t bytes) {
  volatile char* memory = start;
  for (size_t offset = 0; offset < bytes; offset += kPageSize) memory[offset] = 1;
}

inline void read_pages(const char* start, size_t bytes) {
  const volatile char* memory = start;
  for (size_t offset = 0; offset < bytes; offset += kPageSize) (void)memory[offset];
}

// An untouched mapping. Huge pages are off, so one write faults in exactly one page.
struct Mapping {
  explicit Mapping(size_t bytes, int flags = MAP_PRIVATE | MAP_ANONYMOUS, int fd = -1)
      : size(round_to_pages(bytes)),
        data(static_cast<char*>(mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, fd, 0))) {
    check_or_exit(data != MAP_FAILED, "mmap");
    madvise(data, size, MADV_NOHUGEPAGE);
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { munmap(data, size); }

  const size_t size;
  char* const data;
};

// Private anonymous memory, fully resident for the lifetime of the object.
struct ResidentMemory : Mapping {
  explicit ResidentMemory(size_t bytes) : Mapping(bytes) { write_pages(data, size); }
};

// A one-shot barrier for its creator and every process forked after it.
// Exiting counts as arriving, so a killed process cannot hang the others.
class Barrier {
 public:
  Barrier() { check_or_exit(pipe(pipe_fds_) == 0, "pipe"); }
  void arrive() { close(pipe_fds_[1]); }
  void arrive_and_wait() {
    arrive();
    char byte;
    while (read(pipe_fds_[0], &byte, 1) < 0) check_or_exit(errno == EINTR, "barrier");
    close(pipe_fds_[0]);
  }

 private:
  int pipe_fds_[2];
};

inline void fork_child(const std::function<void()>& body) {
  const pid_t pid = fork();
  check_or_exit(pid >= 0, "fork");
  if (pid > 0) return;
  body();
  _exit(0);
}

// Waits for every child. Exits with 1 if one failed, because the expected peak is then invalid.
inline void reap_children() {
  int status = 0;
  while (wait(&status) > 0) {
    if (status == 0) continue;
    std::fprintf(stderr, "a child failed with wait status %d\n", status);
    _exit(1);
  }
}

// An unlinked file on a disk. On tmpfs its pages would be shared memory, not cache.
inline int open_scratch_file() {
  const char* directory = std::getenv("TMPDIR");
  std::string path = std::string(directory ? directory : ".") + "/workloads-XXXXXX";
  const int fd = mkstemp(path.data());
  check_or_exit(fd >= 0, "mkstemp");
  unlink(path.c_str());
  struct statfs filesystem{};
  check_or_exit(fstatfs(fd, &filesystem) == 0, "fstatfs");
  if (filesystem.f_type == TMPFS_MAGIC) {
    std::fputs("set TMPDIR to a directory on a disk\n", stderr);
    _exit(2);
  }
  return fd;
}

// Forks `kChildCount` sleeping processes that each hold an equal part of `bytes`.
template <size_t kChildCount>
size_t run_idle(size_t bytes, double seconds) {
  Barrier all_resident;
  for (size_t i = 0; i < kChildCount; ++i) {
    fork_child([&] {
      ResidentMemory memory(bytes / kChildCount);
      all_resident.arrive_and_wait();
      sleep_seconds(seconds);
    });
  }
  all_resident.arrive();
  reap_children();
  return kChildCount * round_to_pages(bytes / kChildCount);
}

// `run` allocates in proportion to `bytes` for about `seconds`, and returns the true peak in bytes.
struct Scenario {
  const char* name;
  size_t (*run)(size_t bytes, double seconds);
};

std::vector<Scenario> get_basic_scenarios();
std::vector<Scenario> get_adversarial_scenarios();
std::vector<Scenario> get_shared_host_scenarios();
std::vector<Scenario> get_lab_scenarios();
Scenario get_neighbor_scenario();

}  // namespace workloads
