// Memory usage patterns that a sampling monitor easily mismeasures.

#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include <optional>

#include "primitives.hpp"

namespace workloads {
namespace {

void fill_file(int fd, size_t bytes) {
  static const std::vector<char> block(size_t{64} << 10, 'x');
  for (size_t written = 0; written < bytes; written += block.size()) {
    check_or_exit(write(fd, block.data(), block.size()) > 0, "write");
  }
}

// A closed tmpfs file, which is in no process's RSS.
size_t run_tmpfs_file(size_t bytes, double seconds) {
  const std::string path = "/dev/shm/workloads-" + std::to_string(getpid());
  const int fd = open(path.c_str(), O_CREAT | O_EXCL | O_WRONLY, 0600);
  fill_file(fd, bytes);
  close(fd);
  ResidentMemory base(bytes / 4);
  sleep_seconds(seconds);
  unlink(path.c_str());
  return bytes + base.size;
}

// Many tmpfs files, each open too briefly to be sampled.
size_t run_tmpfs_many(size_t bytes, double seconds) {
  constexpr int kFileCount = 512;
  const std::string prefix = "/dev/shm/workloads-" + std::to_string(getpid()) + "-";
  for (int i = 0; i < kFileCount; ++i) {
    const int fd = open((prefix + std::to_string(i)).c_str(), O_CREAT | O_EXCL | O_WRONLY, 0600);
    fill_file(fd, bytes / kFileCount);
    close(fd);
  }
  sleep_seconds(seconds);
  for (int i = 0; i < kFileCount; ++i) unlink((prefix + std::to_string(i)).c_str());
  return bytes;
}

int open_memfd() {
  constexpr long kMemfdCreate = 319;
  return static_cast<int>(syscall(kMemfdCreate, "workloads", 0));
}

size_t run_memfd(size_t bytes, double seconds) {
  fill_file(open_memfd(), bytes);
  sleep_seconds(seconds);
  return bytes;
}

size_t run_sysv_detached(size_t bytes, double seconds) {
  const int id = shmget(IPC_PRIVATE, bytes, IPC_CREAT | 0600);
  char* segment = static_cast<char*>(shmat(id, nullptr, 0));
  check_or_exit(segment != MAP_FAILED, "shmat");
  write_pages(segment, bytes);
  shmdt(segment);
  ResidentMemory base(bytes / 2);
  sleep_seconds(seconds);
  shmctl(id, IPC_RMID, nullptr);
  return bytes + base.size;
}

// Each worker touches a separate quarter of `bytes` in an anonymous segment of twice that size.
size_t run_shared_slices(size_t bytes, double seconds) {
  Mapping segment(2 * bytes, MAP_SHARED | MAP_ANONYMOUS);
  Barrier all_resident;
  for (size_t i = 0; i < 4; ++i) {
    fork_child([&] {
      write_pages(segment.data + i * bytes / 4, bytes / 4);
      all_resident.arrive_and_wait();
      sleep_seconds(seconds);
    });
  }
  all_resident.arrive();
  reap_children();
  return bytes;
}

// A short-lived file mapping raises VmHWM as an anonymous spike would.
size_t run_brief_mapping(size_t bytes, double seconds) {
  ResidentMemory base(bytes / 2);
  const int fd = open_scratch_file();
  fill_file(fd, 2 * bytes);
  sleep_seconds(seconds / 2);
  {
    const Mapping file(2 * bytes, MAP_SHARED, fd);
    read_pages(file.data, file.size);
  }
  sleep_seconds(seconds / 2);
  return base.size;
}

// Uses MADV_HUGEPAGE like NumPy. With transparent huge pages, the spike causes few page faults.
size_t run_huge_page_spike(size_t bytes, double seconds) {
  ResidentMemory base(bytes / 8);
  sleep_seconds(seconds / 2);
  {
    const Mapping burst(bytes);
    madvise(burst.data, burst.size, MADV_HUGEPAGE);
    write_pages(burst.data, burst.size);
  }
  sleep_seconds(seconds / 2);
  return base.size + bytes;
}

size_t copy_half(size_t bytes, double seconds_before, double seconds_after) {
  ResidentMemory memory(bytes);
  Barrier all_copied;
  for (size_t i = 0; i < 4; ++i) {
    fork_child([&] {
      sleep_seconds(seconds_before);
      write_pages(memory.data + i * bytes / 8, bytes / 8);
      all_copied.arrive_and_wait();
      sleep_seconds(seconds_after);
    });
  }
  all_copied.arrive();
  reap_children();
  return bytes + bytes / 2;
}

// The children exit as soon as the last copy-on-write page is copied.
size_t run_copy_and_exit(size_t bytes, double seconds) { return copy_half(bytes, seconds, 0); }

// Only root can read the smaps of a non-dumpable process.
size_t run_not_dumpable(size_t bytes, double seconds) {
  check_or_exit(prctl(PR_SET_DUMPABLE, 0) == 0, "prctl");
  return copy_half(bytes, seconds / 2, seconds / 2);
}

// The parent frees pages that its child still maps, and allocates the same amount again.
size_t run_parent_replaces(size_t bytes, double seconds) {
  std::optional<ResidentMemory> memory(std::in_place, bytes / 2);
  Barrier replaced;
  fork_child([&] {
    replaced.arrive_and_wait();
    sleep_seconds(seconds / 2);
  });
  sleep_seconds(seconds / 2);
  memory.emplace(bytes / 2);
  replaced.arrive();
  reap_children();
  return bytes;
}

// Two workers each allocate memory and then share it with three children.
size_t run_fork_tree(size_t bytes, double seconds) {
  ResidentMemory base(bytes / 2);
  Barrier all_started;
  for (int i = 0; i < 2; ++i) {
    fork_child([&] {
      ResidentMemory worker_memory(bytes / 4);
      for (int j = 0; j < 3; ++j) {
        fork_child([&] {
          all_started.arrive_and_wait();
          sleep_seconds(seconds);
        });
      }
      all_started.arrive();
      reap_children();
    });
  }
  all_started.arrive();
  reap_children();
  return bytes;
}

// Two workers spike one after the other: their high-water marks must not be added.
size_t run_sequential_spikes(size_t bytes, double seconds) {
  ResidentMemory base(bytes / 8);
  Barrier first_done;
  fork_child([&] {
    sleep_seconds(seconds / 2);
    static_cast<void>(ResidentMemory(bytes));
    first_done.arrive();
    sleep_seconds(seconds / 2);
  });
  fork_child([&] {
    first_done.arrive_and_wait();
    static_cast<void>(ResidentMemory(bytes));
    sleep_seconds(seconds / 4);
  });
  first_done.arrive();
  reap_children();
  return base.size + bytes;
}

size_t run_sequential_children(size_t bytes, double seconds) {
  ResidentMemory base(bytes / 2);
  sleep_seconds(seconds / 2);
  for (int i = 0; i < 12; ++i) {
    fork_child([&] { ResidentMemory burst(bytes / 2); });
    reap_children();
  }
  return bytes;
}

// Workers peak together, and exit at the peak.
size_t run_joint_exit(size_t bytes, double seconds) {
  ResidentMemory base(bytes / 8);
  Barrier all_resident;
  for (int i = 0; i < 4; ++i) {
    fork_child([&] {
      sleep_seconds(seconds);
      ResidentMemory burst(bytes / 4);
      all_resident.arrive_and_wait();
      _exit(0);
    });
  }
  all_resident.arrive();
  reap_children();
  return base.size + bytes;
}

// The main thread exits, so /proc reports the process as a zombie with no memory.
size_t run_leader_exits(size_t bytes, double seconds) {
  fork_child([&] {
    std::thread([=] {
      sleep_seconds(0.1);
      const ResidentMemory memory(bytes);
      sleep_seconds(seconds);
      _exit(0);
    }).detach();
    syscall(SYS_exit, 0);
  });
  ResidentMemory base(bytes / 4);
  reap_children();
  return base.size + bytes;
}

size_t run_plateau(size_t bytes, double seconds) {
  Mapping memory(bytes);
  for (size_t i = 0; i < 64; ++i) {
    write_pages(memory.data + i * bytes / 64, bytes / 64);
    sleep_seconds(seconds * 0.6 / 64);
  }
  sleep_seconds(seconds * 0.4);
  return bytes;
}

// Each worker writes one slice of a shared segment, and exits before it can be sampled.
size_t run_exited_writers(size_t bytes, double seconds) {
  constexpr size_t kWorkerCount = 128;
  const Mapping segment(bytes, MAP_SHARED | MAP_ANONYMOUS);
  for (size_t i = 0; i < kWorkerCount; ++i) {
    fork_child([&] { write_pages(segment.data + i * bytes / kWorkerCount, bytes / kWorkerCount); });
    reap_children();
  }
  sleep_seconds(seconds);
  return bytes;
}

size_t run_mapped_twice(size_t bytes, double seconds) {
  const int fd = open_memfd();
  check_or_exit(fd >= 0 && ftruncate(fd, static_cast<off_t>(bytes)) == 0, "memfd");
  const Mapping first(bytes, MAP_SHARED, fd);
  const Mapping second(bytes, MAP_SHARED, fd);
  write_pages(first.data, bytes);
  write_pages(second.data, bytes);
  sleep_seconds(seconds);
  return bytes;
}

// The peak occurs immediately before exec.
size_t run_spike_then_exec(size_t bytes, double seconds) {
  fork_child([&] {
    sleep_seconds(seconds / 2);
    const ResidentMemory memory(bytes);
    execl("/bin/sleep", "sleep", "0.3", nullptr);
    check_or_exit(false, "exec");
  });
  reap_children();
  return bytes;
}

// Four children start, peak together and exit, possibly all between two samples.
size_t run_brief_forks(size_t bytes, double seconds) {
  const ResidentMemory base(bytes / 8);
  sleep_seconds(seconds * 0.9);
  Barrier all_resident;
  for (int i = 0; i < 4; ++i) {
    fork_child([&] {
      const ResidentMemory burst(bytes / 16);
      all_resident.arrive_and_wait();
    });
  }
  all_resident.arrive();
  reap_children();
  sleep_seconds(seconds * 0.1);
  return base.size + bytes / 4;
}

// Two workers spike in turn, and later together. The joint spike raises no high-water mark.
size_t run_masked_spike(size_t bytes, double seconds) {
  Barrier first_done;
  Barrier both_done;
  Barrier both_resident;
  for (int i = 0; i < 2; ++i) {
    fork_child([&] {
      if (i == 1) first_done.arrive_and_wait();
      static_cast<void>(ResidentMemory(bytes / 2));
      if (i == 0) first_done.arrive();
      both_done.arrive_and_wait();
      sleep_seconds(seconds * 0.8);
      {
        const ResidentMemory burst(bytes / 8 * 3);
        both_resident.arrive_and_wait();
      }
      sleep_seconds(seconds * 0.2);
    });
  }
  for (Barrier* barrier : {&first_done, &both_done, &both_resident}) barrier->arrive();
  reap_children();
  return bytes / 4 * 3;
}

// The workers' faults are first from allocating and freeing, and then from copy-on-write.
size_t run_churn_then_copy(size_t bytes, double seconds) {
  constexpr int kRoundCount = 100;
  const ResidentMemory memory(bytes);
  Barrier all_copied;
  for (size_t i = 0; i < 4; ++i) {
    fork_child([&] {
      for (int round = 0; round < kRoundCount; ++round) {
        const ResidentMemory scratch(bytes / 256);
        sleep_seconds(seconds / 2 / kRoundCount);
      }
      write_pages(memory.data + i * bytes / 8, bytes / 8);
      all_copied.arrive_and_wait();
      sleep_seconds(seconds / 2);
    });
  }
  all_copied.arrive();
  reap_children();
  return bytes + bytes / 2;
}

// Pages out four fifths of `bytes` to swap.
size_t run_swapped(size_t bytes, double seconds) {
  constexpr int kPageOut = 21;
  Mapping memory(bytes);
  const size_t slice = round_to_pages(bytes / 25);
  for (size_t i = 0; i < 25; ++i) {
    write_pages(memory.data + i * slice, slice);
    if (i < 20) check_or_exit(madvise(memory.data + i * slice, slice, kPageOut) == 0, "madvise");
  }
  sleep_seconds(seconds);
  return 25 * slice;
}

size_t run_hugetlb(size_t bytes, double seconds) {
  Mapping memory(bytes, MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB);
  write_pages(memory.data, bytes);
  sleep_seconds(seconds);
  return bytes;
}

}  // namespace

std::vector<Scenario> get_adversarial_scenarios() {
  return {
      {"tmpfs_file", run_tmpfs_file},
      {"tmpfs_many", run_tmpfs_many},
      {"memfd", run_memfd},
      {"sysv_detached", run_sysv_detached},
      {"shared_slices", run_shared_slices},
      {"brief_mapping", run_brief_mapping},
      {"huge_page_spike", run_huge_page_spike},
      {"copy_and_exit", run_copy_and_exit},
      {"not_dumpable", run_not_dumpable},
      {"parent_replaces", run_parent_replaces},
      {"fork_tree", run_fork_tree},
      {"sequential_spikes", run_sequential_spikes},
      {"sequential_children", run_sequential_children},
      {"joint_exit", run_joint_exit},
      {"leader_exits", run_leader_exits},
      {"plateau", run_plateau},
      {"exited_writers", run_exited_writers},
      {"mapped_twice", run_mapped_twice},
      {"spike_then_exec", run_spike_then_exec},
      {"brief_forks", run_brief_forks},
      {"masked_spike", run_masked_spike},
      {"churn_then_copy", run_churn_then_copy},
  };
}

// These need a specially configured host, so --list omits them.
std::vector<Scenario> get_lab_scenarios() {
  return {{"idle_2000", run_idle<2000>}, {"swapped", run_swapped}, {"hugetlb", run_hugetlb}};
}

}  // namespace workloads
