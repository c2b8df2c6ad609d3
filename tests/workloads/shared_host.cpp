// Patterns that host-wide counters or hidden processes cause to be mismeasured, and the neighbor
// that disturbs those counters.

#include <poll.h>
#include <sys/prctl.h>

#include <array>
#include <random>

#include "primitives.hpp"

namespace workloads {
namespace {

// Creates a tmpfs file of `bytes` through a mapping, which is held for `seconds`. Returns its path.
std::string stage_tmpfs_file(size_t bytes, double seconds) {
  std::string path = "/dev/shm/workloads-" + std::to_string(getpid());
  const int fd = open(path.c_str(), O_CREAT | O_EXCL | O_RDWR, 0600);
  check_or_exit(fd >= 0 && ftruncate(fd, static_cast<off_t>(bytes)) == 0, "open");
  const Mapping file(bytes, MAP_SHARED, fd);
  close(fd);
  write_pages(file.data, file.size);
  sleep_seconds(seconds);
  return path;
}

// The file is in no process's RSS or I/O counters when the peak occurs.
size_t run_staged_file(size_t bytes, double seconds) {
  const std::string path = stage_tmpfs_file(bytes / 2, seconds / 2);
  const ResidentMemory memory(bytes / 2);
  sleep_seconds(seconds / 2);
  unlink(path.c_str());
  return bytes;
}

// Large writes give the file large folios, so mapping it takes as few faults as huge pages do.
size_t run_large_folios(size_t bytes, double seconds) {
  const ResidentMemory buffer(bytes / 2);
  const int fd = open_scratch_file();
  for (int i = 0; i < 4; ++i)
    check_or_exit(write(fd, buffer.data, buffer.size) == static_cast<ssize_t>(buffer.size),
                  "write");
  sleep_seconds(seconds / 2);
  {
    const Mapping file(4 * buffer.size, MAP_SHARED, fd);
    madvise(file.data, file.size, MADV_HUGEPAGE);
    for (size_t offset = 0; offset < file.size; offset += kMiB) read_pages(file.data + offset, 1);
  }
  sleep_seconds(seconds / 2);
  return buffer.size;
}

// Like a setuid container runtime, the parent is not dumpable, so `hidepid` hides it.
size_t run_hidden_parent(size_t bytes, double seconds) {
  check_or_exit(prctl(PR_SET_DUMPABLE, 0) == 0, "prctl");
  sleep_seconds(0.1);
  Barrier all_resident;
  for (int i = 0; i < 4; ++i) {
    fork_child([&] {
      check_or_exit(prctl(PR_SET_DUMPABLE, 1) == 0, "prctl");
      const ResidentMemory memory(bytes / 4);
      all_resident.arrive_and_wait();
      sleep_seconds(seconds);
    });
  }
  all_resident.arrive();
  reap_children();
  return bytes;
}

// All of the memory is in a process that `hidepid` hides.
size_t run_steady_hidden(size_t bytes, double seconds) {
  check_or_exit(prctl(PR_SET_DUMPABLE, 0) == 0, "prctl");
  const ResidentMemory memory(bytes);
  sleep_seconds(seconds);
  return bytes;
}

// The consumer holds all that it has read from the pipe, as `sort` does.
size_t run_pipeline(size_t bytes, double seconds) {
  std::array<int, 2> pipe_fds{};
  check_or_exit(pipe(pipe_fds.data()) == 0, "pipe");
  Barrier consumed;
  fork_child([&] {
    const ResidentMemory data(bytes / 2);
    check_or_exit(write(pipe_fds[1], data.data, data.size) == static_cast<ssize_t>(data.size),
                  "write");
    consumed.arrive_and_wait();
  });
  fork_child([&] {
    const Mapping data(bytes / 2);
    for (size_t offset = 0; offset < data.size;) {
      const ssize_t count = read(pipe_fds[0], data.data + offset, data.size - offset);
      check_or_exit(count > 0, "read");
      offset += static_cast<size_t>(count);
    }
    sleep_seconds(seconds);
    consumed.arrive();
  });
  consumed.arrive();
  reap_children();
  return bytes;
}

// Until stdin is closed, forks a process that allocates and frees up to `bytes` each of tmpfs
// files, shared segments and transparent huge pages, with a pause of `seconds` between the steps.
size_t run_neighbor(size_t bytes, double seconds) {
  std::minstd_rand random(getpid());
  for (pollfd input{STDIN_FILENO, POLLIN, 0}; poll(&input, 1, 0) == 0;) {
    const size_t size = round_to_pages(std::uniform_int_distribution(bytes / 4, bytes)(random));
    fork_child([&] {
      const std::string path = stage_tmpfs_file(size, seconds);
      const Mapping huge_pages(size);
      madvise(huge_pages.data, size, MADV_HUGEPAGE);
      write_pages(huge_pages.data, size);
      unlink(path.c_str());
      sleep_seconds(seconds);
      const Mapping segment(size, MAP_SHARED | MAP_ANONYMOUS);
      write_pages(segment.data, size);
      sleep_seconds(seconds);
    });
    reap_children();
  }
  return 2 * bytes;
}

}  // namespace

std::vector<Scenario> get_shared_host_scenarios() {
  return {{"staged_file", run_staged_file},
          {"large_folios", run_large_folios},
          {"hidden_parent", run_hidden_parent},
          {"steady_hidden", run_steady_hidden},
          {"pipeline", run_pipeline}};
}

Scenario get_neighbor_scenario() { return {"neighbor", run_neighbor}; }

}  // namespace workloads
