#include "schedulers/client.hpp"

#include <ranges>

#include "base/text.hpp"
#include "formats/system/parsers.hpp"
#include "formats/traces/parsers.hpp"
#include "model/job_id.hpp"
#include "schedulers/backend.hpp"
#include "schedulers/query_context.hpp"

namespace jobfit {
namespace {

constexpr auto kClients = std::to_array<std::pair<Scheduler, const SchedulerClient*>>({
    {Scheduler::lsf, &lsf::kClient},
    {Scheduler::slurm, &slurm::kClient},
    {Scheduler::torque, &pbs::kClient},
    {Scheduler::gridengine, &gridengine::kClient},
});

const SchedulerClient& get_client(Scheduler scheduler) {
  const auto get_key = [](const auto& entry) { return entry.first; };
  return *std::ranges::find(kClients, get_scheduler_family(scheduler), get_key)->second;
}

std::vector<const Parser*> list_parsers() {
  std::vector<const Parser*> parsers;
  for (const auto& [scheduler, client] : kClients) parsers.append_range(client->parsers);
  parsers.append_range(std::array{&system_formats::kNodeTable, &system_formats::kKernelLog,
                                  &system_formats::kGnuTime, &system_formats::kSnakemake,
                                  &system_formats::kSnakemakeJson, &traces::kCsv, &traces::kSwf,
                                  &traces::kNextflow});
  return parsers;
}

// site.time_zone applies to imported logs. Commands print times in the local time zone.
ParseSettings make_command_settings(ParseSettings settings) {
  settings.zone = TimeZone();
  return settings;
}

}  // namespace

const ParserSet& get_all_parsers() {
  static const ParserSet kAllParsers(list_parsers());
  return kAllParsers;
}

Result<ParseSettings> make_parse_settings(const Config& config) {
  const auto zone_name = config.get<std::string>("site.time_zone");
  const auto zone = zone_name ? TimeZone::from_name(*zone_name) : TimeZone();
  if (!zone) return make_error("site.time_zone: {}", zone.error().message);
  const auto get_cgroup_job_id = [](std::string_view path) {
    return find_job_cgroup(path).value_or(JobCgroup()).job_id;
  };
  return ParseSettings{.parsers = &get_all_parsers(),
                       .get_cgroup_job_id = get_cgroup_job_id,
                       .zone = *zone,
                       .config = config};
}

Result<> query_jobs(Scheduler scheduler, const JobQuery& query, const ParseSettings& settings,
                    const RecordSink& sink) {
  for (const std::string& id : query.ids) {
    if (!is_job_id(id)) return make_error("'{}' is not a job id", id);
  }
  const ParseSettings command_settings = make_command_settings(settings);
  QueryContext context(scheduler, query, command_settings, sink);
  get_client(scheduler).query_jobs(context);
  return context.get_result();
}

void query_output_paths(Scheduler scheduler, std::span<JobRecord* const> records) {
  if (const auto query = get_client(scheduler).query_output_paths) query(records);
}

Result<std::vector<Node>> query_nodes(Scheduler scheduler, const ParseSettings& settings) {
  std::vector<Node> nodes;
  const RecordSink sink{.on_node = [&](Node&& node) { nodes.push_back(std::move(node)); }};
  const JobQuery empty_query;
  QueryContext context(scheduler, empty_query, settings, sink);
  if (!context.run_command(split_words(get_client(scheduler).node_command) |
                           std::ranges::to<StringList>()))
    return propagate_error(context.get_result());
  return nodes;
}

}  // namespace jobfit
