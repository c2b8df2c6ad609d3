#include <ranges>

#include "base/string_scanning.hpp"
#include "schedulers/activity.hpp"
#include "schedulers/gridengine/parsers/parsers.hpp"
#include "schedulers/query_context.hpp"

namespace jobfit::gridengine {
namespace {

// qacct filters by start time, so the range is extended by this much to include long jobs.
constexpr std::chrono::days kMaxJobDuration{30};

StringList make_qacct_command(const JobQuery& query) {
  std::string start =
      format_local_time(std::max(query.since - kMaxJobDuration, Timestamp() + kMaxJobDuration));
  std::erase_if(start, [](char c) { return !is_digit(c); });
  return StringList{"qacct", "-b", start} +
         (query.all_users ? StringList{} : StringList{"-o", QueryContext::get_current_user()}) +
         StringList{"-j"};
}

void query_jobs(QueryContext& context) {
  const JobQuery& query = context.query();
  std::set<std::string> job_numbers;
  for (const std::string& id : query.ids) job_numbers.emplace(get_leading_digits(id));
  for (const std::string& number : job_numbers) context.run_command({"qacct", "-j", number});
  if (query.ids.empty()) context.run_command(make_qacct_command(query));
  if (query.all_users) return;

  // Some tasks of an array may still run when others have ended.
  const StringList active_ids =
      query.ids.empty() ? context.list_job_ids({"qstat", "-u", QueryContext::get_current_user()})
                        : StringList(job_numbers.begin(), job_numbers.end());
  if (!active_ids.empty()) context.run_command({"qstat", "-j", join(active_ids, ",")});
}

void query_running_jobs(QueryContext& context) {
  constexpr size_t kMaxIdsPerCall = 2000;
  const StringList ids = context.list_job_ids({"qstat", "-s", "r", "-u", "*"});
  for (const auto batch : std::views::chunk(ids, kMaxIdsPerCall))
    context.run_command({"qstat", "-j", join(batch, ",")});
}

// Some versions print NLOAD, the load divided by NCPU, and older ones have no NCOR.
Result<std::vector<NodeLoad>> query_node_loads(const ParseSettings& /*settings*/) {
  const auto output = capture_listing({"qhost"});
  if (!output) return propagate_error(output);
  std::vector<NodeLoad> nodes;
  for_each_table_row(*output, [&](CellLookup get_cell) {
    if (get_cell("HOSTNAME") == "global") return;
    NodeLoad& node = nodes.emplace_back(std::string(get_cell("HOSTNAME")),
                                        parse_listed_size(get_cell("MEMTOT"), kByte));
    if (const auto used = parse_listed_size(get_cell("MEMUSE"), kByte); used && node.memory)
      node.available = clamp_to_zero(*node.memory - *used);
    const auto cpu_count = parse_number<int>(get_cell("NCPU"));
    const auto core_count = parse_number<int>(get_cell("NCOR"));
    node.cores = core_count > 0 ? core_count : cpu_count;
    node.load = parse_number<double>(get_cell("LOAD"));
    if (const auto load = parse_number<double>(get_cell("NLOAD")); load && cpu_count)
      node.load = *load * *cpu_count;
  });
  return nodes;
}

constexpr std::array kParsers{&kQacct, &kAccounting, &kAccountingJson, &kQstat, &kMail};

}  // namespace

constinit const SchedulerClient kClient{kParsers, query_jobs, "qhost"};

constinit const ActivityReader kActivityReader{query_running_jobs, query_node_loads};

}  // namespace jobfit::gridengine
