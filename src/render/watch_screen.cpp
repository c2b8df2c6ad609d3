#include "render/watch_screen.hpp"

#include <cmath>

#include "analysis/explain/gpu_findings.hpp"
#include "base/text.hpp"
#include "render/stage_text.hpp"
#include "services/gpu/gpu_monitor.hpp"

namespace jobfit {
namespace {

constexpr size_t kLabelWidth = 10;
constexpr size_t kAxisWidth = 11;
constexpr size_t kThresholdLabelWidth = 9;

TextStyle get_usage_style(Bytes size, const JobSnapshot& snapshot) {
  if (snapshot.limit && size > *snapshot.limit * 0.9) return TextStyle::error;
  return snapshot.request && size > *snapshot.request * 0.9 ? TextStyle::warning
                                                            : TextStyle::success;
}

std::string format_forecast(const JobSnapshot& snapshot) {
  return fmt("reaches its {} in about {}", snapshot.limit ? "limit" : "request",
             format_approx_duration(*snapshot.time_to_limit));
}

std::string format_core_usage(const JobSnapshot& snapshot) {
  return fmt("{:.1f}{}", *snapshot.cores_used,
             snapshot.cores ? fmt(" of {}", *snapshot.cores) : "");
}

ScreenLine make_labelled_line(std::string_view label, std::string value,
                              TextStyle style = TextStyle::plain) {
  return {{align_left(label, kLabelWidth), TextStyle::dim}, {std::move(value), style}};
}

ScreenLine render_status_line(const JobSnapshot& snapshot) {
  if (snapshot.ended) return {{"It has ended.", TextStyle::bold}};
  if (snapshot.time_to_limit) return {{fmt("It {}.", format_forecast(snapshot)), TextStyle::error}};
  if (snapshot.usage && snapshot.request && snapshot.usage->required() > *snapshot.request) {
    return {{fmt("It is {} over its request.", snapshot.usage->required() - *snapshot.request),
             TextStyle::warning}};
  }
  return {{snapshot.source, TextStyle::dim}};
}

ScreenLine render_gpu_status(const GpuStatus& status) {
  std::vector<std::string> parts{status.used ? fmt("{} now", *status.used) : "memory unknown"};
  if (status.peak)
    parts.push_back(
        fmt("{} peak{}", *status.peak, status.memory ? fmt(" of {}", *status.memory) : ""));
  if (status.utilization) parts.push_back(format_gpu_utilization(*status.utilization) + " busy");
  if (status.is_shared) parts.emplace_back("shared");
  return make_labelled_line(fmt("GPU {}", status.index), join(parts, "   "));
}

ScreenLines render_gpus(const JobSnapshot& snapshot) {
  ScreenLines lines;
  if (const auto& statuses = snapshot.gpu_statuses) {
    for (const GpuStatus& status : *statuses) lines.push_back(render_gpu_status(status));
    if (snapshot.gpus > std::ssize(*statuses) && !snapshot.ended) {
      lines.push_back(make_labelled_line(
          "GPUs",
          fmt("{} of {} not in use", *snapshot.gpus - std::ssize(*statuses), *snapshot.gpus),
          TextStyle::warning));
    }
  } else if (snapshot.gpus) {
    const auto& [peak, utilization, unused_count] = snapshot.gpu_usage;
    lines.push_back(make_labelled_line(
        "GPUs",
        fmt("{} allocated   {}{}", *snapshot.gpus, peak ? fmt("{} peak", *peak) : "use unknown",
            utilization ? fmt("   {} busy", format_gpu_utilization(*utilization)) : "")));
  }
  return lines;
}

ScreenLines render_metrics(const JobSnapshot& snapshot) {
  ScreenLine memory = make_labelled_line(
      "Memory", snapshot.usage ? fmt("{} now   ", snapshot.usage->required()) : "",
      snapshot.usage ? get_usage_style(snapshot.usage->required(), snapshot) : TextStyle::plain);
  for (const auto& [name, size] : {std::pair("peak", snapshot.peak),
                                   {"request", snapshot.request},
                                   {"limit", snapshot.limit}}) {
    if (size) memory.push_back({fmt("{} {}   ", *size, name)});
  }
  ScreenLines lines{std::move(memory)};
  if (const auto& usage = snapshot.usage) {
    lines.push_back(make_labelled_line(
        "", fmt("{} of that is swapped out; file cache adds {}", usage->swap, usage->cache),
        TextStyle::dim));
  }
  if (snapshot.cores_used) {
    const bool exceeds_cores = snapshot.cores && *snapshot.cores_used > *snapshot.cores + 0.5;
    lines.push_back(make_labelled_line("Cores", format_core_usage(snapshot) + " in use",
                                       exceeds_cores ? TextStyle::warning : TextStyle::plain));
  }
  lines.append_range(render_gpus(snapshot));
  lines.push_back(make_labelled_line(
      "Time",
      fmt("{} so far{}", format_duration(snapshot.elapsed),
          snapshot.time_remaining ? fmt(", {} left", format_duration(*snapshot.time_remaining))
                                  : "")));
  if (const auto& disk = snapshot.scratch) {
    lines.push_back(make_labelled_line(
        "Scratch", fmt("{} free of {} in {}", disk->free, disk->size, disk->directory),
        disk->free < disk->size / 20 ? TextStyle::error : TextStyle::plain));
  }
  return lines;
}

// Starts at the first point of `timeline`, since `watch` may have started after the job.
std::vector<Bytes> compute_column_heights(const Timeline& timeline, size_t column_count) {
  std::vector<TimelinePoint> points(std::from_range, timeline.points());
  const Seconds start_time = points.front().time;
  for (TimelinePoint& point : points) point.time -= start_time;
  return Timeline::from_points(std::move(points)).compute_column_peaks(column_count);
}

ScreenLines render_chart(const JobSnapshot& snapshot, size_t width, size_t height) {
  constexpr std::array kEighths{" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const auto points = snapshot.timeline.points();
  if (points.empty() || height < 3 || width < kAxisWidth + 20) return {};
  const std::vector<Bytes> heights =
      compute_column_heights(snapshot.timeline, width - kAxisWidth - kThresholdLabelWidth);
  const Bytes axis_max =
      std::max({snapshot.peak.value_or(Bytes()), snapshot.request.value_or(Bytes()),
                snapshot.limit.value_or(Bytes()), kMiB});
  const auto row_count = static_cast<double>(height - 1);
  ScreenLines lines;
  for (size_t remaining_rows = height - 1; remaining_rows > 0; --remaining_rows) {
    const auto row = static_cast<double>(remaining_rows - 1);
    const auto is_in_row = [&](std::optional<Bytes> level) {
      return level && std::ceil(*level / axis_max * row_count) - 1 == row;
    };
    const auto threshold = is_in_row(snapshot.limit)
                               ? snapshot.limit
                               : (is_in_row(snapshot.request) ? snapshot.request : std::nullopt);
    const std::string axis_label =
        threshold ? to_string(*threshold) : (lines.empty() ? to_string(axis_max) : "");
    ScreenLine& line = lines.emplace_back();
    line.push_back({align_right(axis_label, kAxisWidth - 2) + " │", TextStyle::dim});
    for (const Bytes size : heights) {
      const double filled = std::clamp(size / axis_max * row_count - row, 0.0, 1.0);
      const auto eighths = std::max(std::lround(filled * 8), row == 0 ? 1L : 0L);
      line.push_back(eighths == 0 && threshold
                         ? TextSpan{"╌", TextStyle::dim}
                         : TextSpan{kEighths[eighths], get_usage_style(size, snapshot)});
    }
    if (threshold)
      line.push_back({is_in_row(snapshot.limit) ? " limit" : " request", TextStyle::dim});
  }
  const std::string start_label =
      std::string(kAxisWidth, ' ') + format_duration(points.front().time);
  const size_t end_label_width =
      kAxisWidth + heights.size() - std::min(start_label.size(), kAxisWidth + heights.size() - 1);
  lines.push_back({{start_label + align_right(format_duration(points.back().time), end_label_width),
                    TextStyle::dim}});
  return lines;
}

ScreenLines render_usage_table(const JobSnapshot& snapshot, size_t max_row_count) {
  ScreenLines lines;
  for (const auto& [host, peak] : snapshot.hosts)
    lines.push_back({{align_left(host, 26) + align_right(to_string(peak), 10)}});
  for (const auto& [pid, name, memory, cpu_time] : snapshot.processes) {
    lines.push_back(
        {{fmt("{:>8}  {}{}{}", pid, align_left(name, 16), align_right(to_string(memory), 10),
              align_right(format_duration(cpu_time), 13))}});
  }
  if (lines.empty()) return lines;
  const std::string count_suffix =
      lines.size() > max_row_count ? fmt("   ({} of {})", max_row_count, lines.size()) : "";
  const std::string_view header = snapshot.hosts.empty()
                                      ? "     PID  PROCESS             MEMORY     CPU TIME"
                                      : "HOST                            PEAK";
  lines.resize(std::min(lines.size(), max_row_count));
  lines.insert(lines.begin(),
               {{std::string(header), TextStyle::bold}, {count_suffix, TextStyle::dim}});
  return lines;
}

// The marks for the chart above, and the table. Empty for a single command.
ScreenLines render_stages(const JobSnapshot& snapshot, size_t width, size_t max_row_count) {
  const std::vector<Stage> stages = select_listed_stages(snapshot.stages, max_row_count);
  const auto points = snapshot.timeline.points();
  if (stages.size() < 2 || points.empty() || width < kAxisWidth + 20) return {};
  ScreenLines lines{{{align_left("Stages", kAxisWidth), TextStyle::dim},
                     {format_stage_marks(stages, points.front().time, points.back().time,
                                         width - kAxisWidth - kThresholdLabelWidth)}}};
  for (std::string& row : format_stage_rows(stages))
    lines.push_back({{std::move(row), lines.size() == 1 ? TextStyle::bold : TextStyle::plain}});
  return lines;
}

}  // namespace

ScreenLines render_watch_screen(const JobSnapshot& snapshot, size_t width, size_t height) {
  ScreenLines lines{{{align_left(snapshot.title, std::max<size_t>(width, 20) - 8), TextStyle::bold},
                     {" q quits", TextStyle::dim}},
                    render_status_line(snapshot)};
  lines.append_range(render_metrics(snapshot));
  lines.emplace_back();
  const size_t body_height = height - std::min(lines.size(), height);
  const ScreenLines stages = render_stages(snapshot, width, body_height / 4);
  const size_t remaining_height = body_height - stages.size();
  const ScreenLines table =
      remaining_height < 8 ? ScreenLines() : render_usage_table(snapshot, remaining_height / 3);
  lines.append_range(
      render_chart(snapshot, width, remaining_height - table.size() - (table.empty() ? 0 : 1)));
  lines.append_range(stages);
  lines.emplace_back();
  lines.append_range(table);
  return lines;
}

std::string format_watch_line(const JobSnapshot& snapshot) {
  std::vector<std::string> parts;
  const std::string request_suffix = snapshot.request ? fmt(" of {}", *snapshot.request) : "";
  const bool is_live = snapshot.usage && !snapshot.ended;
  if (is_live) parts.push_back(fmt("{}{}", snapshot.usage->required(), request_suffix));
  if (snapshot.peak)
    parts.push_back(fmt("peak {}{}", *snapshot.peak, is_live ? "" : request_suffix));
  if (is_live && snapshot.cores_used) parts.push_back(format_core_usage(snapshot) + " cores");
  if (const HostGpuUsage gpu = sum_gpu_status(snapshot.gpu_statuses, snapshot.gpus); is_live) {
    if (gpu.busy_count)
      parts.push_back(fmt("{:.1f} of {}", *gpu.busy_count, format_count(*gpu.count, "GPU")));
    if (gpu.memory > Bytes()) parts.push_back(fmt("{} of GPU memory", *gpu.memory));
  }
  if (snapshot.time_remaining && !snapshot.ended)
    parts.push_back(format_approx_duration(*snapshot.time_remaining) + " left");
  if (snapshot.time_to_limit) parts.push_back(format_forecast(snapshot));
  if (snapshot.ended) parts.emplace_back("ended");
  return parts.empty() ? "no figures yet" : join(parts, ", ");
}

}  // namespace jobfit
