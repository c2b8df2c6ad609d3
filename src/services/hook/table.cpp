#include "services/hook/table.hpp"

#include <ranges>
#include <set>

#include "base/text.hpp"
#include "services/hook/review.hpp"
#include "services/hook/site_qualification.hpp"
#include "services/node_sizes.hpp"
#include "services/suggestion.hpp"
#include "store/layout.hpp"
#include "store/model_file.hpp"

namespace jobfit {
namespace {

// In a table of version 2, every lower size is a reservation under a kept limit. A job_submit.lua
// that cannot keep limits ignores such a table.
constexpr std::string_view kHeader = "jobfit table ";
constexpr size_t kMaxRowCount =
    400;  // The controller reads a user's whole file at each submission.

std::int64_t to_mebibytes(std::optional<Bytes> size) {
  return std::llround(size.value_or(Bytes()) / kMiB);
}

class HookTableFormatter {
 public:
  HookTableFormatter(Scheduler scheduler, const Path& store, const Config& config)
      : scheduler_(scheduler),
        rules_(load_hook_policy(scheduler, config, store.native())),
        nodes_(get_cached_node_sizes(scheduler, config)) {}

  const HookPolicy& rules() const { return rules_; }

  // Row format: name hash, cores, requested MiB, MiB to set, message. A size of 0 means none, and
  // -1 as the size to set rejects the job.
  std::string format_table(const predict::UserModelView& user_model) const {
    std::string text =
        fmt("{}{}\nqueues {}\n", kHeader, rules_.is_limit_kept ? 2 : 1, join(rules_.queues, " "));
    std::set<std::tuple<FeatureHash, int, std::int64_t>> seen_keys;
    for (const predict::TrainingExample& example : user_model.examples | std::views::reverse) {
      if (!example.has_memory() || !predict::is_known(example.features.cores) ||
          seen_keys.size() >= kMaxRowCount)
        continue;
      predict::JobFeatures features = example.features;
      features.input_size = predict::kUnknown;
      for (const predict::LogValue request : {example.features.request, predict::kUnknown}) {
        features.request = request;
        const JobAttempt job = make_job(features);
        if (!seen_keys.emplace(features.name, *job.cores.request, to_mebibytes(job.memory.request))
                 .second)
          continue;
        // Only per-core requests have an allocation ratio, and a row cannot be limited to those.
        if (job.memory.request && example.allocation_ratio != 0) continue;
        const auto prediction = predict::predict_requests(
            features, job.memory.request, 1, user_model, make_prediction_options(rules_, {}));
        const auto recommendation = recommend_resources({.job = job,
                                                         .nodes = nodes_,
                                                         .prediction = &prediction,
                                                         .site_bounds = rules_.bounds,
                                                         .must_fit = true});
        const HookDecision decision = decide_hook_action(
            job, prediction, recommendation.value_or(Recommendation()), rules_, {});
        if (decision.message.empty()) continue;
        const auto granted =
            decision.memory_request.transform([](const MemoryRequest& memory_request) {
              return round_up(
                  memory_request.is_limit_kept ? memory_request.request : memory_request.limit,
                  kMiB);
            });
        text += fmt("{} {} {} {} {}\n", features.name, *job.cores.request,
                    to_mebibytes(job.memory.request),
                    decision.is_rejected ? -1 : to_mebibytes(granted), decision.message);
      }
    }
    return text;
  }

 private:
  JobAttempt make_job(const predict::JobFeatures& features) const {
    JobAttempt job{.scheduler = scheduler_,
                   .cores = {.request = static_cast<int>(
                                 std::lround(std::exp(std::min(features.cores, 16.0F))))}};
    if (predict::is_known(features.request))
      job.memory.request = kMiB * to_mebibytes(predict::to_bytes(features.request));
    return job;
  }

  Scheduler scheduler_;
  HookPolicy rules_;
  NodeSizes nodes_;
};

// A user who is no longer covered must not keep an old table.
void remove_stale_tables(const Path& output_directory, const std::set<std::string>& current_names) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(output_directory, ignored)) {
    const Path& file = entry.path();
    const std::string name = file.filename();
    if (!current_names.contains(name) && parse_number<uid_t>(name) &&
        read_file(file, kMiB).value_or("").starts_with(kHeader)) {
      remove(file, ignored);
    }
  }
}

}  // namespace

Result<int> write_hook_table(Scheduler scheduler, const Path& store, const Path& output_directory,
                             const Config& config) {
  const auto model = read_model(StoreLayout::get_model_path(StoreLayout{store}.history()));
  if (!model) return propagate_error(model);
  if (const auto created = make_directory(output_directory, 0750); !created)
    return propagate_error(created);
  const HookTableFormatter formatter(scheduler, store, config);
  std::set<std::string> file_names;
  for (const auto& [user, history] : model->users) {
    const auto uid = find_user_id(user);
    if (!uid || !is_user_covered(formatter.rules(), user)) continue;
    const std::string& name = *file_names.insert(std::to_string(*uid)).first;
    const auto saved =
        replace_file(output_directory / name, formatter.format_table(model->get_user_view(user)),
                     0640, Sync::no);
    if (!saved) return propagate_error(saved);
  }
  remove_stale_tables(output_directory, file_names);
  return static_cast<int>(file_names.size());
}

}  // namespace jobfit
