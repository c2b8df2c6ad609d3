#include "services/jobs/failure_selection.hpp"

#include <map>

#include "analysis/usage/job_selection.hpp"
#include "analysis/verdict/classification.hpp"
#include "base/string_scanning.hpp"
#include "model/attempt_matching.hpp"
#include "model/job_id.hpp"
#include "services/ingest/output_attribution.hpp"

namespace jobfit {
namespace {

constexpr std::string_view kOutputFormat = "program output";

// Whether the file's name has the ID as a whole number, as in train-48213.err.
bool has_job_id(std::string_view path, std::string_view job_id) {
  const std::string_view name = get_base_name(path);
  const std::string_view id = strip_server_suffix(job_id);
  for (size_t offset = id.empty() ? std::string_view::npos : name.find(id);
       offset != std::string_view::npos; offset = name.find(id, offset + 1)) {
    if ((offset == 0 || !is_digit(name[offset - 1])) &&
        !starts_with_digit(name.substr(offset + id.size()))) {
      return true;
    }
  }
  return false;
}

// The first two numbers of an ID, which are its job number and its array index. Either may be
// empty.
using IdNumbers = std::pair<std::string_view, std::string_view>;

IdNumbers parse_id_numbers(std::string_view id) {
  const std::string_view number = get_leading_digits(id);
  if (number.empty()) return {};
  return {number, get_leading_digits(id.substr(std::min(number.size() + 1, id.size())))};
}

// Finds the attempt that wrote an output file, without comparing each file with each attempt.
class OwnerIndex {
 public:
  // Attempts may be appended to `attempts` between calls.
  explicit OwnerIndex(std::deque<LoadedAttempt>& attempts) : attempts_(attempts) {}

  // The last attempt whose ID is in the file's name, or whose record is from a sibling file.
  LoadedAttempt* find_named_owner(const std::string& path) {
    for (; indexed_count_ < attempts_.size(); ++indexed_count_) add_attempt(indexed_count_);
    const std::string_view file_job_id = parse_job_id_from_path(path);
    const auto index = file_job_id.empty() ? std::max(find_by_any_id(path), find_by_stem(path))
                                           : find_by_file_job_id(file_job_id);
    return index ? &attempts_[*index] : nullptr;
  }

 private:
  template <class Key>
  using Index = std::map<Key, std::vector<size_t>>;

  void add_attempt(size_t index) {
    const LoadedAttempt& attempt = attempts_[index];
    by_stem_[Path(attempt.origin.file).replace_extension()].push_back(index);
    if (attempt.job.id.empty()) return;
    by_id_[parse_id_numbers(attempt.job.id)].push_back(index);
    by_job_number_[get_leading_digits(attempt.job.id)].push_back(index);
  }

  template <class Key>
  std::optional<size_t> find_last(const Index<Key>& index, const Key& key,
                                  std::function_ref<bool(const LoadedAttempt&)> is_match) const {
    const auto entry = index.find(key);
    if (entry == index.end()) return std::nullopt;
    for (const size_t candidate : entry->second | std::views::reverse) {
      if (is_match(attempts_[candidate])) return candidate;
    }
    return std::nullopt;
  }

  std::optional<size_t> find_by_file_job_id(std::string_view id) const {
    const auto is_match = [&](const LoadedAttempt& attempt) {
      return attempt.job.id == id ||
             (attempt.origin.format != kOutputFormat && matches_job_id(id, attempt.job.id));
    };
    const IdNumbers numbers = parse_id_numbers(id);
    return numbers.second.empty() ? find_last(by_job_number_, numbers.first, is_match)
                                  : find_last(by_id_, numbers, is_match);
  }

  std::optional<size_t> find_by_any_id(std::string_view path) const {
    const auto is_match = [&](const LoadedAttempt& attempt) {
      return has_job_id(path, attempt.job.id);
    };
    std::optional<size_t> last = find_last(by_id_, {}, is_match);  // IDs that are not numeric.
    for (std::string_view rest = get_base_name(path); !rest.empty();) {
      const IdNumbers numbers = parse_id_numbers(rest);
      rest.remove_prefix(std::max<size_t>(numbers.first.size(), 1));
      if (numbers.first.empty()) continue;
      last = std::max({last, find_last(by_id_, numbers, is_match),
                       find_last(by_id_, {numbers.first, {}}, is_match)});
    }
    return last;
  }

  // Siblings differ only in their extension, as job.out and job.err do.
  std::optional<size_t> find_by_stem(const Path& path) const {
    if (std::ranges::any_of(path.extension().native(), is_digit)) return std::nullopt;
    return find_last(by_stem_, Path(path).replace_extension(),
                     [&](const LoadedAttempt& attempt) { return path != attempt.origin.file; });
  }

  std::deque<LoadedAttempt>& attempts_;
  size_t indexed_count_ = 0;
  Index<IdNumbers> by_id_;
  Index<std::string_view> by_job_number_;
  Index<Path> by_stem_;
};

LoadedAttempt* find_only_job(std::deque<LoadedAttempt>& attempts,
                             const UnattributedOutput& output) {
  const std::string_view file_job_id = parse_job_id_from_path(output.path);
  // The user named one job, and a file that names no other.
  const auto is_last_job = [&](const LoadedAttempt& attempt) {
    return attempt.job.id == attempts.back().job.id && attempt.origin.format != kOutputFormat;
  };
  return output.is_argument && file_job_id.empty() && !attempts.empty() &&
                 std::ranges::all_of(attempts, is_last_job)
             ? &attempts.back()
             : nullptr;
}

bool is_failure(const LoadedAttempt& attempt) {
  const Verdict verdict = classify_termination(make_termination_context(attempt)).verdict;
  return is_memory_failure(verdict) || verdict == Verdict::time_limit ||
         attempt.job.state == State::failed || verdict == Verdict::failed;
}

}  // namespace

void join_unattributed_outputs(LoadResult& loaded) {
  OwnerIndex index(loaded.attempts);
  for (UnattributedOutput& output : std::exchange(loaded.outputs, {})) {
    LoadedAttempt* owner = index.find_named_owner(output.path);
    if (owner == nullptr) owner = find_only_job(loaded.attempts, output);
    if (owner == nullptr && !output.scan.has_error() && !is_output_file_name(output.path)) {
      loaded.errors.push_back(std::move(output.error_message));
      continue;
    }
    if (owner == nullptr) {
      owner = &loaded.attempts.emplace_back(
          LoadedAttempt{{.job = {.id = std::string(parse_job_id_from_path(output.path))},
                         .origin = {.file = output.path, .format = kOutputFormat}}});
    }
    add_output_scan(owner->evidence, std::move(output.scan));
  }
}

LoadedAttempt* select_latest_failure(std::deque<LoadedAttempt>& attempts, const std::string& name) {
  const JobFilter filter{.name = name};
  LoadedAttempt* selected = nullptr;
  std::tuple<bool, bool, std::optional<Timestamp>> max_rank;
  for (LoadedAttempt& attempt : attempts) {
    if (attempt.job.name != name && !filter.accepts_job(attempt.job)) continue;
    const std::tuple rank(is_failure(attempt), attempt.job.state != State::pending,
                          get_last_seen(attempt.job));
    if (rank < max_rank) continue;
    max_rank = rank;
    selected = &attempt;
  }
  return selected;
}

}  // namespace jobfit
