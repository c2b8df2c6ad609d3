#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "analysis/predict/model.hpp"

namespace jobfit::predict {

// The ended jobs that can affect a model, in bounded space. A job that is evicted would also be
// evicted from any superset, so the model does not depend on the order or batching of additions.
class TrainingSet {
 public:
  struct Entry {
    TrainingExample example;
    std::uint32_t submit_time = 0;
  };
  using EntriesByUser = std::map<std::string, std::vector<Entry>, std::less<>>;

  TrainingSet() = default;
  explicit TrainingSet(EntriesByUser entries) : entries_(std::move(entries)) {}
  TrainingSet(TrainingSet&&) = default;  // A copy's changed_users_ would point into the original.
  TrainingSet& operator=(TrainingSet&&) = default;

  // Absent if `job` yields no training example.
  static std::optional<Entry> make_entry(const JobAttempt& job, const DemandEstimate& demand);

  void add_entry(const std::string& user, const Entry& entry);
  void remove_entry(const std::string& user, const Entry& entry);

  // Does nothing if `job` yields no training example.
  void add_job(const JobAttempt& job, const DemandEstimate& demand);

  // Evicts the entries that cannot affect a model. Additions and build_model also do so.
  void compact_entries();

  Model build_model();

  const EntriesByUser& entries() const { return entries_; }

  // The users for whom an entry was added or removed, in no particular order.
  std::vector<std::string> list_changed_users() const;

 private:
  std::vector<Entry>& get_changed_entries(const std::string& user);

  EntriesByUser entries_;
  // Also an index of entries_, which is slower to search. Null if that has no such user.
  std::unordered_map<std::string, std::vector<Entry>*> changed_users_;
  size_t adds_until_compaction_ = kMinCompactionInterval;

  static constexpr size_t kMinCompactionInterval = 65536;
};

}  // namespace jobfit::predict
