#include "services/digest/job_names.hpp"

#include <ranges>

#include "model/name_pattern.hpp"
#include "services/report/saving.hpp"

namespace jobfit {
namespace {

std::string make_label(const JobName& name) {
  if (name.candidates.empty()) return {};
  const auto [first, last] =
      std::ranges::minmax_element(name.candidates, {}, &SavingCandidate::label);
  return format_name_pattern(first->label, last->label);
}

// The labels that could be mistaken for `label`: itself, and those with the same text before the
// "*" and a shorter text after it.
std::vector<std::string> list_covering_labels(const std::string& label) {
  std::vector labels{label};
  const size_t wildcard_index = label.find('*');
  if (wildcard_index == std::string::npos || wildcard_index == 0) return labels;
  for (size_t index = wildcard_index + 2; index <= label.size(); ++index)
    labels.push_back(label.substr(0, wildcard_index + 1) + label.substr(index));
  return labels;
}

std::vector<JobName> merge_ambiguous_names(std::vector<JobName> names) {
  std::ranges::stable_sort(names, {}, [](const JobName& name) { return name.label.size(); });
  std::map<std::string, JobName> names_by_label;
  for (JobName& name : names) {
    const std::vector<std::string> labels = list_covering_labels(name.label);
    const auto covering = std::ranges::find_if(
        labels, [&](const std::string& label) { return names_by_label.contains(label); });
    if (covering == labels.end()) {
      names_by_label.emplace(labels.front(), std::move(name));
      continue;
    }
    JobName& target = names_by_label.at(*covering);
    target.patterns.merge(name.patterns);
    target.candidates.append_range(name.candidates | std::views::as_rvalue);
    target.samples.append_range(name.samples | std::views::as_rvalue);
  }
  return {std::from_range, names_by_label | std::views::values | std::views::as_rvalue};
}

}  // namespace

std::int64_t JobName::count_kills() const {
  std::map<std::tuple<std::int64_t, std::string_view, std::string_view>, std::int64_t> counts;
  for (const RunSample& sample : samples) {
    if (sample.kill_count > 0)
      counts[{sample.name_pattern, sample.account, sample.group}] = sample.kill_count;
  }
  return std::ranges::fold_left(counts | std::views::values, std::int64_t{0}, std::plus());
}

std::optional<Timestamp> JobName::find_last_kill_time() const {
  std::optional<Timestamp> time;
  for (const RunSample& sample : samples) {
    if (sample.kill_count > 0) time = std::max(time, sample.last_time);
  }
  return time;
}

double JobName::sum_max_freed_gib_hours() const {
  return std::ranges::fold_left(candidates | std::views::transform(compute_max_freed_gib_hours),
                                0.0, std::plus());
}

double JobName::sum_issue_core_hours() const {
  return std::ranges::fold_left(candidates, 0.0, [](double sum, const SavingCandidate& candidate) {
    return sum + candidate.issue_core_hours.value_or(0);
  });
}

bool JobName::is_allowed_by(const AccessScope& access) const {
  return std::ranges::all_of(samples, [&](const RunSample& sample) {
    return access.allows_job(user, sample.account, sample.group);
  });
}

JobNames group_by_name(std::vector<SavingCandidate> candidates, std::vector<RunSample> samples) {
  std::map<std::pair<std::string, std::int64_t>, JobName> by_pattern;
  for (RunSample& sample : samples)
    by_pattern[{sample.user, sample.name_pattern}].samples.push_back(std::move(sample));
  std::ranges::sort(candidates, {}, &SavingCandidate::kind);
  for (SavingCandidate& candidate : candidates) {
    const auto entry = by_pattern.find({candidate.kind.user, candidate.kind.name_pattern});
    if (entry != by_pattern.end()) entry->second.candidates.push_back(std::move(candidate));
  }
  JobNames names;
  for (auto& [key, name] : by_pattern) {
    name.user = key.first;
    name.label = make_label(name);
    name.patterns = {key.second};
    names[key.first].push_back(std::move(name));
  }
  for (auto& user_names : names | std::views::values)
    user_names = merge_ambiguous_names(std::move(user_names));
  return names;
}

}  // namespace jobfit
