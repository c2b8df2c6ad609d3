#pragma once

// The ways in which a job's request for a resource other than memory can differ from its usage.
// They are the codes of findings and lint rules, and drive the stored flags and the reports'
// totals.

#include <cstdint>
#include <string_view>
#include <utility>

#include "base/enum_names.hpp"

namespace jobfit {

// A new value goes last, because its index is a stored bit.
enum class ResourceIssue { idle_cores, cpu_overuse, unused_time, timeout, hung, idle_gpus };
constexpr auto get_enum_names(ResourceIssue) {
  return std::array{"idle_cores", "cpu_overuse", "unused_time", "timeout", "hung", "idle_gpus"};
}
inline constexpr size_t kResourceIssueCount = get_enum_names(ResourceIssue()).size();

// A set of ResourceIssue values.
struct ResourceIssues {
  std::int64_t bits = 0;

  static constexpr std::int64_t get_bit(ResourceIssue issue) {
    return std::int64_t{1} << std::to_underlying(issue);
  }
  constexpr bool contains(ResourceIssue issue) const { return (bits & get_bit(issue)) != 0; }
  constexpr void insert(ResourceIssue issue) { bits |= get_bit(issue); }
};

}  // namespace jobfit
