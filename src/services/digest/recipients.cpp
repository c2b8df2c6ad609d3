#include "query/report/queries.hpp"
#include "services/digest/digest.hpp"

namespace jobfit {
namespace {

struct Thresholds {
  double waste_gib_hours;
  double waste_fraction;
  double kill_count;
  double idle_core_hours;
  double timeout_count;
  double wasted_gpu_hours;

  explicit Thresholds(const Config& config)
      : waste_gib_hours(config.get<double>("mail.least_waste_gib_hours").value_or(1000)),
        waste_fraction(config.get<double>("mail.least_waste_share").value_or(0.5)),
        kill_count(config.get<double>("mail.least_kills").value_or(3)),
        idle_core_hours(config.get<double>("mail.least_idle_core_hours").value_or(1000)),
        timeout_count(config.get<double>("mail.least_timeouts").value_or(3)),
        wasted_gpu_hours(config.get<double>("mail.least_wasted_gpu_hours").value_or(100)) {}

  bool is_exceeded_by_cores_or_time(const UsageTotals& usage) const {
    const auto idle_hours = usage.compute_idle_core_hours();
    const auto timeouts = static_cast<double>(usage.get_issue(ResourceIssue::timeout).job_count);
    return (usage.get_issue(ResourceIssue::idle_cores).job_count > 0 &&
            idle_hours >= std::max(idle_core_hours, usage.timed_core_hours * waste_fraction)) ||
           (timeouts > 0 && timeouts >= timeout_count);
  }

  bool is_exceeded_by_gpus(const UsageTotals& usage) const {
    const auto efficiency = usage.gpu_efficiency();
    return efficiency && usage.wasted_gpu_hours >= wasted_gpu_hours &&
           1 - *efficiency >= waste_fraction;
  }

  bool is_exceeded_by_memory(const UsageTotals& usage) const {
    const auto efficiency = usage.memory_efficiency();
    return efficiency && usage.wasted_gib_hours >= waste_gib_hours &&
           1 - *efficiency >= waste_fraction;
  }

  bool is_exceeded_by(const UsageTotals& usage) const {
    return is_exceeded_by_cores_or_time(usage) || is_exceeded_by_gpus(usage) ||
           is_exceeded_by_memory(usage) ||
           (usage.memory_kill_count > 0 &&
            static_cast<double>(usage.memory_kill_count) >= kill_count);
  }
};

// `subtotals` have the key columns of Grouping::org. A null `access` selects them all.
std::vector<ReportRow> rank_users_by_waste(std::span<const Subtotal> subtotals,
                                           const AccessScope* access) {
  std::map<std::string_view, UsageTotals> users;
  for (const auto& [keys, start, usage] : subtotals) {
    if (access == nullptr || access->allows_job(keys[0], keys[1], keys[2]))
      users[keys[0]].add(usage);
  }
  std::vector<ReportRow> rows;
  rows.reserve(users.size());
  for (const auto& [user, usage] : users) rows.push_back({std::string(user), {}, usage});
  std::ranges::stable_sort(rows, std::greater(),
                           [](const ReportRow& row) { return row.usage.wasted_gib_hours; });
  return rows;
}

}  // namespace

Result<std::vector<Digest>> find_due_digests(Engine& engine, Timestamp since,
                                             const Config& config) {
  const auto management = ManagerConfig::load(config);
  if (!management) return propagate_error(management);
  std::vector<Subtotal> subtotals;
  const auto queried =
      for_each_subtotal(engine, {.since = since}, get_group_columns(Grouping::org), {},
                        [&](const Subtotal& subtotal) { subtotals.push_back(subtotal); });
  if (!queried) return propagate_error(queried);

  const Thresholds thresholds(config);
  std::vector<Digest> digests;
  const auto add_if_due = [&](Digest digest) {
    for (const ReportRow& user : digest.users) digest.usage.add(user.usage);
    digest.has_notable_waste = thresholds.is_exceeded_by_memory(digest.usage);
    if (thresholds.is_exceeded_by(digest.usage)) digests.push_back(std::move(digest));
  };
  for (const ReportRow& user : rank_users_by_waste(subtotals, nullptr)) {
    if (!user.key.empty()) add_if_due({.login = user.key, .since = since, .users = {user}});
  }
  for (const auto& [manager, units] : management->units) {
    const AccessScope access{"", units, management->organisation};
    add_if_due({.login = manager,
                .managed = access,
                .since = since,
                .users = rank_users_by_waste(subtotals, &access)});
  }
  return digests;
}

}  // namespace jobfit
