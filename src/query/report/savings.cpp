#include "query/report/savings.hpp"

#include <set>

#include "analysis/usage/resource_usage.hpp"
#include "base/text.hpp"
#include "model/name_pattern.hpp"
#include "query/cell_reader.hpp"
#include "query/report/queries.hpp"
#include "query/views.hpp"

namespace jobfit {
namespace {

// In the order in which read_kind reads them.
constexpr std::string_view kKindSql =
    "user_name, name_pattern, scheduler, reserved_cores, coalesce(nodes, 1)";

constexpr std::string_view kIsJudgedSql =
    "reserved_bytes IS NOT NULL AND (need_bytes IS NOT NULL OR killed_for_memory IS NOT NULL)";

constexpr std::string_view kCandidatesSql = R"(
SELECT {0}, min(name), max(name), max(last_seen), count(judged_ms), sum(judged_ms * reserved_bytes),
  sum(judged_ms), count(*), sum(period_ms * reserved_cores),
  sum(CASE WHEN standing >= {1} THEN period_ms * coalesce(reserved_cores, 1) END),
  max(coalesce(demand_bytes, need_bytes)), max(completed_allocation_bytes), max(killed_at_bytes)
FROM (SELECT *, {2} AS period_ms, CASE WHEN {3} THEN {2} END AS judged_ms FROM {4} WHERE {5}) AS runs
GROUP BY {0})";

// An undated run counts as the oldest. The job key breaks ties between the latest runs.
constexpr std::string_view kHistoriesSql = R"(
SELECT {0}, max_by(job_key, (coalesce(last_seen, 0) - name_time) * {1} + job_key % {1}),
  max(last_seen), count(CASE WHEN {2} THEN 1 END), count(*), max(need_bytes), {3}, {4}
FROM {5} JOIN (
  SELECT coalesce(user_name, '') AS name_user, name_pattern AS name_hash,
    coalesce(max(last_seen), 0) AS name_time
  FROM {9} WHERE {6} GROUP BY user_name, name_pattern HAVING count(*) >= {7}) AS names
  ON coalesce(user_name, '') = name_user AND name_pattern = name_hash
WHERE {6} AND coalesce(last_seen, 0) >= name_time - {8}
GROUP BY {0})";

// Times within kSavingsWindow, multiplied by this, fit in 63 bits.
constexpr std::int64_t kTieBreakRange = std::int64_t{1} << 39;

std::string make_eligibility_condition(const Engine& engine) {
  if (!engine.is_site_wide) return "name IS NOT NULL";
  return fmt("name IS NOT NULL AND coalesce(site_standing, 0) < {}", report_flag::kUnverified);
}

// Selects at least the histories of `candidates`, which must not be empty.
std::string make_history_condition(std::span<const SavingCandidate* const> candidates) {
  std::set<std::string> users;
  std::set<std::string> patterns;
  std::optional<Timestamp> min_last_time = Timestamp::max();
  for (const SavingCandidate* candidate : candidates) {
    users.insert(quote_sql_string(candidate->kind.user));
    patterns.insert(std::to_string(candidate->kind.name_pattern));
    min_last_time = std::min(min_last_time, candidate->last_time);
  }
  return fmt("{} AND {} IN ({}) AND name_pattern IN ({})",
             make_scope_condition({.since = min_last_time.transform(
                                       [](Timestamp time) { return time - kSavingsWindow; })}),
             users.contains("''") ? "coalesce(user_name, '')" : "user_name",
             join(std::vector(std::from_range, users), ", "),
             join(std::vector(std::from_range, patterns), ", "));
}

// merge_demand, over the stored form that DerivedFields describes.
std::string make_demand_aggregates() {
  std::vector<std::string> aggregates;
  const DemandEstimate demand;
  for_each_demand_field(
      [&](FieldInfo field, const auto& value) {
        const bool is_required = static_cast<const void*>(&value) == &demand.required;
        aggregates.push_back(is_required
                                 ? fmt("max(coalesce({0}, need_bytes)) AS {0}", field.column)
                                 : fmt("max({0}) AS {0}", field.column));
      },
      demand);
  return join(aggregates, ", ");
}

// make_resource_demand and merge_resource_demand, in the order that read_resource_demand reads.
std::string make_resource_aggregates() {
  using namespace report_flag;
  const auto has_issue = [](ResourceIssue issue) {
    return make_flag_condition(get_issue_flag(issue));
  };
  const std::string completed = make_flag_condition(kCompleted) + " AND elapsed_ms IS NOT NULL";
  const std::string hung = has_issue(ResourceIssue::hung);
  const std::string timed_out = fmt("{} AND NOT {}", has_issue(ResourceIssue::timeout), hung);
  std::vector<std::string> aggregates;
  for (const std::string& condition : {completed, make_flag_condition(kCoreSample),
                                       has_issue(ResourceIssue::cpu_overuse), timed_out, hung}) {
    aggregates.push_back(fmt("count(CASE WHEN {} THEN 1 END)", condition));
  }
  aggregates.emplace_back("max(peak_millicores)");
  aggregates.push_back(
      fmt("max(CASE WHEN peak_millicores IS NULL AND ms >= {} THEN cpu_ms / ms END)",
          kMinCpuSampleTime.count() * 1000));
  for (const std::string& condition : {std::string("TRUE"), completed, timed_out}) {
    aggregates.push_back(
        fmt("max(CASE WHEN {} THEN CASE WHEN time_limit_ms > 0 AND time_limit_ms < elapsed_ms "
            "THEN time_limit_ms ELSE elapsed_ms END END)",
            condition));
  }
  for (size_t index = 0; index < aggregates.size(); ++index)
    aggregates[index] += fmt(" AS resource_{}", index);
  return join(aggregates, ", ");
}

ResourceDemand read_resource_demand(CellReader& cells) {
  ResourceDemand demand;
  for (std::int64_t* count :
       {&demand.completed_count, &demand.core_sample_count, &demand.core_overuse_count,
        &demand.timeout_count, &demand.hung_count}) {
    *count = cells.read_integer();
  }
  cells.read_field(demand.peak_cores);
  demand.mean_cores = cells.read_value<double>();
  for (auto* time : {&demand.run_time, &demand.completed_time, &demand.timed_out_at})
    cells.read_field(*time);
  return demand;
}

JobKind read_kind(CellReader& cells) {
  JobKind kind{.user = cells.read_text(), .name_pattern = cells.read_integer()};
  cells.read_field(kind.scheduler);
  cells.read_field(kind.cores);
  kind.nodes = static_cast<int>(cells.read_integer());
  return kind;
}

SavingCandidate read_candidate(CellReader& cells) {
  SavingCandidate candidate{.kind = read_kind(cells)};
  const std::string min_name = cells.read_text();
  candidate.label = format_name_pattern(min_name, cells.read_text());
  candidate.last_time = cells.read_time();
  candidate.job_count = cells.read_integer();
  candidate.reserved_gib_hours = cells.read_double() / kByteMsPerGibHour;
  candidate.elapsed = Seconds(cells.read_double() / 1000);
  candidate.run_count = cells.read_integer();
  candidate.core_hours = cells.read_double() / kMsPerHour;
  candidate.issue_core_hours =
      cells.read_value<double>().transform([](double core_ms) { return core_ms / kMsPerHour; });
  candidate.demand.required = cells.read_size();
  candidate.demand.completed_allocation = cells.read_size();
  candidate.demand.killed_at = cells.read_size();
  return candidate;
}

KindHistory read_history(CellReader& cells) {
  KindHistory history{.latest_key = cells.read_integer(),
                      .last_time = cells.read_time(),
                      .job_count = cells.read_integer(),
                      .run_count = cells.read_integer(),
                      .max_peak = cells.read_size().value_or(Bytes())};
  for_each_demand_field([&](FieldInfo, auto& field) { cells.read_field(field); }, history.demand);
  history.demand.resources = read_resource_demand(cells);
  return history;
}

}  // namespace

std::optional<Timestamp> get_savings_window_start(const Scope& span) {
  if (!span.until || span.since >= *span.until - kSavingsWindow) return std::nullopt;
  return *span.until - kSavingsWindow;
}

Result<std::vector<SavingCandidate>> find_saving_candidates(Engine& engine, const Scope& scope) {
  std::vector<SavingCandidate> candidates;
  const auto on_row = [&](const SqlRow& row) {
    CellReader cells(row);
    candidates.push_back(read_candidate(cells));
  };
  const std::string sql =
      fmt(kCandidatesSql, kKindSql, std::int64_t{1} << report_flag::kIssueShift,
          make_overlap_ms_sql(scope), kIsJudgedSql, get_timed_jobs_sql(engine, scope),
          fmt("{} AND {}", make_overlap_condition(scope), make_eligibility_condition(engine)));
  return engine.query(sql, {.on_row = on_row}).transform([&] { return std::move(candidates); });
}

Result<KindHistories> query_kind_histories(Engine& engine,
                                           std::span<const SavingCandidate* const> candidates) {
  KindHistories histories;
  const auto on_row = [&](const SqlRow& row) {
    CellReader cells(row);
    JobKind kind = read_kind(cells);
    histories.emplace(std::move(kind), read_history(cells));
  };
  std::string condition = make_eligibility_condition(engine);
  Scope owner;
  if (!candidates.empty()) {
    condition += " AND " + make_history_condition(candidates);
    const std::string& user = candidates.front()->kind.user;
    if (std::ranges::all_of(candidates, [&](auto* other) { return other->kind.user == user; }))
      owner.user = user;
  }
  const std::string sql = fmt(
      kHistoriesSql, kKindSql, kTieBreakRange, kIsJudgedSql, make_demand_aggregates(),
      make_resource_aggregates(), get_timed_jobs_sql(engine, owner), condition, kMinSavingRunCount,
      std::chrono::seconds(kSavingsWindow).count(), get_jobs_sql(engine, owner));
  return engine.query(sql, {.on_row = on_row}).transform([&] { return std::move(histories); });
}

}  // namespace jobfit
