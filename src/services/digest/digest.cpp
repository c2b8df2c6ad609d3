#include "services/digest/digest.hpp"

#include <ranges>

#include "base/parallel_map.hpp"

namespace jobfit {
namespace {

using Names = std::vector<const JobName*>;

// An entry must free this much of the recipient's wasted memory, or concern this much of their
// core-hours.
constexpr double kMinUsefulFraction = 0.02;

// Names are ranked by an upper bound before they are sized, so more are sized than are listed.
constexpr size_t kMaxCandidateCount = kMaxDigestListLength * 3;

constexpr size_t kDigestBatchSize = 16;

double compute_min_freed_gib_hours(const Digest& digest) {
  return digest.usage.wasted_gib_hours * kMinUsefulFraction;
}

// The `count` of `names` with the highest rank. One without a rank is omitted.
template <class GetRank>
Names select_top_names(const Names& names, size_t count, GetRank get_rank) {
  std::multimap<std::invoke_result_t<GetRank, const JobName&>, const JobName*, std::greater<>>
      ranked;
  for (const JobName* name : names) {
    if (const auto rank = get_rank(*name)) ranked.emplace(rank, name);
  }
  return {std::from_range, ranked | std::views::values | std::views::take(count)};
}

// The names that may get an entry, without duplicates: the killed ones, latest first, and then
// those that may free memory or cores.
Names select_candidates(const Digest& digest, const JobNames& names_by_user) {
  Names names;
  for (const ReportRow& user : digest.users) {
    const auto entry = names_by_user.find(user.key);
    if (entry == names_by_user.end()) continue;
    for (const JobName& name : entry->second) {
      if (!digest.managed || name.is_allowed_by(*digest.managed)) names.push_back(&name);
    }
  }
  Names selected =
      select_top_names(names, kMaxDigestListLength * 2, std::mem_fn(&JobName::find_last_kill_time));
  const auto add_top_names = [&](auto get_rank) {
    for (const JobName* name : select_top_names(names, kMaxCandidateCount, get_rank)) {
      if (!std::ranges::contains(selected, name)) selected.push_back(name);
    }
  };
  add_top_names([&](const JobName& name) {
    const double hours = name.sum_max_freed_gib_hours();
    return hours > compute_min_freed_gib_hours(digest) ? std::optional(hours) : std::nullopt;
  });
  add_top_names([&](const JobName& name) {
    const double hours = name.sum_issue_core_hours();
    return hours > 0 ? std::optional(hours) : std::nullopt;
  });
  return selected;
}

// Lost runs are always worth an entry.
bool is_useful(const ResourceChanges& changes, const JobName& name, const Digest& digest) {
  const auto loses_runs = [](const ResourceReason& reason) {
    return reason.issue == ResourceIssue::timeout || reason.issue == ResourceIssue::hung;
  };
  return std::ranges::any_of(changes.reasons, loses_runs) ||
         (changes.has_change() &&
          name.sum_issue_core_hours() > digest.usage.core_hours * kMinUsefulFraction);
}

void fill_lists(Digest& digest, const Names& candidates, const AdviceContext& context) {
  std::vector<std::pair<const JobName*, NameAdvice>> entries;
  std::multiset<double, std::greater<>> freed_gib_hours;
  for (const JobName* name : candidates) {
    if (auto advice = make_name_advice(*name, compute_min_freed_gib_hours(digest), context)) {
      freed_gib_hours.insert(advice->freed_gib_hours);
      entries.emplace_back(name, std::move(*advice));
    }
  }
  const double min_listed_gib_hours =
      entries.size() < kMaxDigestListLength
          ? 0
          : *std::next(freed_gib_hours.begin(), kMaxDigestListLength - 1);
  std::multimap<double, NameAdvice, std::greater<>> other_changes;
  for (auto& [name, advice] : entries) {
    if (advice.freed_gib_hours > 0 && advice.freed_gib_hours >= min_listed_gib_hours &&
        digest.reductions.size() < kMaxDigestListLength) {
      digest.reductions.push_back(std::move(advice));
    } else if (advice.last_kill && digest.kills.size() < kMaxDigestListLength) {
      digest.kills.push_back(std::move(advice));
    } else if (!advice.request && is_useful(advice.changes, *name, digest)) {
      other_changes.emplace(name->sum_issue_core_hours(), std::move(advice));
    }
  }
  std::ranges::stable_sort(digest.reductions, std::greater(), &NameAdvice::freed_gib_hours);
  digest.other_changes.append_range(other_changes | std::views::values |
                                    std::views::take(kMaxDigestListLength));
}

}  // namespace

Result<> load_digest_advice(std::span<Digest> digests, Engine& engine, const Path& store,
                            const Config& config) {
  if (digests.empty()) return {};
  const Scope scope{.since = digests.front().since};
  auto saving_candidates = find_saving_candidates(engine, scope);
  if (!saving_candidates) return propagate_error(saving_candidates);
  auto samples = query_run_samples(engine, scope);
  if (!samples) return propagate_error(samples);
  const JobNames names = group_by_name(std::move(*saving_candidates), std::move(*samples));

  std::vector<Names> candidates;
  for (const Digest& digest : digests) candidates.push_back(select_candidates(digest, names));
  const Names all_candidates(std::from_range, candidates | std::views::join);
  const auto histories = NameHistories::load(engine, all_candidates, *scope.since, store);
  if (!histories) return propagate_error(histories);

  RequestAdvisor advisor(store, config);
  const auto fill = [&](size_t index) {
    fill_lists(digests[index], candidates[index], {*histories, advisor, config});
  };
  for_each_in_parallel(digests.size(), kDigestBatchSize, fill);
  return {};
}

std::vector<AdviceRow> make_digest_rows(const Digest& digest, Timestamp time) {
  const AdviceRow mail{time, digest.login, digest.managed.has_value(), digest.login};
  std::vector<AdviceRow> rows;
  for (const auto* list : {&digest.reductions, &digest.kills, &digest.other_changes}) {
    for (const NameAdvice& advice : *list) rows.append_range(make_advice_rows(advice, mail));
  }
  if (rows.empty() && !digest.managed) rows.push_back(mail);
  return rows;
}

}  // namespace jobfit
