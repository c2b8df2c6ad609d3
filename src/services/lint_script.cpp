#include "services/lint_script.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "analysis/script/script_job.hpp"
#include "base/regular_file.hpp"
#include "schedulers/submit_command.hpp"
#include "services/node_sizes.hpp"
#include "services/suggestion.hpp"

namespace jobfit {
namespace {

bool command_has_directives(const Submission& submission) {
  if (!submission.is_command || get_syntax(submission.scheduler).requires_stdin == nullptr)
    return false;
  const std::string text =
      read_regular_file(submission.operands.front(), kMaxScriptSize).value_or("");
  return detect_script_scheduler(text, submission.scheduler) == submission.scheduler;
}

std::optional<predict::Prediction> predict_submission_demand(const Submission& submission,
                                                             const Config& config) {
  const JobAttempt job = make_script_job(submission);
  if (job.name.empty()) return std::nullopt;
  return predict_demand(job, std::nullopt, config, requests_memory_per_core(submission));
}

}  // namespace

LintFacts collect_lint_facts(const Submission& submission, const Config& config,
                             bool with_history) {
  return {.nodes = get_current_node_sizes(submission.scheduler, config),
          .prediction = with_history ? predict_submission_demand(submission, config) : std::nullopt,
          .command_has_directives = command_has_directives(submission)};
}

Result<> replace_script(const Submission& submission, std::string_view text) {
  std::error_code error;
  const Path file = std::filesystem::canonical(submission.file, error);
  struct stat status{};
  if (error || stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return make_error("cannot change {}: it is not a regular file", submission.file);
  }
  if (access(file.c_str(), W_OK) != 0) return make_errno_error("cannot change {}", submission.file);
  if (read_file(file, kMaxScriptSize).value_or("") != submission.script) {
    return make_error("{} changed while it was being checked", submission.file);
  }
  const mode_t previous_umask = umask(0);
  const Result<> replaced = replace_file(file, text, status.st_mode & 0777, Sync::to_disk);
  umask(previous_umask);
  // Only root can restore another owner, but any member of the group can restore the group.
  if (replaced && chown(file.c_str(), status.st_uid, status.st_gid) != 0) {
    std::ignore = chown(file.c_str(), geteuid(), status.st_gid);
  }
  return replaced;
}

}  // namespace jobfit
