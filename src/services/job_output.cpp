#include "services/job_output.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/host.hpp"
#include "base/string_scanning.hpp"
#include "model/job_id.hpp"
#include "schedulers/traits.hpp"

namespace jobfit {
namespace {

constexpr off_t kTailSize = off_t{4} << 20;
constexpr size_t kBufferSize = size_t{120} << 10;

// Clocks differ, and some schedulers copy the output after the job has ended.
constexpr std::chrono::minutes kModificationTimeTolerance{10};

enum class Authorship { this_job, earlier_job, later_job };

// Jobs may share a file whose name has no job ID.
Authorship check_authorship(const Path& path, const JobRecord& record) {
  const JobAttempt& job = record.job;
  const std::string name = path.filename();
  std::error_code error;
  const auto modified = std::chrono::file_clock::to_sys(last_write_time(path, error));
  if (error || name.contains(get_leading_digits(job.id))) return Authorship::this_job;
  if (job.start && modified < *job.start - kModificationTimeTolerance)
    return Authorship::earlier_job;
  return job.end && modified > *job.end + kModificationTimeTolerance ? Authorship::later_job
                                                                     : Authorship::this_job;
}

std::string expand_default_name(std::string_view pattern, const JobAttempt& job) {
  std::string name(consume_until(pattern, '%'));
  while (!pattern.empty()) {
    name += pattern.front() == 'j' ? strip_server_suffix(job.id) : std::string_view(job.name);
    pattern.remove_prefix(1);
    name += consume_until(pattern, '%');
  }
  return name;
}

}  // namespace

std::optional<OutputScan> scan_output_file(const Path& path,
                                           const std::shared_ptr<const SignatureSet>& signatures,
                                           OutputScope scope) {
  if (std::error_code ignored; !is_regular_file(path, ignored)) return std::nullopt;
  const auto file = open_file(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  struct stat status{};
  if (!file || fstat(file->get(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  const bool is_tail = scope == OutputScope::tail && status.st_size > kTailSize;
  off_t offset = is_tail ? status.st_size - kTailSize : 0;
  OutputScanner scanner(signatures);
  const auto buffer = std::make_unique_for_overwrite<char[]>(kBufferSize);
  while (offset < status.st_size) {
    const ssize_t count = TEMP_FAILURE_RETRY(pread(file->get(), buffer.get(), kBufferSize, offset));
    if (count < 0) return std::nullopt;
    if (count == 0) break;
    scanner.add_text({buffer.get(), static_cast<size_t>(count)});
    offset += count;
  }
  scanner.finish(path.native());
  OutputScan scan = scanner.get_last_scan();
  for (auto* error : {&scan.memory_error, &scan.survived_error, &scan.other_error}) {
    if (*error && is_tail) (*error)->line_number = 0;
  }
  return scan;
}

void read_job_output(JobRecord& record, const std::shared_ptr<const SignatureSet>& signatures,
                     OutputScope scope) {
  Evidence& evidence = record.evidence;
  // Without an error_path, standard error goes to the output_path.
  const std::string error_path(coalesce_values(evidence.error_path, evidence.output_path));
  for (const std::string& name : {error_path, evidence.output_path}) {
    if (name.empty()) continue;
    const Path path = Path(evidence.working_directory) / name;
    const bool is_scanned =
        evidence.output_scan && std::ranges::contains(evidence.output_scan->files, path.native());
    const Authorship authorship = check_authorship(path, record);
    if (is_scanned || authorship == Authorship::earlier_job ||
        (authorship == Authorship::later_job && scope == OutputScope::tail)) {
      continue;
    }
    auto scan = scan_output_file(path, signatures, scope);
    if (!scan) continue;
    scan->is_modified_later = authorship == Authorship::later_job;
    scan->includes_stderr = name == error_path && !scan->is_modified_later;
    add_output_scan(evidence, std::move(*scan));
  }
}

void set_default_output_paths(JobRecord& record) {
  Evidence& evidence = record.evidence;
  if (!evidence.output_path.empty() || !evidence.error_path.empty()) return;
  std::string_view patterns = get_traits(record.job.scheduler).default_output_names;
  for (std::string* path : {&evidence.output_path, &evidence.error_path}) {
    const std::string name = expand_default_name(consume_word(patterns), record.job);
    if (name.empty() || name.contains('/')) return;
    // If the job's directory is unknown, it may be the current one or the home directory.
    const Path home_path = Path(get_environment_variable("HOME").value_or("")) / name;
    std::error_code ignored;
    *path = evidence.working_directory.empty() && exists(home_path, ignored) &&
                    !std::filesystem::exists(name, ignored)
                ? home_path.native()
                : name;
  }
}

bool has_unexplained_failure(const JobAttempt& job) {
  return job.state ? job.state == State::failed : job.exit_code > 0;
}

}  // namespace jobfit
