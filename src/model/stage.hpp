#pragma once

#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/time.hpp"

namespace jobfit {

struct RankPeak {
  int index = 0;
  Bytes peak;
};

// One command of a job, with its descendants. Commands of one name that overlap in time are one
// stage, and so are all the runs of a command that is repeated often.
struct Stage {
  std::string name;  // From get_command_name.
  Seconds start{};   // Since the start of the measurement.
  Seconds end{};
  Seconds duration{};  // The time in which it ran: less than end - start if run_count > 1.
  Bytes peak;
  Seconds cpu_time{};
  int run_count = 1;
  int max_process_count = 1;
  std::vector<RankPeak> ranks;  // Empty unless a launcher such as mpirun started it.
};

}  // namespace jobfit
