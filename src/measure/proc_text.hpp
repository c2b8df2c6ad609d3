#pragma once

// Parsers for the files of /proc/PID. See proc(5).

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.hpp"
#include "base/time.hpp"

namespace jobfit {

// The range of a file that one read fault maps by default: the kernel's fault_around_bytes.
constexpr Bytes kFaultAroundSize = kKiB * 64;

Bytes get_page_size();

// Returns the number after `key` at the start of a line, as in status, vmstat and memory.stat.
std::optional<std::int64_t> find_keyed_number(std::string_view text, std::string_view key);

struct ProcessStat {
  std::string comm;
  char state = '?';
  pid_t ppid = 0;
  bool fork_no_exec = false;  // PF_FORKNOEXEC: may share pages with its parent.
  std::int64_t faults = 0;
  std::int64_t child_faults = 0;  // cminflt + cmajflt
  Seconds cpu_time{};
  Seconds child_cpu_time{};
  int thread_count = 0;
  std::uint64_t start_time = 0;  // In clock ticks since boot.
  Bytes vsize;
  Bytes rss;
  std::uint64_t start_stack = 0;  // Kept by fork, changed by exec; 0 without ptrace access.
};

std::optional<ProcessStat> parse_stat(std::string_view text);

// The memory counters of `status`. The cost of reading them is independent of the process's size.
struct MemoryCounters {
  Bytes anonymous;
  Bytes file;
  Bytes shmem;
  Bytes hugetlb;  // Not included in RSS.
  Bytes swap;
  Bytes vm_hwm;  // The high-water mark of rss().
  Bytes vm_size;
  Bytes vm_peak;
  bool has_rss_breakdown = true;  // Before Linux 4.5, `file` holds all of VmRSS.

  Bytes rss() const { return anonymous + file + shmem; }
  Bytes footprint() const { return anonymous + swap; }
  bool operator==(const MemoryCounters&) const = default;
};

// The precision of the kernel's RSS counters, which each CPU or thread updates in batches.
constexpr Bytes kCounterError = kKiB * 512;

// Estimates the faults, in bytes, that mapped the file and shmem pages added since `previous`.
Bytes estimate_mapping_faults(const MemoryCounters& previous, const MemoryCounters& current);

// The pages that one read fault maps in a file: 16, or 1 if `page_size` is 64 KiB.
std::int64_t get_fault_around_count(Bytes page_size);

// Returns nullopt for a process without an address space, such as a zombie.
std::optional<MemoryCounters> parse_status(std::string_view text);

// The first line of a mapping in `maps` or `smaps`.
struct Mapping {
  Bytes length;
  Bytes offset;
  dev_t device = 0;
  ino_t inode = 0;
  std::string_view path;
};

std::optional<Mapping> parse_mapping(std::string_view line);

// The totals of `smaps`. PSS divides each page equally among the processes that map it.
struct SmapsTotals {
  Bytes footprint;  // Anonymous, resident or swapped.
  Bytes footprint_pss;
  Bytes exclusive;  // A lower bound on the part of `footprint` that no other process maps.
  Bytes shmem;
  Bytes pss_shmem;
  Bytes private_hugetlb;
  Bytes shared_hugetlb;
};

// Sums the fields of `smaps_rollup`, or of each mapping in `smaps`.
class SmapsParser {
 public:
  void start_mapping(bool is_shared_memory);
  void add_field(std::string_view line);

  // Linux 5.3 added Pss_Anon and Pss_Shmem.
  bool has_pss_anon() const { return fields_.pss_anon.has_value(); }
  SmapsTotals finish_totals();

 private:
  struct Fields {
    Bytes rss, pss, anonymous, exclusive, swap, private_hugetlb, shared_hugetlb;
    std::optional<Bytes> pss_anon, pss_shmem, swap_pss;
  };

  Fields fields_;
  bool is_shared_memory_ = false;
  SmapsTotals totals_;
};

struct IoCounters {
  Bytes read;
  Bytes written;
  Bytes written_to_storage;

  void add_counters(const IoCounters& other, int sign = 1);
};

std::optional<IoCounters> parse_io(std::string_view text);

}  // namespace jobfit
