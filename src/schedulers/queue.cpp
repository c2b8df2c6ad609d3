#include "schedulers/queue.hpp"

#include <sys/stat.h>

#include "base/local_time.hpp"
#include "base/regular_file.hpp"
#include "base/string_scanning.hpp"
#include "schedulers/submit_command.hpp"

namespace jobfit {
namespace {

const QueueReader& get_queue_reader(Scheduler scheduler) {
  // In the order of Scheduler.
  static constexpr std::array kReaders{&lsf::kQueueReader, &pbs::kQueueReader, &pbs::kQueueReader,
                                       &slurm::kQueueReader, &gridengine::kQueueReader};
  static_assert(kReaders.size() == get_enum_names(Scheduler()).size());
  return *kReaders[std::to_underlying(scheduler)];
}

}  // namespace

Result<std::vector<QueuedJob>> list_queued_jobs(const QueueQuery& query, const Config& config) {
  auto jobs = get_queue_reader(query.scheduler).list_jobs(query, config);
  if (!jobs) return jobs;
  // The IDs become arguments of commands, and an environment variable can widen a listing.
  std::erase_if(*jobs, [&](const QueuedJob& job) {
    return !starts_with_digit(job.id) || job.user.empty() ||
           (!query.user.empty() && job.user != query.user);
  });
  return jobs;
}

QueuedJobDetails read_job_details(const QueueQuery& query, const QueuedJob& job) {
  return get_queue_reader(query.scheduler).read_details(query, job);
}

std::optional<std::string> read_unmodified_script(const Path& path,
                                                  std::optional<Timestamp> submit) {
  auto text = read_regular_file(path, kMaxScriptSize);
  struct stat status{};
  const bool is_unmodified = stat(path.c_str(), &status) == 0 &&
                             Timestamp(std::chrono::seconds(status.st_mtime)) <= submit;
  return is_unmodified ? std::move(text) : std::nullopt;
}

std::optional<Timestamp> parse_listed_time(std::string_view text) {
  static const TimeZone kLocalZone{};
  return parse_time(text, floor<std::chrono::seconds>(now())).transform([](const ParsedTime& time) {
    return kLocalZone.to_timestamp(time);
  });
}

}  // namespace jobfit
