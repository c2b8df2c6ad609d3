#pragma once

#include <future>
#include <mutex>
#include <thread>

#include "query/report/daily_totals_cache.hpp"
#include "query/report/savings.hpp"
#include "server/engine_slots.hpp"
#include "store/history/version.hpp"

namespace jobfit::server {

// Runs many clients' queries on a pool of engines, and caches engines and responses until the store
// changes. Thread-safe.
class StoreReader {
 public:
  struct Source {
    Engine& engine;
    Scope store_span;                // The time span of all stored jobs.
    const DailyTotalsCache& totals;  // Empty until compute_summaries has loaded it.
    const KindHistories* histories;  // Likewise null.
  };
  using Handler = std::function<Result<std::string>(const Source& source)>;

  // `warm_up` runs in the background after each computation of a large store's summaries.
  StoreReader(Path store, const Config& config, StoreVersionMonitor& versions,
              std::function<void()> warm_up);

  // `key` must include everything that the response depends on, including the viewer, and its first
  // word must be the route. Fails with `timed_out` after serve.query_seconds.
  Result<std::string> get_response(const std::string& key, const Handler& handler);

  // Returns the store's version, and starts compute_summaries in the background if they are stale.
  std::string refresh();

 private:
  using Clock = std::chrono::steady_clock;

  // The cached state for one version of the store.
  struct CacheGeneration {
    std::string version;
    std::vector<std::unique_ptr<Engine>> idle_engines;
    std::optional<Scope> store_span;
    bool has_started_totals = false;
    std::shared_ptr<const DailyTotalsCache> totals = std::make_shared<DailyTotalsCache>();
    std::shared_ptr<const KindHistories> histories;
    std::map<std::string, std::shared_future<Result<std::string>>> responses;
    size_t cached_bytes = 0;
  };

  std::shared_ptr<CacheGeneration> get_generation();
  void compute_summaries(const std::weak_ptr<CacheGeneration>& generation);
  Result<std::string> run_in_slot(const std::string& route, const Handler& handler,
                                  CacheGeneration& generation);
  Result<std::string> run_handler(const Handler& handler, CacheGeneration& generation,
                                  Clock::time_point deadline);

  Path store_;
  const Config& config_;
  StoreVersionMonitor& versions_;
  std::function<void()> warm_up_;
  Seconds timeout_;
  EngineSlots slots_;
  std::mutex mutex_;  // Guards the members below, and those of every CacheGeneration.
  std::shared_ptr<CacheGeneration> generation_;
  Clock::time_point cooldown_end_;
  std::jthread totals_thread_;
};

}  // namespace jobfit::server
