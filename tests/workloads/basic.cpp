// Nineteen common memory usage patterns.

#include <spawn.h>
#include <sys/shm.h>

#include "primitives.hpp"

namespace workloads {
namespace {

constexpr int kSharingChildCount = 16;

size_t run_steady(size_t bytes, double seconds) {
  ResidentMemory memory(bytes);
  sleep_seconds(seconds);
  return memory.size;
}

// The spike is freed as soon as its last page is touched. The uneven split of
// the idle time keeps the spike away from whole-second sampling instants.
size_t run_spike(size_t bytes, double seconds) {
  ResidentMemory base(bytes / 8);
  sleep_seconds(seconds * 0.43);
  const size_t burst = ResidentMemory(bytes).size;
  sleep_seconds(seconds * 0.57);
  return base.size + burst;
}

// Runs `prepare` in 16 children, which all stay alive until the last is ready.
void hold_in_children(double seconds, const std::function<void(int)>& prepare) {
  Barrier ready;
  for (int i = 0; i < kSharingChildCount; ++i) {
    fork_child([&] {
      prepare(i);
      ready.arrive_and_wait();
      sleep_seconds(seconds);
    });
  }
  ready.arrive();
  reap_children();
}

size_t run_fork_cow(size_t bytes, double seconds) {
  ResidentMemory memory(bytes);
  hold_in_children(seconds, [](int) {});
  return memory.size;
}

// The children start writing after a delay. The copy-on-write faults do not change their RSS.
size_t run_fork_dirty(size_t bytes, double seconds) {
  ResidentMemory memory(bytes);
  const size_t slice = round_to_pages(bytes / 2 / kSharingChildCount);
  hold_in_children(seconds * 0.6, [&](int i) {
    sleep_seconds(seconds * 0.4);
    write_pages(memory.data + i * slice, slice);
  });
  return memory.size + kSharingChildCount * slice;
}

// Workers that allocate and free without ever growing. The page fault counts
// resemble those of fork_dirty, but no inherited page is copied.
size_t run_fork_churn(size_t bytes, double seconds) {
  constexpr int kWorkerCount = 4;
  constexpr int kRoundCount = 300;
  ResidentMemory memory(bytes);
  const size_t buffer = round_to_pages(bytes / 256);
  Barrier all_resident;
  for (int i = 0; i < kWorkerCount; ++i) {
    fork_child([&] {
      for (int round = 0; round < kRoundCount; ++round) {
        ResidentMemory scratch(buffer);
        if (round == 0) all_resident.arrive_and_wait();
        sleep_seconds(seconds / kRoundCount);
      }
    });
  }
  all_resident.arrive();
  reap_children();
  return memory.size + kWorkerCount * buffer;
}

size_t run_posix_shm(size_t bytes, double seconds) {
  const std::string name = "/workloads-" + std::to_string(getpid());
  const int fd = shm_open(name.c_str(), O_CREAT | O_EXCL | O_RDWR, 0600);
  check_or_exit(fd >= 0, "shm_open");
  shm_unlink(name.c_str());
  check_or_exit(ftruncate(fd, static_cast<off_t>(bytes)) == 0, "ftruncate");
  Mapping segment(bytes, MAP_SHARED, fd);
  close(fd);
  write_pages(segment.data, segment.size);
  hold_in_children(seconds, [&](int) { read_pages(segment.data, segment.size); });
  return segment.size;
}

size_t run_sysv_shm(size_t bytes, double seconds) {
  const int id = shmget(IPC_PRIVATE, bytes, IPC_CREAT | 0600);
  check_or_exit(id >= 0, "shmget");
  char* segment = static_cast<char*>(shmat(id, nullptr, 0));
  shmctl(id, IPC_RMID, nullptr);
  check_or_exit(segment != MAP_FAILED, "shmat");
  write_pages(segment, bytes);
  hold_in_children(seconds, [&](int) { read_pages(segment, bytes); });
  shmdt(segment);
  return bytes;
}

size_t run_mmap_file(size_t bytes, double seconds) {
  ResidentMemory base(bytes / 2);
  const int fd = open_scratch_file();
  check_or_exit(ftruncate(fd, static_cast<off_t>(2 * bytes)) == 0, "ftruncate");
  Mapping file(2 * bytes, MAP_SHARED, fd);
  close(fd);
  read_pages(file.data, file.size);
  sleep_seconds(seconds);
  return base.size;
}

size_t run_file_write(size_t bytes, double seconds) {
  ResidentMemory buffer(bytes / 2);
  const int fd = open_scratch_file();
  for (size_t written = 0; written < 2 * bytes;) {
    const ssize_t count = write(fd, buffer.data, std::min(buffer.size, kMiB));
    check_or_exit(count > 0, "write");
    written += static_cast<size_t>(count);
  }
  sleep_seconds(seconds);
  close(fd);
  return buffer.size;
}

size_t run_reserve(size_t bytes, double seconds) {
  Mapping untouched(256 * bytes, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
  return run_steady(bytes, seconds);
}

// A large parent that repeatedly starts `true`, one child at a time.
size_t launch_repeatedly(size_t bytes, double seconds, void (*launch)(char* const argv[])) {
  ResidentMemory memory(bytes);
  char program[] = "true";
  char* const argv[] = {program, nullptr};
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  do {
    launch(argv);
    reap_children();
    sleep_seconds(0.002);
  } while (std::chrono::steady_clock::now() < end);
  return memory.size;
}

size_t run_fork_exec(size_t bytes, double seconds) {
  return launch_repeatedly(bytes, seconds, [](char* const argv[]) {
    fork_child([&] { check_or_exit(execvp(argv[0], argv) == 0, "execvp"); });
  });
}

// Until it calls exec, a spawned child shares the parent's address space and reports its RSS.
size_t run_spawn(size_t bytes, double seconds) {
  return launch_repeatedly(bytes, seconds, [](char* const argv[]) {
    errno = posix_spawnp(nullptr, argv[0], nullptr, nullptr, argv, environ);
    check_or_exit(errno == 0, "posix_spawnp");
  });
}

size_t run_short_children(size_t bytes, double seconds) {
  constexpr int kChildCount = 20;
  ResidentMemory base(bytes / 8);
  for (int i = 0; i < kChildCount; ++i) {
    fork_child([&] { ResidentMemory burst(bytes / 4); });
    reap_children();
    sleep_seconds(seconds / kChildCount);
  }
  return base.size + round_to_pages(bytes / 4);
}

// Four spikes that overlap only for the instant of the barrier.
size_t run_joint_spike(size_t bytes, double seconds) {
  constexpr int kChildCount = 4;
  ResidentMemory base(bytes / 8);
  Barrier all_resident;
  for (int i = 0; i < kChildCount; ++i) {
    fork_child([&] {
      sleep_seconds(seconds * 0.43);
      {
        ResidentMemory burst(bytes / kChildCount);
        all_resident.arrive_and_wait();
      }
      sleep_seconds(seconds * 0.57);
    });
  }
  all_resident.arrive();
  reap_children();
  return base.size + kChildCount * round_to_pages(bytes / kChildCount);
}

// The grandchild detaches from the process tree and the session, and reports its CPU time by pipe.
size_t run_daemon(size_t bytes, double seconds) {
  ResidentMemory base(bytes / 8);
  int pipe_fds[2];
  check_or_exit(pipe(pipe_fds) == 0, "pipe");
  fork_child([&] {
    check_or_exit(setsid() > 0, "setsid");
    fork_child([&] {
      run_steady(bytes, seconds);
      const double used_seconds = get_cpu_seconds();
      check_or_exit(write(pipe_fds[1], &used_seconds, sizeof used_seconds) == sizeof used_seconds,
                    "write");
    });
  });
  close(pipe_fds[1]);
  reap_children();
  check_or_exit(read(pipe_fds[0], &detached_cpu_seconds, sizeof(double)) == sizeof(double),
                "daemon");
  return base.size + round_to_pages(bytes);
}

size_t run_threads(size_t bytes, double seconds) {
  constexpr int kThreadCount = 64;
  const size_t slice = round_to_pages(bytes / kThreadCount);
  Mapping memory(kThreadCount * slice);
  std::vector<std::thread> pool;
  pool.reserve(kThreadCount);
  for (int i = 0; i < kThreadCount; ++i) {
    pool.emplace_back([&, i] {
      write_pages(memory.data + i * slice, slice);
      sleep_seconds(seconds);
    });
  }
  for (std::thread& thread : pool) thread.join();
  return memory.size;
}

// Grows to `bytes` in `step_count` equal steps, and frees the memory right after the last step.
size_t grow_linearly(size_t bytes, double seconds, int step_count) {
  const size_t step = round_to_pages(bytes / step_count);
  Mapping memory(step_count * step);
  for (int i = 0; i < step_count; ++i) {
    sleep_seconds(seconds / step_count);
    write_pages(memory.data + i * step, step);
  }
  return memory.size;
}

size_t run_leak(size_t bytes, double seconds) { return grow_linearly(bytes, seconds, 128); }

size_t run_sawtooth(size_t bytes, double seconds) {
  constexpr int kCycleCount = 5;
  ResidentMemory base(bytes / 4);
  size_t cycle_peak = 0;
  for (int i = 0; i < kCycleCount; ++i)
    cycle_peak = grow_linearly(bytes / 4 * 3, seconds / kCycleCount, 24);
  return base.size + cycle_peak;
}

}  // namespace

std::vector<Scenario> get_basic_scenarios() {
  return {
      {"steady", run_steady},
      {"spike", run_spike},
      {"fork_cow", run_fork_cow},
      {"fork_dirty", run_fork_dirty},
      {"fork_churn", run_fork_churn},
      {"posix_shm", run_posix_shm},
      {"sysv_shm", run_sysv_shm},
      {"mmap_file", run_mmap_file},
      {"file_write", run_file_write},
      {"reserve", run_reserve},
      {"fork_exec", run_fork_exec},
      {"spawn", run_spawn},
      {"short_children", run_short_children},
      {"joint_spike", run_joint_spike},
      {"daemon", run_daemon},
      {"threads", run_threads},
      {"leak", run_leak},
      {"sawtooth", run_sawtooth},
      {"idle_200", run_idle<200>},
  };
}

}  // namespace workloads
