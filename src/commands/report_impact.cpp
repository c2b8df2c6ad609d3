#include "commands/report_impact.hpp"

#include "commands/command.hpp"
#include "services/report/impact.hpp"

namespace jobfit {

Result<int> run_impact_report(const ImpactOptions& options, const Scope& scope,
                              std::optional<int> max_row_count, Format format, const Path& store,
                              const Config& config) {
  constexpr size_t kTerminalRowCount = 20;
  const auto impact = make_impact_report(store, config, scope);
  if (!impact) return propagate_error(impact);
  const size_t default_row_count = format == Format::terminal ? kTerminalRowCount : SIZE_MAX;
  const size_t row_count = max_row_count ? *max_row_count : default_row_count;
  const auto table = parse_enum_name<ImpactTable>(options.table);
  if (format == Format::terminal) {
    print_impact_screen(*impact, row_count);
  } else if (format == Format::json && !table) {
    get_stdout().print(serialize_impact(*impact, row_count, 2));
  } else {
    print_impact_table(*impact, table.value_or(ImpactTable::advice), row_count, format);
  }
  return kExitSuccess;
}

}  // namespace jobfit
