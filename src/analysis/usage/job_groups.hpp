#pragma once

// Groups the runs of similar jobs, so that one request can be sized for each group.

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "analysis/usage/demand.hpp"
#include "analysis/verdict/classification.hpp"
#include "model/name_pattern.hpp"

namespace jobfit {

struct HistogramBin {
  Bytes upper_edge;  // Inclusive. The lower edge is the previous bin's upper_edge.
  std::int64_t job_count = 0;
};

// Equal-width bins with round edges, covering all of `peaks`, which must not be empty.
std::vector<HistogramBin> make_histogram(std::span<const Bytes> peaks, int max_bin_count);

// The attempts of one user that have the same cores, nodes and name pattern.
struct JobGroup {
  JobRecord latest;
  std::string min_name;
  std::string max_name;
  std::int64_t job_count = 0;
  std::int64_t kill_count = 0;
  std::optional<Bytes> max_request;
  std::vector<Bytes> peaks;
  DemandEstimate demand;

  // The name pattern or, for jobs without a name, the ID of their array.
  std::string get_label() const;
};

class JobGrouper {
 public:
  void add_attempt(const LoadedAttempt& attempt);

  // In descending order of job_count.
  std::vector<const JobGroup*> get_groups() const;

 private:
  // User, array ID, name pattern, cores and nodes.
  using Key = std::tuple<std::string, std::string, FeatureHash, int, int>;
  struct KeyHash {
    size_t operator()(const Key& key) const;
  };
  std::unordered_map<Key, JobGroup, KeyHash> groups_;
};

}  // namespace jobfit
