#include "base/subprocess.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <experimental/scope>
#include <thread>

#include "base/host.hpp"
#include "base/text.hpp"

namespace jobfit {
namespace {

// `streams` are the parent's ends of the child's standard input, output and error.
struct ChildProcess {
  pid_t pid = 0;
  std::array<Fd, 3> streams;
};

std::vector<std::string> make_environment(std::vector<std::string> variables) {
  const size_t override_count = variables.size();
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('=') + 1);
    const auto has_same_name = [&](const std::string& variable) {
      return variable.starts_with(name);
    };
    if (std::ranges::none_of(std::span(variables).first(override_count), has_same_name))
      variables.emplace_back(text);
  }
  return variables;
}

Result<ChildProcess> spawn_child(const SubprocessSpec& spec) {
  ChildProcess child;
  std::array<Fd, 3> child_ends;
  for (size_t stream = 0; stream < child_ends.size(); ++stream) {
    // Standard input is a socket, so that a write after the child exits raises no SIGPIPE.
    std::array<int, 2> ends{};
    if ((stream == STDIN_FILENO ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data())
                                : pipe2(ends.data(), O_CLOEXEC)) != 0) {
      return make_errno_error("cannot run {}", spec.arguments.front());
    }
    child.streams[stream] = Fd(ends[0]);
    child_ends[stream] = Fd(ends[1]);
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int stream = 0; stream < 3; ++stream) {
    posix_spawn_file_actions_adddup2(&actions, child_ends[stream].get(), stream);
  }
  const auto environment = make_environment(spec.environment);
  const int error = posix_spawnp(&child.pid, spec.arguments.front().c_str(), &actions, nullptr,
                                 make_argv(spec.arguments).data(), make_argv(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  errno = error;
  if (error != 0) return make_errno_error("cannot run {}", spec.arguments.front());
  return child;
}

// Writes the input and reads the output until end of file. Returns false on timeout.
bool communicate_with_child(ChildProcess& child, const SubprocessSpec& spec,
                            SubprocessResult& result) {
  auto& [input, output, errors] = child.streams;
  std::string_view unsent = spec.input;
  std::array<char, 65536> buffer;
  const auto read_stream = [&](Fd& stream) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(stream.get(), buffer.data(), buffer.size()));
    if (count <= 0) stream = Fd();
    return std::string_view(buffer.data(), std::max<ssize_t>(count, 0));
  };
  while (output || errors) {
    if (unsent.empty()) input = Fd();
    std::array<pollfd, 3> poll_fds{
        {{input.get(), POLLOUT, 0}, {output.get(), POLLIN, 0}, {errors.get(), POLLIN, 0}}};
    const int timeout_ms = static_cast<int>(spec.timeout.count() * 1000);
    if (TEMP_FAILURE_RETRY(poll(poll_fds.data(), poll_fds.size(), timeout_ms)) <= 0) return false;
    if (poll_fds[0].revents != 0) {
      const ssize_t sent =
          send(input.get(), unsent.data(), unsent.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
      unsent.remove_prefix(sent >= 0 ? sent : (errno == EAGAIN ? 0 : unsent.size()));
    }
    if (poll_fds[1].revents != 0 && spec.on_output) spec.on_output(read_stream(output));
    if (poll_fds[1].revents != 0 && !spec.on_output) result.output += read_stream(output);
    if (poll_fds[2].revents != 0) result.error_output += read_stream(errors);
  }
  return true;
}

std::optional<int> wait_for_exit(pid_t pid, Seconds timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  int status = 0;
  for (Seconds delay{50e-6}; waitpid(pid, &status, WNOHANG) == 0; delay *= 1.5) {
    if (std::chrono::steady_clock::now() > deadline) return std::nullopt;
    std::this_thread::sleep_for(delay);
  }
  return status;
}

}  // namespace

Result<SubprocessResult> run_subprocess(const SubprocessSpec& spec) {
  // With SIGCHLD ignored, the kernel would discard the exit status.
  struct sigaction disposition{};
  sigaction(SIGCHLD, nullptr, &disposition);
  const bool is_ignored = disposition.sa_handler == SIG_IGN;
  if (is_ignored) std::signal(SIGCHLD, SIG_DFL);
  const std::experimental::scope_exit restore([&] {
    if (is_ignored) std::signal(SIGCHLD, SIG_IGN);
  });
  auto child = spawn_child(spec);
  if (!child) return propagate_error(child);
  SubprocessResult result;
  const auto status = communicate_with_child(*child, spec, result)
                          ? wait_for_exit(child->pid, spec.timeout)
                          : std::nullopt;
  if (!status) {
    kill(child->pid, SIGKILL);
    waitpid(child->pid, nullptr, 0);
    return make_error("{} timed out after {}", spec.arguments.front(),
                      format_approx_duration(spec.timeout));
  }
  result.exit_code = decode_wait_status(*status);
  return result;
}

Result<std::string> capture_output(const SubprocessSpec& spec) {
  auto result = run_subprocess(spec);
  if (!result) return propagate_error(result);
  if (result->exit_code == 0) return std::move(result->output);
  return make_error("{} failed with status {}: {}", spec.arguments.front(), result->exit_code,
                    trim(result->error_output));
}

std::optional<Path> find_program(std::string_view name) {
  const std::string directories = get_environment_variable("PATH").value_or("");
  for (const std::string_view directory : split(directories, ':')) {
    Path candidate = Path(directory) / name;
    if (!directory.empty() && access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  return std::nullopt;
}

int decode_wait_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

std::vector<char*> make_argv(const std::vector<std::string>& arguments) {
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (const std::string& argument : arguments)
    pointers.push_back(const_cast<char*>(argument.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace jobfit
