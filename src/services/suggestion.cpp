#include "services/suggestion.hpp"

#include <unistd.h>

#include "schedulers/submit_command.hpp"

namespace jobfit {

Result<std::optional<Bytes>> compute_input_size(std::span<const std::string> paths) {
  if (paths.empty()) return std::nullopt;
  double total = 0;
  Result<> status;
  const auto add_file = [&](const Path& file) {
    std::error_code error;
    total += static_cast<double>(file_size(file, error));
    if (error)
      status = make_error("cannot find the size of {}: {}", file.native(), error.message());
  };
  for (const std::string& path : paths) {
    if (const auto listed = for_each_file(path, add_file); !listed) return propagate_error(listed);
  }
  return status.transform([&] { return std::optional(Bytes::from_double(total)); });
}

Result<> record_submission(JobAttempt job, const Spool& spool) {
  job.user = get_user_name(geteuid());
  job.submit = floor<std::chrono::seconds>(now());
  return spool.write_note({std::move(job)});
}

Result<UserModel> find_user_model(const std::string& user, SpoolScan spool_scan,
                                  const std::optional<std::string>& store_override,
                                  const Config& config) {
  const auto store = locate_store(store_override, config);
  return store ? load_user_model(*store, user, spool_scan) : UserModel();
}

std::optional<predict::Prediction> predict_demand(const JobAttempt& job,
                                                  const std::optional<std::string>& store_override,
                                                  const Config& config, bool is_request_per_core) {
  const auto user_model = find_user_model(job.user, SpoolScan::bounded, store_override, config);
  if (!user_model) return std::nullopt;
  return user_model->predict(job, {.is_request_per_core = is_request_per_core});
}

}  // namespace jobfit
