#pragma once

#include "query/engine.hpp"

namespace jobfit {

// Saves the rows of each query beside the daily totals, and replays them until the store changes.
// A query's result must depend only on its text and the stored rows. SqlSink::on_columns is
// ignored.
class ResultCache : public Engine {
 public:
  // Passes every query to `engine` unless `is_enabled`, or if Engine::get_cache_stem is empty.
  ResultCache(std::unique_ptr<Engine> engine, bool is_enabled);

  Engine& get_uncached_engine() { return *engine_; }

  Result<> query(const std::string& sql, const SqlSink& sink) override;
  std::vector<Partition> list_partitions() override { return engine_->list_partitions(); }
  std::string get_jobs_table(std::string_view user) const override {
    return engine_->get_jobs_table(user);
  }
  void interrupt() override { engine_->interrupt(); }

 private:
  void save_result(const Path& file, std::string_view body);

  std::unique_ptr<Engine> engine_;
  Path stem_;
};

}  // namespace jobfit
