#include "services/agent/metrics.hpp"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmath>

#include "base/text.hpp"

namespace jobfit {
namespace {

std::string sanitize_label(std::string_view text) {
  std::string sanitized(text);
  std::ranges::replace_if(
      sanitized, [](char c) { return c < ' ' || c > '~' || c == '"' || c == '\\'; }, '_');
  return sanitized;
}

std::string format_metadata(std::string_view name, std::string_view help) {
  return fmt("# HELP jobfit_{0} {1}\n# TYPE jobfit_{0} {2}\n", name, help,
             name.ends_with("_total") ? "counter" : "gauge");
}

std::string format_metric(std::string_view name, std::string_view help, std::int64_t value) {
  return format_metadata(name, help) + fmt("jobfit_{} {}\n", name, value);
}

std::string format_job_metric(std::string_view name, std::string_view help, const AgentState& state,
                              std::optional<double> (*get_value)(const JobHostUsage&)) {
  std::string text = format_metadata(name, help);
  for (const JobHostUsage& job : state.host.jobs) {
    const auto sample = get_value(job);
    if (!sample) continue;
    text +=
        fmt("jobfit_{}{{job_id=\"{}\"{}}} {}\n", name, sanitize_label(job.id),
            state.has_user_labels ? fmt(",user=\"{}\"", sanitize_label(job.user)) : "", *sample);
  }
  return text;
}

// Prometheus's increase() misses the first increment of a series that did not exist at zero.
ActionLogger::Counts add_zero_counts(ActionLogger::Counts counts) {
  using enum GuardCause;
  for (const bool enforced : {false, true}) {
    for (const GuardCause cause : {shortage, limit, lowered_reservation})
      counts.try_emplace({cause, GuardStep::terminate, enforced});
    counts.try_emplace({idle_gpu, GuardStep::warn, enforced});
    for (const GuardCause cause : {cores, login_cores, login_memory, login_time}) {
      for (const GuardStep step : {GuardStep::warn, GuardStep::confine, GuardStep::terminate})
        counts.try_emplace({cause, step, enforced});
    }
  }
  return counts;
}

void handle_request(const Fd& client, std::function_ref<std::string()> make_body) {
  const timeval timeout{2, 0};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(client.get(), SOL_SOCKET, option, &timeout, sizeof timeout);
  std::array<char, 8192> request;
  if (recv(client.get(), request.data(), request.size(), 0) <= 0) return;
  const std::string body = make_body();
  const std::string response =
      fmt("HTTP/1.1 200 OK\r\nContent-Type: text/plain; version=0.0.4\r\nContent-Length: {}\r\n"
          "Connection: close\r\n\r\n{}",
          body.size(), body);
  send(client.get(), response.data(), response.size(), MSG_NOSIGNAL);
}

}  // namespace

std::string format_prometheus_text(const AgentState& state) {
  using Value = std::optional<double>;
  const HostSnapshot& host = state.host;
  std::string text =
      format_metric("host_memory_bytes", "The host's memory.", host.memory.total.count()) +
      format_metric("host_room_bytes", "Available memory and usable swap.",
                    host.memory.available.count()) +
      format_metric("host_floor_bytes", "The room below which the guard acts.",
                    state.min_available.count()) +
      format_metric("host_cores", "Physical cores.", state.cores) +
      format_metric("guard_enforcing", "Whether the memory guard acts.", state.enforcing ? 1 : 0) +
      format_metric("jobs", "Jobs on the host.", std::ssize(host.jobs)) +
      format_metric("survey_age_seconds", "How old the guard's list of jobs is.",
                    std::lround(state.job_list_age.count())) +
      format_metric("jobs_recorded_total", "Jobs followed to their end.", state.jobs_recorded) +
      format_metric("kernel_kills_total", "Processes that the kernel killed for memory.",
                    state.oom_kill_count) +
      format_metric("requeues_total", "Jobs requeued with their owners' requests.",
                    state.requeued_count) +
      format_metric("requeue_failures_total", "Requeues that the scheduler did not complete.",
                    state.failed_requeue_count) +
      format_metric("records_waiting_bytes", "Records not yet in the store.",
                    state.queued_bytes.count()) +
      format_metric("records_dropped_total", "Records that found no room to wait.",
                    state.records_dropped);
  text += format_job_metric("job_needed_bytes", "Anonymous and shared memory, each page once.",
                            state, [](auto& job) -> Value { return job.required / kByte; });
  text += format_job_metric(
      "job_reserved_bytes", "Memory reserved on this host.", state,
      [](auto& job) { return job.reserved.transform([](Bytes size) { return size / kByte; }); });
  text += format_job_metric(
      "job_kept_limit_bytes", "The owner's request, if jobfit lowered the reservation.", state,
      [](auto& job) { return job.kept_limit.transform([](Bytes size) { return size / kByte; }); });
  text += format_job_metric("job_used_cores", "Cores kept busy.", state,
                            [](auto& job) -> Value { return job.cores_used; });
  text += format_job_metric("job_dedicated_cores", "Cores dedicated on this host.", state,
                            [](auto& job) -> Value { return job.cores; });
  text += format_job_metric("job_gpus", "GPUs allocated or in use on this host.", state,
                            [](auto& job) -> Value { return job.gpu.count; });
  text += format_job_metric("job_busy_gpus", "GPUs kept busy.", state,
                            [](auto& job) { return job.gpu.busy_count; });
  text += format_job_metric("job_gpu_memory_bytes", "GPU memory in use.", state, [](auto& job) {
    return job.gpu.memory.transform([](Bytes size) { return size / kByte; });
  });
  text += format_metadata("guard_actions_total", "What the guards did, or would have done.");
  for (const auto& [labels, count] : add_zero_counts(state.actions)) {
    const auto& [cause, step, enforced] = labels;
    text += fmt("jobfit_guard_actions_total{{cause=\"{}\",step=\"{}\",enforced=\"{}\"}} {}\n",
                get_enum_name(cause), get_enum_name(step), enforced, count);
  }
  return text;
}

Result<int> serve_metrics(std::string_view address, std::function<std::string()> make_body) {
  const size_t colon = address.rfind(':');
  const std::string host(colon == std::string_view::npos ? "127.0.0.1" : address.substr(0, colon));
  const auto port = parse_number<std::uint16_t>(address.substr(colon + 1));
  sockaddr_in socket_address{.sin_family = AF_INET, .sin_port = htons(port.value_or(0))};
  if (!port || inet_pton(AF_INET, host.c_str(), &socket_address.sin_addr) != 1)
    return make_error("'{}' is neither a port nor an IPv4 address and port", address);
  const auto listener = std::make_shared<Fd>(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int enabled = 1;
  setsockopt(listener->get(), SOL_SOCKET, SO_REUSEADDR, &enabled, sizeof enabled);
  auto* generic_address = reinterpret_cast<sockaddr*>(&socket_address);
  socklen_t length = sizeof socket_address;
  if (bind(listener->get(), generic_address, length) != 0 || listen(listener->get(), 16) != 0 ||
      getsockname(listener->get(), generic_address, &length) != 0) {
    return make_errno_error("cannot listen on {}", address);
  }
  start_detached_thread([listener, make_body = std::move(make_body)] {
    for (;;) {
      const Fd client(accept4(listener->get(), nullptr, nullptr, SOCK_CLOEXEC));
      if (client) handle_request(client, make_body);
      if (!client) sleep(1);
    }
  });
  return ntohs(socket_address.sin_port);
}

}  // namespace jobfit
