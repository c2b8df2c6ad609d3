#include "schedulers/activity.hpp"

#include "base/subprocess.hpp"
#include "base/text.hpp"
#include "schedulers/query_context.hpp"

namespace jobfit {
namespace {

const ActivityReader& get_activity_reader(Scheduler scheduler) {
  // In the order of Scheduler.
  static constexpr std::array kReaders{&lsf::kActivityReader, &pbs::kActivityReader,
                                       &pbs::kActivityReader, &slurm::kActivityReader,
                                       &gridengine::kActivityReader};
  static_assert(kReaders.size() == get_enum_names(Scheduler()).size());
  return *kReaders[std::to_underlying(scheduler)];
}

}  // namespace

Result<SchedulerActivity> query_activity(Scheduler scheduler, const Config& config) {
  auto settings = make_parse_settings(config);
  if (!settings) return propagate_error(settings);
  settings->zone = TimeZone();  // Commands print times in the local time zone.

  SchedulerActivity activity{.time = now()};
  const RecordSink sink{.on_job = [&](JobRecord&& record) {
    if (record.job.state == State::running) activity.jobs.push_back(std::move(record));
  }};
  const JobQuery query;
  QueryContext context(scheduler, query, *settings, sink);
  const ActivityReader& reader = get_activity_reader(scheduler);
  reader.query_jobs(context);
  if (const auto listed = context.get_result(); !listed) return propagate_error(listed);

  auto nodes = reader.query_loads(*settings);
  if (nodes) activity.nodes = std::move(*nodes);
  if (!nodes) activity.node_error = nodes.error().message;
  return activity;
}

Result<std::string> capture_listing(std::vector<std::string> command) {
  return capture_output({.arguments = std::move(command), .environment = {"LC_ALL=C"}});
}

std::optional<Bytes> parse_listed_size(std::string_view text, Bytes default_unit) {
  const auto size = parse_bytes(text, default_unit);
  return size ? std::optional(*size) : std::nullopt;
}

void for_each_table_row(std::string_view table, std::function_ref<void(CellLookup)> on_row) {
  const auto titles = split_words(consume_until(table, '\n'));
  while (!table.empty()) {
    const auto cells = split_words(consume_until(table, '\n'));
    if (cells.size() < 2) continue;
    on_row([&](std::string_view title) {
      const auto column = std::ranges::find(titles, title);
      const auto index = column - titles.begin();
      return column != titles.end() && index < std::ssize(cells) ? cells[index] : "";
    });
  }
}

}  // namespace jobfit
