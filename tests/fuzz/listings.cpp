// Fuzzes the parsers of the scheduler commands' output. The first byte of the input selects the
// scheduler. The rest is the output of each command in turn, separated by form feeds.

#include "analysis/resize/queued_request.hpp"
#include "base/string_scanning.hpp"
#include "base/subprocess.hpp"
#include "schedulers/activity.hpp"
#include "schedulers/backend.hpp"
#include "schedulers/client.hpp"
#include "schedulers/kept_limit.hpp"
#include "schedulers/queue.hpp"

namespace {

using namespace jobfit;

// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables)
std::string_view remaining_outputs;

// squeue is asked to end its free-text fields with a random terminator. A tab stands for it.
std::string insert_terminator(std::string_view output, const SubprocessSpec& spec) {
  const auto format = std::ranges::find_if(
      spec.arguments, [](const std::string& argument) { return argument.contains(",Name:"); });
  if (format == spec.arguments.end()) return std::string(output);
  const std::string_view terminator = get_text_after(*format, ",Name:");
  std::string result;
  for (const char& character : output)
    result += character == '\t' ? terminator : std::string_view(&character, 1);
  return result;
}

void fuzz_queue(Scheduler scheduler, const Config& config) {
  const QueueQuery query{.scheduler = scheduler};
  const auto jobs = list_queued_jobs(query, config);
  if (!jobs || jobs->empty()) return;
  QueuedJob job = jobs->front();
  job.script_path.clear();
  std::ignore = read_job_details(query, job);
  std::ignore = parse_queued_request(scheduler, job.arguments, config);
}

void fuzz_allocation(const SchedulerBackend& backend, const Config& config) {
  const JobContext job{.scheduler = backend.scheduler, .id = "1"};
  Allocation allocation{.user = "ann", .job = job};
  if (backend.query_allocation != nullptr)
    allocation = backend.query_allocation(job.id, Seconds(1)).value_or(allocation);
  const KeptLimitSupport* support = backend.kept_limit;
  if (support == nullptr) return;
  if (support->query_max_request != nullptr) std::ignore = support->query_max_request(allocation);
  std::ignore = support->query_requeue_options(job, kGiB, config);
}

}  // namespace

// The linker prefers this definition to the library's, so no command is started.
Result<SubprocessResult> jobfit::run_subprocess(const SubprocessSpec& spec) {
  std::string output = insert_terminator(get_text_before(remaining_outputs, "\f"), spec);
  remaining_outputs = get_text_after(remaining_outputs, "\f");
  if (!spec.on_output) return SubprocessResult{.output = std::move(output)};
  spec.on_output(output);
  return SubprocessResult{};
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const Config config;
  static const ParseSettings settings = make_parse_settings(config).value();
  if (size == 0) return 0;
  const auto backends = get_backends();
  const SchedulerBackend& backend = *backends[static_cast<unsigned char>(*data) % backends.size()];
  const auto replay_outputs = [&](auto query) {
    remaining_outputs = {data + 1, size - 1};
    query();
  };
  replay_outputs([&] { fuzz_queue(backend.scheduler, config); });
  replay_outputs([&] { fuzz_allocation(backend, config); });
  replay_outputs([&] { std::ignore = query_activity(backend.scheduler, config); });
  replay_outputs([&] { std::ignore = query_nodes(backend.scheduler, settings); });
  replay_outputs([&] { std::ignore = backend.diagnose_site({}); });
  return 0;
}
