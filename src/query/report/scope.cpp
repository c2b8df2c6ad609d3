#include "query/report/scope.hpp"

#include "base/format.hpp"
#include "query/engine.hpp"

namespace jobfit {
namespace {

struct EqualityFilter {
  std::string Scope::* value;
  std::string_view JobLabels::* label;
  std::string_view column;
};

constexpr std::array kFilters{EqualityFilter{&Scope::user, &JobLabels::user, "user_name"},
                              EqualityFilter{&Scope::group, &JobLabels::group, "group_name"},
                              EqualityFilter{&Scope::account, &JobLabels::account, "account"},
                              EqualityFilter{&Scope::queue, &JobLabels::queue, "queue"},
                              EqualityFilter{&Scope::cluster, &JobLabels::cluster, "cluster"},
                              EqualityFilter{&Scope::name, &JobLabels::name, "name"}};

}  // namespace

bool Scope::allows_job(const JobLabels& job) const {
  const auto matches_filter = [&](const EqualityFilter& filter) {
    return (this->*filter.value).empty() || this->*filter.value == job.*filter.label;
  };
  return std::ranges::all_of(kFilters, matches_filter) &&
         std::ranges::all_of(access_scopes, [&](const AccessScope& access) {
           return access.allows_job(job.user, job.account, job.group);
         });
}

std::string make_scope_condition(const Scope& scope) {
  std::string sql = "TRUE";
  if (scope.since) sql += fmt(" AND last_seen >= {}", scope.since->time_since_epoch().count());
  if (scope.until) sql += fmt(" AND last_seen < {}", scope.until->time_since_epoch().count());
  for (const EqualityFilter& filter : kFilters) {
    if (const std::string& value = scope.*filter.value; !value.empty())
      sql += fmt(" AND {} = {}", filter.column, quote_sql_string(value));
  }
  for (const AccessScope& access : scope.access_scopes)
    sql += fmt(" AND ({})", access.make_condition());
  return sql;
}

bool has_filter(const Scope& scope) {
  return !scope.access_scopes.empty() ||
         std::ranges::any_of(kFilters, [&](const EqualityFilter& filter) {
           return !(scope.*filter.value).empty();
         });
}

std::string_view find_single_user(const Scope& scope) {
  for (const AccessScope& access : scope.access_scopes) {
    if (access.units.empty()) return access.user;
  }
  return scope.user;
}

}  // namespace jobfit
