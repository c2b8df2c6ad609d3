#include "render/run_output.hpp"

#include <cstring>

#include "analysis/usage/timeline_analysis.hpp"
#include "base/text.hpp"
#include "render/coverage_text.hpp"
#include "render/gpu_text.hpp"
#include "render/measurement_text.hpp"
#include "render/recommendation_json.hpp"
#include "services/wrapper/run_explanation.hpp"
#include "store/spool/record_json.hpp"

namespace jobfit {
namespace {

std::string format_termination(const Measurement& measurement) {
  if (measurement.exceeded_wrapper_limit)
    return fmt(", and was stopped at --limit {}", *measurement.wrapper_limit);
  if (measurement.get_state() == State::out_of_memory)
    return ", and was killed at its memory limit";
  if (measurement.cgroup && measurement.cgroup->oom_kills > 0) {
    return measurement.cgroup->limit_caused_oom
               ? "; part of it was killed at the memory limit"
               : "; part of it was killed when the host ran out of memory";
  }
  if (measurement.signal)
    return fmt(", and ended by signal {} ({})", *measurement.signal,
               strsignal(*measurement.signal));
  return measurement.exit_code > 0 ? fmt(", and exited with status {}", *measurement.exit_code)
                                   : "";
}

std::string format_headline(const Measurement& measurement) {
  const Bytes peak = measurement.peak.value;
  const auto request = make_job_attempt(measurement).memory.get_entitlement();
  const bool is_complete = measurement.coverage == Coverage::complete &&
                           measurement.get_state().value_or(State::completed) == State::completed;
  return fmt("{} needed {}{}{}{}.", measurement.name, is_complete ? "" : "at least ", peak,
             request ? fmt(" of the {} requested", *request) : "", format_termination(measurement));
}

std::string format_cpu_line(const Measurement& measurement) {
  const double cores = measurement.cpu_time / std::max(measurement.elapsed, Seconds(0.001));
  std::string note = fmt("{:.1f} cores in use", cores);
  if (measurement.job && measurement.job->cores) note += fmt(" of {}", *measurement.job->cores);
  if (measurement.bytes_read > kMiB) note += fmt("; read {}", *measurement.bytes_read);
  if (measurement.bytes_written > kMiB) note += fmt("; wrote {}", *measurement.bytes_written);
  return format_metric_line("CPU time", format_approx_duration(measurement.cpu_time), note);
}

std::string format_max_host_line(const AggregatedMeasurement& ranks) {
  const HostPeak& max_host = *std::ranges::max_element(ranks.hosts, {}, &HostPeak::peak);
  return format_metric_line(
      "Fullest host", to_string(max_host.peak),
      fmt("{}, of {}", max_host.host, format_count(std::ssize(ranks.hosts), "host")));
}

}  // namespace

std::string format_run_summary(const Stream& stream, const RunReport& report,
                               const Explanation& explanation) {
  const Measurement& measurement = report.ranks ? report.ranks->total : report.measurement;
  std::string text =
      stream.colorize(TextStyle::bold, wrap_text(format_headline(measurement), "jobfit: "));
  text += format_metric_line(
      report.ranks ? (report.measurement.is_whole_script ? "Whole job" : "All ranks") : "Peak",
      to_string(measurement.peak.value), format_peak_note(measurement));
  if (report.ranks) text += format_max_host_line(*report.ranks);
  if (measurement.maximums.rss_sum > measurement.peak.value * 1.1 + kMiB * 16) {
    text += format_metric_line("Sum of RSS", to_string(measurement.maximums.rss_sum),
                               "what some schedulers would report");
  }
  text += format_cpu_line(measurement);
  text +=
      format_timeline_line(stream, measurement, measurement.get_state() == State::out_of_memory);
  text += format_top_programs(measurement);
  text += format_gpu_lines(make_run_attempt(report).job, &measurement);
  text += format_findings(stream, explanation.findings);
  text += format_coverage_gaps(measurement);
  if (report.has_later_wrapper && measurement.exit_code == 0) return text;
  if (!explanation.needs_new_request) return text + wrap_text(join(explanation.next_steps, " "));
  // With no request to keep, advice from a part of the job could be far too low.
  const bool has_request = measurement.job && measurement.job->request;
  if (!measurement.coverage_gaps.empty() && !has_request && measurement.exit_code == 0) return text;
  return text + format_recommendation(stream, explanation.recommendation, explanation.changes);
}

std::string serialize_run(const RunReport& report, const Explanation& explanation) {
  const bool is_launcher = report.ranks && !report.measurement.rank;
  const Measurement& measurement = is_launcher ? report.ranks->total : report.measurement;
  Json json = serialize_record(measurement);
  json["cores_in_use"] = measurement.cpu_time / std::max(measurement.elapsed, Seconds(0.001));
  json["busiest_cores"] = compute_peak_busy_cores(measurement.timeline);
  add_gpu_fields(json, make_run_attempt(report).job);
  json["findings"] = explanation.findings;
  json["advice"] = explanation.recommendation.transform(serialize_recommendation);
  json["changes"] = serialize_changes(explanation.changes);
  json["all_ranks"] = nullptr;
  if (report.ranks) {
    Json hosts = Json::array();
    for (const auto& [host, peak] : report.ranks->hosts)
      hosts.push_back({{"host", host}, {"peak_bytes", peak}});
    const Measurement& total = report.ranks->total;
    json["all_ranks"] = {{"peak_bytes", total.peak.value},
                         {"coverage", total.coverage},
                         {"hosts", hosts},
                         {"stages", serialize_stages(total)}};
  }
  return serialize_json(json, -1);
}

}  // namespace jobfit
