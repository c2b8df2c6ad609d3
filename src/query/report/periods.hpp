#pragma once

#include <array>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/result.hpp"
#include "base/time.hpp"

namespace jobfit {

class TimeZone;

enum class Step { day, week, month };
constexpr auto get_enum_names(Step) { return std::array{"day", "week", "month"}; }

struct Period {
  Timestamp since;  // Inclusive.
  Timestamp until;  // Exclusive.

  bool operator==(const Period&) const = default;
};

// The boundaries of calendar periods, from the period before the one that contains `since` to the
// one that contains the last instant before `until`. Weeks start on Monday.
Result<std::vector<Timestamp>> compute_period_edges(Timestamp since, Timestamp until, Step step,
                                                    const TimeZone& zone);

// The shortest period that contains both arguments.
Period merge_periods(std::optional<Period> first, Period second);

// The calendar day that contains `time`.
Period find_day(Timestamp time, const TimeZone& zone);

// The period with which `period` is compared: as many calendar months or days if it consists of
// whole ones, and otherwise an equally long one. If `period` contains `current_time`, the result
// is only as long as the part that has passed.
Period compute_previous_period(Period period, Timestamp current_time, const TimeZone& zone);

// Whether records that begin at `first_time` cover nearly all of `period`.
bool is_period_recorded(Period period, Timestamp first_time);

// The part of a run that is in one period.
struct RunPart {
  std::optional<Timestamp> period_start;  // Absent if there are no edges.
  double share = 0;                       // Of the run time.
  bool has_end = false;
};

// Visits the parts of the run [end - elapsed, end] that are in `bounds`, split at `edges`.
void split_run(Timestamp end, Seconds elapsed, Period bounds, std::span<const Timestamp> edges,
               std::function_ref<void(const RunPart&)> visit);

// The start of a run, rounded down. A corrupt `elapsed` cannot move it before 1970.
Timestamp compute_run_start(Timestamp end, Seconds elapsed);

// SQL for the edge at or before `column`, which holds seconds since 1970. Engines differ in time
// zone handling, so it uses only arithmetic, with one case for each run of equally long periods.
std::string make_period_start_sql(std::string_view column, std::span<const Timestamp> edges);

}  // namespace jobfit
