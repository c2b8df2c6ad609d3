#include "base/string_scanning.hpp"
#include "schedulers/activity.hpp"
#include "schedulers/lsf/parsers/parsers.hpp"
#include "schedulers/lsf/site.hpp"
#include "schedulers/query_context.hpp"

namespace jobfit::lsf {
namespace {

// Formats `start` as an open-ended interval: "2027/01/04/12:09,".
std::string format_open_interval(Timestamp start) {
  std::string text = format_local_time(start);
  std::ranges::replace_if(text, [](char c) { return c == '-' || c == ' '; }, '/');
  return text + ",";
}

// lsb.acct, and those of its rotated copies that were written since `start`.
StringList find_accounting_files(const Path& directory, Timestamp start) {
  StringList files{directory / "lsb.acct"};
  std::error_code error;
  for (int index = 1;; ++index) {
    const Path file = directory / fmt("lsb.acct.{}", index);
    const auto modified = std::filesystem::last_write_time(file, error);
    if (error || std::chrono::file_clock::to_sys(modified) < start) return files;
    files.insert(files.begin(), file);
  }
}

// volclava has no bacct.
void read_accounting_files(QueryContext& context, const SiteRules& rules) {
  const JobQuery& query = context.query();
  const std::string user = QueryContext::get_current_user();
  context.run_command(
      StringList{"cat"} + find_accounting_files(rules.share_directory / "logdir", query.since),
      [&](JobRecord&& record) {
        if (query.all_users || record.job.user == user) context.forward_record(std::move(record));
      });
}

// bjobs drops a job an hour after it ends. bhist and bacct read the logs, which is slower.
void query_jobs(QueryContext& context) {
  const JobQuery& query = context.query();
  const StringList bjobs{"bjobs", "-a", "-l"};
  if (!query.ids.empty()) {
    context.run_command(bjobs + query.ids);
    // Search only the ten latest event logs, since searching all can take minutes.
    if (const StringList missing_ids = context.get_missing_ids(); !missing_ids.empty()) {
      context.run_command(StringList{"bhist", "-l", "-n", "10"} + missing_ids);
    }
    return;
  }
  if (!query.all_users) context.run_command(bjobs);
  context.clear_error();  // bjobs fails when it has no job to show.
  if (const SiteRules rules = read_site_rules(get_environment_variable, Config());
      rules.is_volclava) {
    read_accounting_files(context, rules);
    return;
  }
  context.run_command({"bacct", "-l", "-u",
                       query.all_users ? "all" : QueryContext::get_current_user(), "-C",
                       format_open_interval(query.since)});
}

void query_running_jobs(QueryContext& context) {
  context.run_command({"bjobs", "-r", "-l", "-u", "all"});
  if (const auto result = context.get_result();
      !result && result.error().message.contains("job found"))
    context.clear_error();  // "No running job found"
}

// lsload marks a value that is beyond its threshold with "*", and has no values for a down host.
Result<std::vector<NodeLoad>> query_node_loads(const ParseSettings& settings) {
  const auto sizes = query_nodes(Scheduler::lsf, settings);
  if (!sizes) return propagate_error(sizes);
  const auto output = capture_listing({"lsload", "-w"});
  if (!output) return propagate_error(output);
  std::map<std::string_view, const Node*> sizes_by_name;
  for (const Node& node : *sizes) sizes_by_name[node.name] = &node;
  std::vector<NodeLoad> nodes;
  for_each_table_row(*output, [&](CellLookup get_cell) {
    const auto get_value = [&](std::string_view title) {
      std::string_view cell = get_cell(title);
      consume_prefix(cell, "*");
      return cell;
    };
    const Node* size = sizes_by_name[get_cell("HOST_NAME")];
    if (size == nullptr) return;
    nodes.emplace_back(size->name, size->memory, parse_listed_size(get_value("mem"), kMiB),
                       parse_number<double>(get_value("r1m")), size->cores);
  });
  return nodes;
}

constexpr std::array kParsers{&kReport, &kLongListing, &kAccounting, &kJobsJson, &kJobsTable};

}  // namespace

constinit const SchedulerClient kClient{kParsers, query_jobs, "lshosts -w"};

constinit const ActivityReader kActivityReader{query_running_jobs, query_node_loads};

}  // namespace jobfit::lsf
