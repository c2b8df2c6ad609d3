#include "render/resource_backtest_output.hpp"

#include "base/text.hpp"
#include "render/output_file.hpp"

namespace jobfit {
namespace {

using predict::ResourceBacktestMetrics;

double divide(auto numerator, auto denominator) {
  return denominator > 0 ? static_cast<double>(numerator) / static_cast<double>(denominator) : 0;
}

void print_row(const ResourceBacktestMetrics& metrics, Format format) {
  std::vector<Column> columns;
  std::vector<Cell> cells;
  bool is_known = true;
  const auto add_column = [&](const char* key, Cell value) {
    columns.push_back({key});
    cells.push_back(is_known ? std::move(value) : Cell());
  };
  const std::int64_t job_count = metrics.timed_job_count;
  add_column("time_limit_jobs", job_count);
  add_column("cpu_time_jobs", metrics.core_sample_count);
  is_known = job_count > 0;
  add_column("requested_time_accuracy", divide(metrics.limit_accuracy_sum, job_count));
  add_column("time_accuracy", divide(metrics.estimate_accuracy_sum, job_count));
  add_column("underestimate_rate", divide(metrics.underestimate_count, job_count));
  add_column("lowered_time_limits", metrics.lowered_limit_count);
  add_column("added_timeouts", metrics.added_timeout_count);
  add_column("timeouts", metrics.timeout_count);
  add_column("raised_time_limits", metrics.raised_limit_count);
  is_known = metrics.core_sample_count > 0;
  add_column("core_hours", metrics.core_hours);
  add_column("saved_core_hours", metrics.saved_core_hours);
  add_column("lowered_core_counts", metrics.lowered_cores_count);
  add_column("slowed_jobs", metrics.slowed_count);
  Table table(std::move(columns), format);
  table.add_row(std::move(cells));
  table.finish();
}

std::string describe_time(const ResourceBacktestMetrics& metrics) {
  const std::int64_t job_count = metrics.timed_job_count;
  std::string text =
      fmt("Time: estimates for {} have an accuracy of {:.2f}, against {:.2f} for their limits, and "
          "{:.1f}% are too short, which kills no job.",
          format_count(job_count, "job"), divide(metrics.estimate_accuracy_sum, job_count),
          divide(metrics.limit_accuracy_sum, job_count),
          divide(metrics.underestimate_count, job_count) * 100);
  if (metrics.lowered_limit_count > 0) {
    text += fmt(" The suggested limit is lower for {}, of which {} would have timed out.",
                format_count(metrics.lowered_limit_count, "job"), metrics.added_timeout_count);
  }
  if (metrics.timeout_count > 0) {
    text += fmt(" Of {}, {} would have had a longer limit.",
                format_count(metrics.timeout_count, "timeout"), metrics.raised_limit_count);
  }
  return text;
}

std::string describe_cores(const ResourceBacktestMetrics& metrics) {
  return fmt(
      "Cores: fewer cores for {} would have saved {} of {} core-hours ({:.0f}%), and slowed at "
      "least {} of them.",
      format_count(metrics.lowered_cores_count, "job"), format_thousands(metrics.saved_core_hours),
      format_thousands(metrics.core_hours),
      divide(metrics.saved_core_hours, metrics.core_hours) * 100, metrics.slowed_count);
}

std::string format_seconds(std::optional<Seconds> time) {
  return time ? fmt("{:.0f}", time->count()) : "";
}

}  // namespace

void print_resource_backtest(const ResourceBacktestMetrics& metrics, Format format) {
  if (format != Format::terminal) {
    print_row(metrics, format);
    return;
  }
  if (metrics.lowered_cores_count > 0)
    get_stdout().print('\n' + wrap_text(describe_cores(metrics)));
  if (metrics.timed_job_count > 0) get_stdout().print('\n' + wrap_text(describe_time(metrics)));
}

Result<> write_time_plan(const std::string& path, const predict::ResourceBacktestResult& result) {
  std::string text = "job_id,estimate_seconds,limit_seconds\n";
  for (const auto& [id, time] : result.estimates) {
    text += fmt("{},{},{}\n", escape_csv_field(id), format_seconds(time.estimate),
                format_seconds(time.suggested_limit));
  }
  return write_output(path, text);
}

}  // namespace jobfit
