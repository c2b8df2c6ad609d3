#include "services/agent/agent.hpp"

#include "commands/core_commands.hpp"
#include "render/terminal.hpp"
#include "services/agent/recording.hpp"

namespace jobfit {
namespace {

struct AgentOptions {
  AgentRequest request{.sanitize_text = sanitize_text};
  std::optional<std::string> replay_file;
};

int print_replay(const std::vector<ReplayedAction>& actions) {
  for (const auto& [job, action] : actions) {
    get_stdout().print_line(sanitize_text(
        fmt("{} {} of {} ({}). {}", format_utc_time(floor<std::chrono::seconds>(action.time)),
            describe_action(action, "job " + job.id), job.user, get_enum_name(action.cause),
            action.evidence)));
  }
  if (actions.empty()) print_message("this policy would have ended no job");
  return kExitSuccess;
}

}  // namespace

Command make_agent_command() {
  const auto options = std::make_shared<AgentOptions>();
  AgentRequest& request = options->request;
  return {
      .name = "agent",
      .summary = "Measure every job on this node, and guard the node against running out of memory",
      .examples =
          "  jobfit agent                   record, and log what the guards would do\n"
          "  jobfit agent --enforce         also let the memory guard end jobs\n"
          "  JOBFIT_CONFIG=strict.toml jobfit agent --replay node7.jsonl",
      .options = {{"--enforce", "", "Let the memory guard end jobs", &request.enforce},
                  {"--store", "DIR", "Keep records in this store", &request.store},
                  {"--metrics", "[HOST:]PORT", "Serve Prometheus metrics", &request.metrics},
                  {"--record", "FILE", "Append what the memory guard sees to FILE",
                   &request.recording},
                  {"--replay", "FILE", "Say what the configured policy would do to a recording",
                   &options->replay_file},
                  {"--proc", "DIR", "Read this in place of /proc", &request.proc}},
      .action = [options] {
        return Config::load().and_then([&](const Config& config) -> Result<int> {
          if (!options->replay_file) return std::unexpected(run_agent(options->request, config));
          return replay_recording(*options->replay_file, MemoryPolicy::from_config(config))
              .transform(print_replay);
        });
      }};
}

}  // namespace jobfit
