#include "query/report/job_order.hpp"

#include "base/text.hpp"
#include "query/views.hpp"

namespace jobfit {
namespace {

struct SortKey {
  std::string sql;
  bool is_text = false;
  bool is_descending = true;
};

// Ignores letter case, and pads the first two numbers: apple, job9, job10, Zebra. The engines have
// no common syntax for replacing every match.
SortKey make_natural_key(std::string_view column) {
  const auto extract_group = [&](int group) {
    return fmt("regexp_extract(lower({}), '^([^0-9]*)([0-9]*)([^0-9]*)([0-9]*)', {})", column,
               group);
  };
  return {fmt("{} || lpad({}, 20, '0') || {} || lpad({}, 20, '0') || lower({})", extract_group(1),
              extract_group(2), extract_group(3), extract_group(4), column),
          true};
}

// In millionths, since a double would not survive the cursor's text exactly.
SortKey make_ratio_key(std::string_view numerator, std::string_view denominator) {
  return {fmt("TRY_CAST({} * 1e6 / nullif({}, 0) AS BIGINT)", numerator, denominator)};
}

SortKey make_column_key(JobColumn column) {
  using enum JobColumn;
  switch (column) {
    case job_id:
      return {"job_key"};
    case name:
      return make_natural_key("name");
    case user:
      return make_natural_key("user_name");
    case state:
      return {"state", true};
    case verdict:
      return {"coalesce(verdict, 'completed')", true};
    case end_time:
      return {"last_seen"};
    case elapsed_seconds:
      return {"elapsed_ms"};
    case cores:
      return {std::string(kReservedCoresSql)};
    case cpu_efficiency:
      return make_ratio_key("cpu_ms", fmt("elapsed_ms * 1e0 * {}", kReservedCoresSql));
    case gpus:
      return {"coalesce(gpus, requested_gpus)"};
    case requested_bytes:
      return {"requested_bytes"};
    case peak_bytes:
      return {std::string(kPeakBytesSql)};
    case memory_efficiency:
      return make_ratio_key(kPeakBytesSql, kReservedBytesSql);
  }
  std::unreachable();
}

// The keys after the first identify an attempt. Nulls come last in either direction.
std::vector<SortKey> list_sort_keys(const JobOrdering& ordering) {
  SortKey first = make_column_key(ordering.column);
  first.is_descending = ordering.is_descending;
  return {first, {"job_key"}, {"start_time"}, {"cluster", true}, {"user_name", true}};
}

std::string make_literal(const SqlValue& value) {
  const auto* text = std::get_if<std::string>(&value);
  return text != nullptr ? quote_sql_string(*text) : std::to_string(std::get<std::int64_t>(value));
}

}  // namespace

std::string JobOrdering::make_cursor_sql() const {
  std::vector<std::string> expressions;
  // Without an alias, a column that is selected twice would be ambiguous in ORDER BY.
  for (const SortKey& key : list_sort_keys(*this))
    expressions.push_back(fmt("{} AS sort_key_{}", key.sql, expressions.size()));
  return join(expressions, ", ");
}

std::string JobOrdering::make_order_by_sql() const {
  std::vector<std::string> terms;
  for (const SortKey& key : list_sort_keys(*this))
    terms.push_back(fmt("{} {} NULLS LAST", key.sql, key.is_descending ? "DESC" : "ASC"));
  return join(terms, ", ");
}

bool JobOrdering::accepts_cursor(const JobCursor& cursor) const {
  return std::ranges::equal(list_sort_keys(*this), cursor,
                            [](const SortKey& key, const SqlValue& value) {
                              return std::holds_alternative<std::monostate>(value) ||
                                     (key.is_text ? std::holds_alternative<std::string>(value)
                                                  : std::holds_alternative<std::int64_t>(value));
                            });
}

std::string JobOrdering::make_after_condition(const JobCursor& cursor) const {
  if (cursor.empty()) return "TRUE";
  const std::vector<SortKey> keys = list_sort_keys(*this);
  std::string condition = "FALSE";
  for (size_t index = keys.size(); index-- > 0;) {
    const SortKey& key = keys[index];
    condition = std::holds_alternative<std::monostate>(cursor[index])
                    ? fmt("(({}) IS NULL AND {})", key.sql, condition)
                    : fmt("(({0}) IS NULL OR ({0}) {1} {2} OR (({0}) = {2} AND {3}))", key.sql,
                          key.is_descending ? "<" : ">", make_literal(cursor[index]), condition);
  }
  return condition;
}

}  // namespace jobfit
