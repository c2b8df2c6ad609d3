#include "render/report_gpus.hpp"

#include "base/text.hpp"

namespace jobfit {

std::string describe_gpu_usage(const UsageTotals& usage) {
  if (usage.gpu_hours <= 0) return {};
  const std::string reserved =
      fmt("The jobs reserved {} GPU-hours", format_thousands(usage.gpu_hours));
  const auto efficiency = usage.gpu_efficiency();
  if (!efficiency) return reserved + ", whose use is unknown.";
  const bool is_all_known = usage.timed_gpu_hours >= usage.gpu_hours * 0.999;
  return fmt("{}, and wasted {} ({:.0f}%{}).", reserved, format_thousands(usage.wasted_gpu_hours),
             (1 - *efficiency) * 100,
             is_all_known
                 ? ""
                 : fmt(" of the {} whose use is known", format_thousands(usage.timed_gpu_hours)));
}

}  // namespace jobfit
