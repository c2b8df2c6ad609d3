#include "analysis/guard/cpu_and_login_policy.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "commands/all_commands.hpp"
#include "commands/store_options.hpp"
#include "render/cluster_output.hpp"
#include "services/live/node_view.hpp"

namespace jobfit {
namespace {

constexpr size_t kMetricsWidth = 42;
constexpr Seconds kClusterTimeout{120};

struct TopOptions {
  bool json = false;
  bool once = false;
  std::string proc = "/proc";
  bool is_cluster = false;
  ClusterFilter filter;
  std::string issue;
  StoreOption store;

  bool prints_once() const { return json || once || !is_interactive_terminal(); }
};

ScreenLines render_host_lines(const NodeView& node) {
  const HostMemory& memory = node.memory;
  const LoadLevel load_level = classify_load(node.load, node.cores);
  const double used_fraction = 1 - memory.available / std::max(memory.total, kByte);
  const std::string swap =
      memory.swap_total > Bytes() ? fmt(", {} swapped", memory.swap_total - memory.swap_free) : "";
  return {
      {{node.host, TextStyle::bold}, {fmt("   {}", format_count(std::ssize(node.jobs), "job"))}},
      {{"Memory  ", TextStyle::dim},
       {format_bar(used_fraction, 20), is_memory_nearly_full(memory.total, memory.available)
                                           ? TextStyle::error
                                           : TextStyle::success},
       {"▏", TextStyle::dim},
       {fmt(" {} of {}{}", memory.total - memory.available, memory.total, swap)}},
      {{"Load    ", TextStyle::dim},
       {format_bar(node.load / node.cores, 20),
        std::array{TextStyle::success, TextStyle::warning,
                   TextStyle::error}[std::to_underlying(load_level)]},
       {"▏", TextStyle::dim},
       {fmt(" {:.1f} on {}", node.load, format_count(node.cores, "core"))},
       {load_level == LoadLevel::free ? "" : fmt(", {}", get_enum_name(load_level)),
        TextStyle::bold}}};
}

ScreenLine render_row(std::string labels, const JobHostUsage& usage) {
  return {
      {std::move(labels)},
      {align_right(to_string(usage.required), 10)},
      {align_right(usage.reserved ? to_string(*usage.reserved) : "-", 10)},
      {align_right(usage.get_overrun() > Bytes() ? to_string(usage.get_overrun()) : "", 10),
       TextStyle::error},
      {align_right(
           fmt("{:.1f}{}", usage.cores_used, usage.cores ? fmt(" of {}", *usage.cores) : ""), 12),
       exceeds_cores(usage) ? TextStyle::error : TextStyle::plain}};
}

void add_table(ScreenLines& lines, const std::string& labels, ScreenLines rows,
               size_t max_row_count) {
  if (rows.empty()) return;
  lines.emplace_back();
  lines.push_back({{labels + "    MEMORY  RESERVED      OVER       CORES", TextStyle::bold}});
  if (const size_t row_count = rows.size(); row_count > max_row_count) {
    rows.resize(max_row_count - 1);
    rows.push_back({{fmt("and {} more", row_count - rows.size()), TextStyle::dim}});
  }
  lines.append_range(rows);
}

std::string describe_unreported_jobs(const NodeView& node) {
  return fmt("the scheduler has not reported the reservation of {}",
             format_count(node.unreported_job_count, "job"));
}

// Only the jobs that have a GPU.
ScreenLines render_gpu_table(const NodeView& node, size_t column_width, size_t max_row_count) {
  ScreenLines lines;
  for (const NodeView::JobRow& job : node.jobs) {
    const auto& [count, memory, busy_count] = job.usage.gpu;
    if (!count || lines.size() == max_row_count) continue;
    lines.push_back(
        {{align_left(job.usage.id, column_width) + align_left(job.usage.user, column_width)},
         {align_right(memory ? to_string(*memory) : "unknown", 12)},
         {align_right(fmt("{} of {}", busy_count ? fmt("{:.1f}", *busy_count) : "?", *count), 12),
          busy_count.value_or(*count) < *count * 0.15 ? TextStyle::warning : TextStyle::plain}});
  }
  if (lines.empty()) return lines;
  const std::string header = align_left("JOB", column_width) + align_left("USER", column_width) +
                             "  GPU MEMORY   BUSY GPUS";
  lines.insert(lines.begin(), {ScreenLine(), ScreenLine{{header, TextStyle::bold}}});
  return lines;
}

ScreenLines render_top_screen(const NodeView& node, size_t width, size_t height) {
  const size_t labels_width = std::clamp<size_t>(width, 60, 120) - kMetricsWidth;
  const size_t column_width = labels_width / 3;
  const auto format_labels = [&](std::string_view a, std::string_view b, std::string_view c) {
    return fmt("{} {} {}", align_left(a, column_width - 1), align_left(b, column_width - 1),
               align_left(c, labels_width - 2 * column_width));
  };
  ScreenLines jobs;
  for (const auto& [usage, name] : node.jobs)
    jobs.push_back(render_row(format_labels(usage.id, usage.user, name), usage));
  ScreenLines users;
  for (const auto& [total, job_count] : node.users)
    users.push_back(render_row(format_labels(total.user, std::to_string(job_count), ""), total));

  ScreenLines lines = render_host_lines(node);
  if (node.unreported_job_count > 0)
    lines.push_back(
        {{"Note    ", TextStyle::dim}, {describe_unreported_jobs(node), TextStyle::warning}});
  const ScreenLines gpu_table = render_gpu_table(node, column_width, height / 4);
  height -= gpu_table.size();
  const size_t available_rows =
      std::max<size_t>(height, lines.size() + 8) - lines.size() - (jobs.empty() ? 2 : 4);
  const size_t job_row_count =
      std::min(jobs.size(),
               available_rows - std::min(users.size(), std::max<size_t>(available_rows / 3, 2)));
  add_table(lines, format_labels("JOB", "USER", "NAME"), std::move(jobs), job_row_count);
  add_table(lines, format_labels("USER", "JOBS", ""), std::move(users),
            available_rows - job_row_count);
  lines.append_range(gpu_table);
  return lines;
}

Json serialize_usage(Json row, const JobHostUsage& usage) {
  row.update({{"user", usage.user},
              {"needed_bytes", usage.required},
              {"reserved_bytes", usage.reserved},
              {"kept_limit_bytes", usage.kept_limit},
              {"cores_used", std::round(usage.cores_used * 100) / 100},
              {"cores", usage.cores}});
  return row;
}

Json serialize_node(const NodeView& node) {
  Json jobs = Json::array();
  for (const auto& [usage, name] : node.jobs)
    jobs.push_back(serialize_usage({{"job_id", usage.id},
                                    {"name", name},
                                    {"gpus", usage.gpu.count},
                                    {"gpu_bytes", usage.gpu.memory},
                                    {"busy_gpus", usage.gpu.busy_count}},
                                   usage));
  Json users = Json::array();
  for (const auto& [total, job_count] : node.users)
    users.push_back(serialize_usage({{"jobs", job_count}}, total));
  return {{"host", node.host},
          {"memory_bytes", node.memory.total},
          {"available_bytes", node.memory.available},
          {"load", node.load},
          {"cores", node.cores},
          {"busyness", classify_load(node.load, node.cores)},
          {"jobs", jobs},
          {"users", users}};
}

int run_top(const TopOptions& options, const Config& config) {
  const bool prints_once = options.prints_once();
  NodeViewer viewer(options.proc, config, Seconds(prints_once ? 15 : 5));
  if (options.json) {
    const NodeView node = viewer.poll_view();
    if (node.unreported_job_count > 0) print_message(describe_unreported_jobs(node));
    get_stdout().print(serialize_json(serialize_node(node)));
  } else if (prints_once) {
    print_lines(render_top_screen(viewer.poll_view(), kTerminalWidth, SIZE_MAX));
  } else {
    run_live_screen(
        [&]() -> ScreenRenderer {
          return [node = viewer.poll_view()](size_t width, size_t height) {
            return render_top_screen(node, width, height);
          };
        },
        Seconds(1));
  }
  return kExitSuccess;
}

Result<int> run_cluster_top(const TopOptions& options, const Path& store, const Config& config) {
  ClusterMonitor monitor(store, config);
  ClusterFilter filter = options.filter;
  filter.issue = parse_enum_name<JobIssue>(options.issue);
  if (!options.prints_once()) {
    run_live_screen(
        [&]() -> ScreenRenderer {
          return std::bind_front(render_cluster_screen, monitor.make_report(filter, Seconds(1)));
        },
        Seconds(1));
    return kExitSuccess;
  }
  const ClusterReport report = monitor.make_report(filter, kClusterTimeout);
  if (options.json) {
    for (const std::string& warning : report.warnings) print_message(warning);
    get_stdout().print(serialize_cluster_report(report, SIZE_MAX, 2));
  } else {
    print_lines(render_cluster_screen(report, kTerminalWidth, SIZE_MAX));
  }
  return kExitSuccess;
}

Result<int> dispatch_top(const TopOptions& options) {
  if (options.is_cluster)
    return options.store.open_existing(std::bind_front(run_cluster_top, std::cref(options)));
  const ClusterFilter& filter = options.filter;
  if (options.store.directory || has_filter(filter.scope) || !(filter.host + options.issue).empty())
    return report_usage_error({"--store and the filters require --cluster"});
  return Config::load().transform([&](const Config& config) { return run_top(options, config); });
}

}  // namespace

Command make_top_command() {
  const auto options = std::make_shared<TopOptions>();
  return {
      .name = "top",
      .summary = "Show the jobs on this node or the whole cluster, by memory overuse",
      .examples = "  jobfit top\n  jobfit top --cluster --issue hung",
      .options = {{"--once", "", "Print the tables, and exit", &options->once},
                  {"--json", "", "Print JSON, and exit", &options->json},
                  {"--proc", "DIR", "Read this in place of /proc", &options->proc},
                  {"--cluster", "", "Show all nodes, from their agents and the scheduler",
                   &options->is_cluster},
                  {"--user", "USER", "Only this user's jobs", &options->filter.scope.user},
                  {"--account", "NAME", "Only this account's jobs", &options->filter.scope.account},
                  {"--queue", "NAME", "Only this queue's jobs", &options->filter.scope.queue},
                  {"--host", "NAME", "Only this node and its jobs", &options->filter.host},
                  {"--issue", "ISSUE", "List only the jobs with this issue", &options->issue,
                   list_enum_names<JobIssue>()},
                  options->store.make_option()},
      .action = [options] { return dispatch_top(*options); }};
}

}  // namespace jobfit
