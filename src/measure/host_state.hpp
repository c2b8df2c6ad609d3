#pragma once

#include <optional>

#include "measure/proc_fs.hpp"

namespace jobfit {

struct HostMemory {
  Bytes total;
  Bytes available;  // Free memory plus reclaimable page cache.
  Bytes swap_total;
  Bytes swap_free;

  Bytes used() const { return total - available + swap_total - swap_free; }
};

std::optional<HostMemory> parse_meminfo(std::string_view text);
inline std::optional<HostMemory> read_host_memory(ProcFs& proc) {
  return parse_meminfo(proc.read_meminfo());
}

// The one-minute load average.
double read_load_average(ProcFs& proc);

// Hardware threads of one core count once.
int count_physical_cores(ProcFs& proc);

// The time since `start_time`, a ProcessStat::start_time. Returns zero if uptime is unreadable.
Seconds get_process_age(ProcFs& proc, std::uint64_t start_time);

}  // namespace jobfit
