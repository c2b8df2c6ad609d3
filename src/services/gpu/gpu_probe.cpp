#include "services/gpu/gpu_probe.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <random>
#include <thread>

#include "base/text.hpp"
#include "measure/gpu/nvml_reader.hpp"
#include "measure/sampler.hpp"

namespace jobfit {
namespace {

constexpr const char* kProbeName = "gpu-probe";
constexpr size_t kMaxMessageSize = size_t{128} * 1024;
constexpr double kCpuBudget = 0.005;
constexpr Seconds kMaxInterval{2};

// The probe's socket is its standard input.
bool send_sample(const GpuSample& sample) {
  std::string text = encode_gpu_sample(sample);
  if (text.size() > kMaxMessageSize)
    text = encode_gpu_sample({.time = sample.time, .error = "NVML lists too many processes"});
  return send(STDIN_FILENO, text.data(), text.size(), MSG_NOSIGNAL) > 0;
}

void send_samples(NvmlReader& reader, Seconds min_interval) {
  std::minstd_rand random(getpid());
  const Seconds start = get_monotonic_seconds();
  for (Seconds cost{};;) {
    const Seconds time = get_monotonic_seconds();
    const Seconds cpu_start = get_thread_cpu_time();
    if (!send_sample(reader.read_sample(time))) return;
    if (time - start > min_interval / 2) cost += (get_thread_cpu_time() - cpu_start - cost) / 16;
    // The jitter keeps the samples out of phase with a training loop.
    const Seconds interval =
        std::max({min_interval, std::min((time - start) / 600, Seconds(1)), cost / kCpuBudget});
    std::this_thread::sleep_for(std::min(interval, kMaxInterval) *
                                std::uniform_real_distribution(0.8, 1.2)(random));
  }
}

// Runs between fork and exec. The socket is the only open descriptor.
void prepare_probe_process(int socket, std::optional<Bytes> address_space_limit) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigset_t signals;  // A signal to the job's process group is not meant for the probe.
  sigfillset(&signals);
  sigprocmask(SIG_SETMASK, &signals, nullptr);
  const int copy = fcntl(socket, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  const int null_device = open("/dev/null", O_WRONLY);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(null_device, stream);
  dup2(copy, STDIN_FILENO);
  const rlimit no_core_dump{};
  setrlimit(RLIMIT_CORE, &no_core_dump);
  if (rlimit limit{}; address_space_limit && getrlimit(RLIMIT_AS, &limit) == 0) {
    limit.rlim_cur = std::min<rlim_t>(limit.rlim_cur, address_space_limit->count());
    setrlimit(RLIMIT_AS, &limit);
  }
}

}  // namespace

Seconds get_monotonic_seconds() { return std::chrono::steady_clock::now().time_since_epoch(); }

std::optional<GpuProbeOptions> GpuProbeOptions::from_config(const Config& config) {
  const auto library = config.get<std::string>("gpu.library");
  if (config.get<bool>("gpu.measure") == false || (!library && access("/dev/nvidiactl", F_OK) != 0))
    return std::nullopt;
  GpuProbeOptions options;
  if (library) options.library = *library;
  if (const auto timeout = config.get<double>("gpu.timeout_seconds"))
    options.timeout = Seconds(*timeout);
  return options;
}

Result<> GpuProbe::start_process() {
  const std::string interval = fmt("{}", options_.min_interval.count());
  auto helper = fork_helper(kProbeName, {}, [&](int socket) {
    prepare_probe_process(socket, options_.address_space_limit);
    execl("/proc/self/exe", kProbeName, options_.library.c_str(), interval.c_str(), nullptr);
  });
  if (!helper) return propagate_error(helper);
  pid_ = helper->pid;
  socket_ = std::move(helper->socket);
  last_message_at_ = get_monotonic_seconds();
  error_.clear();
  return {};
}

bool GpuProbe::reap_process() {
  if (pid_ != 0 && waitpid(pid_, nullptr, WNOHANG) != 0) pid_ = 0;
  return pid_ == 0;
}

// A process that is blocked in the driver does not die, so this waits only briefly.
void GpuProbe::stop_process() {
  if (socket_) {
    kill(pid_, SIGKILL);
    socket_ = Fd();
    for (int attempt = 0; attempt < 10 && !reap_process(); ++attempt)
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  reap_process();
}

void GpuProbe::wait_for_sample(Seconds timeout) const {
  pollfd readable{socket_.get(), POLLIN, 0};
  if (socket_) poll(&readable, 1, static_cast<int>(timeout.count() * 1000));
}

Result<std::vector<GpuSample>> GpuProbe::read_socket() {
  std::vector<GpuSample> samples;
  const auto buffer = std::make_unique_for_overwrite<char[]>(kMaxMessageSize);
  ssize_t size = 0;
  while ((size = recv(socket_.get(), buffer.get(), kMaxMessageSize, MSG_DONTWAIT)) > 0)
    samples.push_back(decode_gpu_sample({buffer.get(), static_cast<size_t>(size)}));
  const Seconds time = get_monotonic_seconds();
  if (!samples.empty()) {
    last_message_at_ = time;
    error_ = samples.back().error;
  } else if (size == 0) {
    return make_error("{}", error_.empty() ? "the process that loaded NVML has crashed" : error_);
  } else if (time - last_message_at_ > options_.timeout + options_.min_interval) {
    return make_error("timed out after {} while waiting for NVML",
                      format_approx_duration(options_.timeout));
  }
  return samples;
}

Result<std::vector<GpuSample>> GpuProbe::receive_samples() {
  const Seconds time = get_monotonic_seconds();
  // A second probe would hang like the one that cannot be killed.
  if (!socket_ && (!reap_process() || time < retry_at_)) {
    if (error_.empty()) return {};
    return make_error("{}", error_);
  }
  auto samples = (socket_ ? Result<>() : start_process()).and_then([&] { return read_socket(); });
  if (samples) return samples;
  error_ = samples.error().message;
  stop_process();
  retry_at_ = time + retry_delay_;
  retry_delay_ = std::min(retry_delay_ * 2, Seconds(900));
  return samples;
}

void run_gpu_probe_if_requested(std::span<char*> arguments) {
  if (arguments.size() != 3 || std::string_view(arguments[0]) != kProbeName) return;
  prctl(PR_SET_NAME, kProbeName);
  if (auto reader = NvmlReader::open_library(arguments[1])) {
    send_samples(*reader, Seconds(parse_number<double>(arguments[2]).value_or(1)));
  } else {
    send_sample({.time = get_monotonic_seconds(), .error = reader.error().message});
  }
  _exit(0);
}

}  // namespace jobfit
