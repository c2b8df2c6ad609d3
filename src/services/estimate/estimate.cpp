#include "services/estimate/estimate.hpp"

#include <unistd.h>

#include <cmath>
#include <map>
#include <set>

#include "base/host.hpp"
#include "base/text.hpp"
#include "model/measurement_aggregation.hpp"
#include "store/history/history.hpp"
#include "store/spool/spool.hpp"

namespace jobfit {
namespace {

constexpr size_t kMaxSearchedJobCount = 2000;  // The user's latest jobs, for trials.

Result<> add_inputs(const EstimateQuery& query, EstimateResult& result) {
  std::set<Path> files;
  for (const std::string& input : query.inputs) {
    if (auto listed = for_each_file(input, [&](const Path& file) { files.insert(file); }); !listed)
      return listed;
  }
  Bytes total;
  for (const Path& file : files) {
    const auto size = estimate_decompressed_size(file);
    if (!size) return propagate_error(size);
    if (!size->container_format.empty() && !query.copy_count) {
      return make_error(
          "{} is in the {} format, whose data may be many times larger in memory than on disk: "
          "give "
          "that ratio with --copies, or measure trials with `jobfit run --size`",
          file.native(), size->container_format);
    }
    result.files.emplace_back(file, *size);
    total += size->size;
  }
  result.estimate.terms.push_back(
      make_input_term(total, std::ssize(result.files), query.copy_count.value_or(1)));
  return {};
}

using PeaksBySize = std::map<double, Bytes>;

Result<PeaksBySize> parse_trials(std::span<const std::string> trials) {
  PeaksBySize peaks;
  for (const std::string& trial : trials) {
    std::string_view text = trial;
    const double size = parse_number<double>(consume_until(text, '=')).value_or(0);
    const auto peak = parse_bytes(text);
    if (!(size > 0) || !std::isfinite(size) || !peak || *peak == Bytes()) {
      return make_error("--trial: '{}' is not SIZE=PEAK, such as 1000=250M", trial);
    }
    peaks[size] = std::max(peaks[size], *peak);
  }
  return peaks;
}

// The latest successful run of each size. A failed or partly measured run understates the peak.
Result<PeaksBySize> load_trials(const Path& store, std::string& name) {
  std::vector<Measurement> runs;
  auto jobs = find_jobs(store, {.user = get_user_name(geteuid())}, kMaxSearchedJobCount);
  if (!jobs) return propagate_error(jobs);
  for (StoredJob& job : *jobs) {
    for (Measurement& run : job.measurements) {
      if (run.problem_size > 0) runs.push_back(std::move(run));
    }
  }
  std::ranges::sort(runs, {}, &Measurement::start);
  if (name.empty() && !runs.empty()) name = runs.back().name;
  std::erase_if(runs, [&](const Measurement& run) { return run.name != name; });
  if (runs.empty()) {
    return make_error("found no trials{}: make three with `jobfit run --size N -- COMMAND`",
                      name.empty() ? "" : " named " + name);
  }
  // The ranks of one launch are one trial.
  std::map<double, std::vector<Measurement>> latest;
  for (Measurement& run : runs) {
    if (run.exit_code != 0 || run.coverage != Coverage::complete) continue;
    std::vector<Measurement>& ranks = latest[*run.problem_size];
    std::erase_if(ranks, [&](const Measurement& other) {
      return !run.rank || !other.rank || other.rank->index == run.rank->index ||
             other.rank->launch_id != run.rank->launch_id;
    });
    ranks.push_back(std::move(run));
  }
  PeaksBySize peaks;
  for (const auto& [size, ranks] : latest)
    peaks[size] = aggregate_measurements(ranks).total.peak.value;
  return peaks;
}

Result<> add_extrapolation(const EstimateQuery& query, const Config& config,
                           EstimateResult& result) {
  result.trial_name = query.name.value_or("");
  const auto peaks = !query.trials.empty()
                         ? parse_trials(query.trials)
                         : locate_store(query.store, config).and_then([&](const Path& store) {
                             return load_trials(store, result.trial_name);
                           });
  if (!peaks) return propagate_error(peaks);
  for (const auto& [size, peak] : *peaks) result.trials.push_back({size, peak});
  const auto growth = extrapolate_peak(result.trials, *query.problem_size);
  if (!growth) {
    return make_error("cannot extrapolate from the trials{}: {}",
                      result.trial_name.empty() ? "" : " of " + result.trial_name,
                      growth.error().message);
  }
  result.estimate.extrapolation = *growth;
  result.estimate.terms.push_back(make_growth_term(*growth, *query.problem_size));
  return {};
}

}  // namespace

Result<EstimateResult> estimate_memory(const EstimateQuery& query, const Config& config) {
  EstimateResult result;
  if (query.grid) {
    const auto part = parse_type_size(query.type).and_then([&](Bytes value_size) {
      return make_grid_term(*query.grid, query.variable_count, value_size);
    });
    if (!part) return propagate_error(part);
    result.estimate.terms.push_back(*part);
  }
  if (!query.inputs.empty()) {
    if (const Result<> added = add_inputs(query, result); !added) return propagate_error(added);
  }
  if (query.problem_size) {
    if (const Result<> added = add_extrapolation(query, config, result); !added)
      return propagate_error(added);
  } else if (query.rank_count > 1) {
    result.estimate.terms.push_back(make_rank_term(query.rank_count));
  }
  return result;
}

}  // namespace jobfit
