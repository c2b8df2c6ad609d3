#include "query/report/access_scope.hpp"

#include "base/text.hpp"
#include "query/engine.hpp"

namespace jobfit {
namespace {

constexpr std::string_view kOthersName = "(others)";

bool is_within_any_unit(std::string_view unit, std::span<const std::string> ancestors) {
  return std::ranges::any_of(ancestors,
                             [&](const auto& ancestor) { return is_within_unit(unit, ancestor); });
}

std::string make_in_condition(std::string_view column, std::span<const std::string> literals) {
  return literals.empty() ? "FALSE" : fmt("coalesce({}, '') IN ({})", column, join(literals, ", "));
}

}  // namespace

std::string make_others_unit(std::string_view parent) {
  return fmt("{}{}{}", parent, parent.empty() ? "" : "/", kOthersName);
}

bool is_within_unit(std::string_view unit, std::string_view ancestor) {
  if (ancestor.ends_with(kOthersName) && ancestor == make_others_unit(unit)) return true;
  return !ancestor.empty() && unit.starts_with(ancestor) &&
         (unit.size() == ancestor.size() || unit[ancestor.size()] == '/');
}

bool AccessScope::allows_job(std::string_view job_user, std::string_view account,
                             std::string_view group) const {
  return (!user.empty() && job_user == user) ||
         (organisation &&
          is_within_any_unit(organisation->find_unit(job_user, account, group), units));
}

bool can_access_all_jobs(std::span<const AccessScope> scopes, std::string_view user) {
  return std::ranges::all_of(
      scopes, [&](const AccessScope& scope) { return scope.allows_job(user, "", ""); });
}

// As in Organisation::find_unit, the precedence is user, then account, then group.
std::string AccessScope::make_condition() const {
  std::string user_condition = user.empty() ? "FALSE" : "user_name = " + quote_sql_string(user);
  if (!organisation || units.empty()) return user_condition;
  constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kMemberColumns{
      {{"group:", "group_name"}, {"account:", "account"}, {"user:", "user_name"}}};
  std::string unit_condition = is_within_any_unit("", units) ? "TRUE" : "FALSE";
  for (const auto& [prefix, column] : kMemberColumns) {
    std::vector<std::string> inside;
    std::vector<std::string> outside;
    for (const auto& [member, unit] : organisation->members()) {
      if (!member.starts_with(prefix)) continue;
      (is_within_any_unit(unit, units) ? inside : outside)
          .push_back(quote_sql_string(member.substr(prefix.size())));
    }
    unit_condition = fmt("{} OR (({}) AND NOT {})", make_in_condition(column, inside),
                         unit_condition, make_in_condition(column, outside));
  }
  return fmt("{} OR {}", user_condition, unit_condition);
}

Result<ManagerConfig> ManagerConfig::load(const Config& config) {
  ManagerConfig result;
  if (const auto file = config.get<std::string>("report.org")) {
    auto parsed = Organisation::read(*file);
    if (!parsed) return propagate_error(parsed);
    result.organisation = std::make_shared<Organisation>(std::move(*parsed));
  }
  for (const std::string& entry : config.get_list("access.managers")) {
    std::string_view rest = entry;
    const std::string manager(trim(consume_until(rest, '=')));
    const std::string unit = normalize_unit_path(rest);
    const auto is_in_unit = [&](const auto& member) { return is_within_unit(member.second, unit); };
    if (!result.organisation || std::ranges::none_of(result.organisation->members(), is_in_unit))
      return make_error("access.managers: the file that report.org names has no unit {}", unit);
    result.units[manager].emplace_back(unit);
  }
  return result;
}

}  // namespace jobfit
