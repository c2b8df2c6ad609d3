#include "server/backtest_cache.hpp"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "server/dashboard_backtest.hpp"

namespace jobfit::server {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kCooldownFactor = 10;  // Backtests run for at most a tenth of the time.
constexpr int kBacktestNiceness = 10;

}  // namespace

BacktestCache::BacktestCache(Path store, const Config& config, StoreVersionMonitor& versions)
    : store_(std::move(store)),
      config_(config),
      versions_(versions),
      site_policy_(load_take_over_policy(config)) {
  for (size_t index = 0; index < get_enum_names(predict::Policy()).size(); ++index) {
    const auto policy = static_cast<predict::Policy>(index);
    runs_.try_emplace(
        policy, [this, policy] { return run_backtest(policy); }, Seconds(), Seconds::max());
  }
}

BacktestCache::Run BacktestCache::run_backtest(predict::Policy policy) {
  // On Linux this affects only the calling thread, and the threads that it starts.
  setpriority(PRIO_PROCESS, static_cast<id_t>(syscall(SYS_gettid)), kBacktestNiceness);
  const std::scoped_lock lock(run_mutex_);
  const auto start_time = Clock::now();
  Run run{versions_.get_version()};
  run.backtest =
      run_dashboard_backtest(store_, policy, config_).transform([](DashboardBacktest backtest) {
        return std::make_shared<const DashboardBacktest>(std::move(backtest));
      });
  run.cooldown_end = Clock::now() + (Clock::now() - start_time) * kCooldownFactor;
  return run;
}

Result<std::string> BacktestCache::get_json(std::string_view version,
                                            std::optional<predict::Policy> policy,
                                            std::optional<bool> is_limit_kept,
                                            std::span<const AccessScope> scopes) {
  const predict::Policy selected_policy = policy.value_or(site_policy_.sizing_policy);
  const bool keeps_limit = is_limit_kept.value_or(site_policy_.is_limit_kept);
  const auto run = runs_.at(selected_policy).get_value({}, [&](const Run& latest) {
    return (latest.backtest && latest.version == version) || Clock::now() < latest.cooldown_end;
  });
  if (run && !run->backtest) return propagate_error(run->backtest);
  const DashboardBacktest* backtest = run ? run->backtest->get() : nullptr;
  std::string replay = "null";
  std::string take_over = "null";  // Its simulation and verdicts are made of all users' jobs.
  if (backtest != nullptr && scopes.empty()) {
    replay = backtest->replay_json[keeps_limit ? 1 : 0];
    take_over = backtest->take_over_json;
  } else if (backtest != nullptr) {
    replay = serialize_replay(*backtest, keeps_limit, scopes);
  }
  return fmt(R"({{"current":{},"policy":"{}","mode":"{}","replay":{},"take_over":{}}})",
             run && run->version == version, get_enum_name(selected_policy),
             get_enum_name(simulate::get_take_over_mode(keeps_limit)), replay, take_over);
}

}  // namespace jobfit::server
