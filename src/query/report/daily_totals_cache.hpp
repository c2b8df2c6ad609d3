#pragma once

#include <map>

#include "query/report/daily_totals.hpp"

namespace jobfit {

// Answers the queries of queries.hpp from DailyTotals where it can, so that a long period needs no
// scan of its jobs. An empty cache passes every query to the engine. Const members are thread-safe.
class DailyTotalsCache {
 public:
  enum class Storage {
    memory,         // Computes all totals, and saves none.
    files,          // Computes and saves the totals of the partitions that have changed.
    existing_files  // Loads nothing unless the totals of every partition are saved.
  };

  // Whether so many jobs ended after `since` that saved totals are faster than a scan.
  static bool is_worth_saving(Engine& engine, std::optional<Timestamp> since = {});

  // Loads the totals that serve `by` within `scope`, if any could. After a failure, the engine
  // answers.
  void load(Engine& engine, const Scope& scope, Grouping by, Storage storage);

  // Queries `engine` only for the days that a bound of `scope` or one of `edges` splits.
  Result<> for_each_subtotal(Engine& engine, const Scope& scope,
                             std::span<const std::string> columns, std::span<const Timestamp> edges,
                             std::function_ref<void(const Subtotal&)> on_subtotal) const;

  Result<Scope> query_time_span(Engine& engine, const Scope& scope) const;

 private:
  // The totals of every partition, by their key columns.
  std::map<std::vector<std::string>, std::vector<DailyTotals>> totals_;
};

}  // namespace jobfit
