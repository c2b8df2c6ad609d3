#include "server/store_reader.hpp"

#include <condition_variable>
#include <thread>

#include "query/report/queries.hpp"
#include "query/user_shards.hpp"
#include "services/ingest/ingest.hpp"
#include "store/history/snapshot.hpp"

namespace jobfit::server {
namespace {

constexpr int kMaxEngineCount = 4;  // Each uses all cores already.
constexpr size_t kMaxCachedBytes = size_t{64} << 20;
constexpr double kDefaultTimeoutSeconds = 30;
constexpr int kCooldownFactor = 10;  // A store may change every few seconds.

std::unexpected<Error> make_timeout_error(Seconds timeout) {
  return std::unexpected(
      Error{fmt("the query timed out after {}: choose a shorter period, or try again",
                format_approx_duration(timeout)),
            std::make_error_code(std::errc::timed_out)});
}

// Interrupts `engine` repeatedly from `deadline` on, until the returned thread is stopped.
std::jthread start_watchdog(Engine& engine, std::chrono::steady_clock::time_point deadline) {
  return std::jthread([&engine, deadline](const std::stop_token& stop) mutable {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any condition;
    while (!condition.wait_until(lock, stop, deadline, [&] { return stop.stop_requested(); })) {
      engine.interrupt();
      deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(20);
    }
  });
}

}  // namespace

StoreReader::StoreReader(Path store, const Config& config, StoreVersionMonitor& versions,
                         std::function<void()> warm_up)
    : store_(std::move(store)),
      config_(config),
      versions_(versions),
      warm_up_(std::move(warm_up)),
      timeout_(
          std::clamp(config.get<double>("serve.query_seconds").value_or(kDefaultTimeoutSeconds),
                     0.0, 86400.0)),
      slots_(kMaxEngineCount) {}

std::shared_ptr<StoreReader::CacheGeneration> StoreReader::get_generation() {
  const std::scoped_lock lock(mutex_);
  if (generation_ && generation_->version == versions_.get_version()) return generation_;
  ingest_pending_records(store_, config_);
  return generation_ = std::make_shared<CacheGeneration>(versions_.get_version());
}

std::string StoreReader::refresh() {
  const std::shared_ptr<CacheGeneration> generation = get_generation();
  const std::scoped_lock lock(mutex_);
  if (Clock::now() >= cooldown_end_ && !std::exchange(generation->has_started_totals, true)) {
    cooldown_end_ = Clock::time_point::max();
    totals_thread_ =
        std::jthread([this, weak = std::weak_ptr(generation)] { compute_summaries(weak); });
  }
  return generation->version;
}

// On failure, queries fall back to the engines.
void StoreReader::compute_summaries(const std::weak_ptr<CacheGeneration>& generation) {
  const auto start_time = Clock::now();
  const auto publish = [&]<class Summary>(std::shared_ptr<const Summary> CacheGeneration::* member,
                                          Summary summary) {
    const std::scoped_lock lock(mutex_);
    const auto current = generation.lock();
    if (current) (*current).*member = std::make_shared<Summary>(std::move(summary));
    return current != nullptr;
  };
  if (const auto engine = open_engine(store_, config_)) {
    using enum DailyTotalsCache::Storage;
    const auto storage = DailyTotalsCache::is_worth_saving(**engine) ? files : memory;
    DailyTotalsCache totals;
    for (const Grouping by : {Grouping::org, Grouping::host})
      totals.load(**engine, {}, by, storage);
    if (publish(&CacheGeneration::totals, std::move(totals))) {
      auto histories = query_kind_histories(**engine);
      if (histories && publish(&CacheGeneration::histories, std::move(*histories)) &&
          storage == files) {
        warm_up_();
        std::ignore = save_user_shards({store_});
      }
    }
  }
  const std::scoped_lock lock(mutex_);
  cooldown_end_ = Clock::now() + (Clock::now() - start_time) * kCooldownFactor;
}

Result<std::string> StoreReader::get_response(const std::string& key, const Handler& handler) {
  return retry_if_stale([&]() -> Result<std::string> {
    const std::shared_ptr<CacheGeneration> generation = get_generation();
    std::promise<Result<std::string>> promise;
    std::unique_lock lock(mutex_);
    const auto [entry, is_new] = generation->responses.try_emplace(key, promise.get_future());
    const auto future = entry->second;
    lock.unlock();
    if (!is_new) return future.get();

    Result<std::string> result = run_in_slot(key.substr(0, key.find(' ')), handler, *generation);
    promise.set_value(result);
    lock.lock();
    if (!result) generation->responses.erase(key);
    if (result) generation->cached_bytes += key.size() + result->size();
    if (generation->cached_bytes > kMaxCachedBytes) {
      generation->responses.clear();
      generation->cached_bytes = 0;
    }
    if (!result && result.error().code.value() == ESTALE) generation_.reset();
    return result;
  });
}

Result<std::string> StoreReader::run_in_slot(const std::string& route, const Handler& handler,
                                             CacheGeneration& generation) {
  const auto deadline = Clock::now() + duration_cast<Clock::duration>(timeout_);
  if (!slots_.acquire(route, deadline)) return make_timeout_error(timeout_);
  Result<std::string> result;
  try {
    result = run_handler(handler, generation, deadline);
  } catch (const std::exception& error) {  // Other threads wait for this response and this slot.
    result = make_error("{}", error.what());
  }
  slots_.release(route);
  return result;
}

Result<std::string> StoreReader::run_handler(const Handler& handler, CacheGeneration& generation,
                                             Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  const std::optional<Scope> cached_span = generation.store_span;
  const auto totals = generation.totals;
  const auto histories = generation.histories;
  Result<std::unique_ptr<Engine>> engine;
  if (!generation.idle_engines.empty()) {
    engine = std::move(generation.idle_engines.back());
    generation.idle_engines.pop_back();
  }
  lock.unlock();
  if (!*engine) engine = open_engine(store_, config_);
  if (!engine) return propagate_error(engine);

  std::jthread watchdog = start_watchdog(**engine, deadline);
  const Result<Scope> store_span =
      cached_span ? *cached_span : totals->query_time_span(**engine, {});
  auto result = store_span.and_then(
      [&](const Scope& span) { return handler({**engine, span, *totals, histories.get()}); });
  watchdog = {};
  if (Clock::now() >= deadline) return make_timeout_error(timeout_);

  lock.lock();
  if (store_span) generation.store_span = *store_span;
  generation.idle_engines.push_back(std::move(*engine));
  return result;
}

}  // namespace jobfit::server
