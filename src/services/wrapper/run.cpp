#include "services/wrapper/run.hpp"

#include <sys/wait.h>

#include "services/wrapper/recorder.hpp"

namespace jobfit {

RunResult measure_command(const RunRequest& request) {
  // Both are static, because a blocked recorder thread may use them until the program exits.
  static Supervisor supervisor;
  static Recorder recorder(request, supervisor);

  if (const Result<> launched = supervisor.launch_command(request.command); !launched) {
    const bool is_missing = launched.error().code == std::errc::no_such_file_or_directory;
    supervisor.stop_probe();
    return {W_EXITCODE(is_missing ? 127 : 126, 0), propagate_error(launched)};
  }
  if (!request.keep_descriptors) supervisor.release_descriptors();
  const Result<> started = recorder.start_recording();
  const int status =
      supervisor.wait_for_command([](int signal_number) { recorder.record_signal(signal_number); });
  auto report = started.and_then([&] { return recorder.finish_recording(status); });
  supervisor.stop_probe();
  if (!report) report = make_error("the command was not measured: {}", report.error().message);
  return {status, std::move(report)};
}

}  // namespace jobfit
