#pragma once

// Loads the history of job names, with one read of the store for all of them.

#include "model/measurement_aggregation.hpp"
#include "services/digest/job_names.hpp"

namespace jobfit {

struct SampledRun {
  LoadedAttempt attempt;
  DemandEstimate demand;
};

struct SampledKind {
  JobKind kind;
  const KindHistory* history = nullptr;
  const SampledRun* latest = nullptr;
};

// It points into a NameHistories.
struct NameHistory {
  std::vector<const SampledRun*> runs;  // Those of JobName::samples, oldest first.
  std::vector<SampledKind> kinds;       // Empty for a name with too few runs.
};

class NameHistories {
 public:
  // `since` is the start of the period of the names' samples.
  static Result<NameHistories> load(Engine& engine, std::span<const JobName* const> names,
                                    Timestamp since, const Path& store);

  // `name` must be one of those that were loaded.
  NameHistory get_history(const JobName& name) const;
  const KindHistories& kinds() const { return kinds_; }

 private:
  Timestamp since_;
  KindHistories kinds_;
  // By user and name pattern, oldest first.
  std::map<std::pair<std::string, std::int64_t>, std::vector<SampledRun>> runs_;
};

}  // namespace jobfit
