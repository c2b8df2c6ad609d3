#include "render/measurement_text.hpp"

#include "base/text.hpp"
#include "render/explanation_text.hpp"
#include "render/resource_text.hpp"
#include "render/stage_text.hpp"

namespace jobfit {

std::string format_metric_line(std::string_view label, std::string_view value,
                               std::string_view note) {
  constexpr size_t kLabelWidth = 16;
  constexpr size_t kValueWidth = 10;
  // The widths of std::format segment graphemes, which would take a tenth of the time of `why LOG`.
  const size_t padding = kLabelWidth - std::min(get_display_width(label), kLabelWidth) +
                         kValueWidth - std::min(get_display_width(value), kValueWidth);
  std::string line = "  ";
  line.append(label).append(padding, ' ').append(value);
  return note.empty() ? std::move(line) + '\n' : wrap_text(note, line + "   ");
}

std::string format_peak_note(const Measurement& measurement) {
  const Peak& peak = measurement.peak;
  std::vector<std::string> parts;
  if (peak.usage.shared > peak.value / 20) parts.push_back(fmt("{} shared", peak.usage.shared));
  if (peak.usage.swap > peak.value / 20) parts.push_back(fmt("{} in swap", peak.usage.swap));
  if (measurement.coverage == Coverage::partial)
    parts.emplace_back("or more: part of the job was not measured");
  if (measurement.coverage == Coverage::unfinished)
    parts.emplace_back("or more: the job's end was not measured");
  if (peak.basis == PeakBasis::high_water) parts.emplace_back("reached between samples");
  const Bytes tolerance = std::max(peak.value / 50, kMiB * 2);
  if (peak.value - peak.lower_bound > tolerance || peak.upper_bound - peak.value > tolerance) {
    parts.push_back(fmt("between {} and {}", peak.lower_bound, peak.upper_bound));
  } else if (measurement.coverage == Coverage::complete) {
    parts.emplace_back(peak.value > kMiB * 100 ? "accurate to within 2%"
                                               : "accurate to within 2 MiB");
  }
  return join(parts, "; ");
}

std::string format_timeline_line(const Stream& stream, const Measurement& measurement,
                                 bool is_killed) {
  constexpr size_t kColumnCount = 46;
  std::vector<double> heights;
  for (const Bytes height : measurement.timeline.compute_column_peaks(kColumnCount))
    heights.push_back(height / kMiB);
  return fmt("  {:<16}{}{} {}\n", "Over time",
             format_sparkline(heights, measurement.peak.value / kMiB),
             is_killed ? stream.colorize(TextStyle::error, "✗") : "",
             format_approx_duration(measurement.elapsed)) +
         format_stage_section(measurement, kColumnCount);
}

std::string format_top_programs(const Measurement& measurement) {
  std::vector<std::string> parts;
  for (const auto& [name, process_count, required] : measurement.programs) {
    if (parts.size() == 3 || (!parts.empty() && required < measurement.peak.value / 50)) break;
    parts.push_back(process_count > 1 ? fmt("{} ×{} {}", name, process_count, required)
                                      : fmt("{} {}", name, required));
  }
  return parts.empty() ? "" : wrap_text(join(parts, ", "), fmt("  {:<16}", "Held by"));
}

std::string format_findings(const Stream& stream, std::span<const Finding> findings) {
  std::string text;
  for (const Finding& finding : findings) {
    const std::string lines =
        wrap_text(fmt("{}: {} {}", finding.code, finding.message, finding.fix), "  ");
    text += "  " + stream.colorize(TextStyle::warning, finding.code) +
            lines.substr(2 + finding.code.size());
  }
  return text;
}

std::string format_recommendation(const Stream& stream, const std::optional<Recommendation>& memory,
                                  const ResourceChanges& changes) {
  std::string text;
  for (const std::string& paragraph : describe_recommendation(memory, changes))
    text += wrap_text(paragraph);
  return text + format_directive_block(stream, changes.directives, TextStyle::bold);
}

}  // namespace jobfit
