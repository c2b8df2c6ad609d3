#include "measure/cgroup.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>

#include "base/text.hpp"
#include "schedulers/backend.hpp"

namespace jobfit {
namespace {

std::string read_or_empty(const Path& file) { return read_file(file).value_or(""); }

// An unlimited value is "max" in v2, and nearly 2^63 in v1.
std::optional<Bytes> read_size(const Path& file) {
  const auto count = parse_number<std::int64_t>(trim(read_or_empty(file)));
  return count && *count < (std::int64_t{1} << 60) ? std::optional(Bytes(*count)) : std::nullopt;
}

bool has_memory_controller(std::string_view controllers) {
  return std::ranges::contains(split(controllers, ','), std::string_view("memory"));
}

struct CgroupLocation {
  bool is_v2;
  Path mount_point;
  std::string path;
};

// If a host mounts both versions, the v1 hierarchy has the memory controller.
std::optional<CgroupLocation> locate_cgroup(ProcFs& proc, pid_t pid) {
  std::optional<CgroupLocation> location;
  for (std::string_view line : split(proc.read_text(fmt("{}/cgroup", pid)), '\n')) {
    consume_until(line, ':');
    const std::string_view controllers = consume_until(line, ':');
    if (has_memory_controller(controllers) || (controllers.empty() && !line.empty() && !location)) {
      location = {controllers.empty(), {}, std::string(line)};
    }
  }
  if (!location) return location;
  for (const Mount& mount : proc.get_mounts().entries()) {
    const bool is_match = location->is_v2
                              ? mount.type == "cgroup2"
                              : mount.type == "cgroup" && has_memory_controller(mount.options);
    if (!is_match || !location->path.starts_with(mount.root)) continue;
    location->mount_point = mount.point;
    if (mount.root != "/") location->path.erase(0, mount.root.size());
    return location;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Cgroup> Cgroup::find_for_process(ProcFs& proc, pid_t pid) {
  const auto location = locate_cgroup(proc, pid);
  if (!location) return std::nullopt;
  const auto job = find_job_cgroup(location->path);
  Cgroup cgroup;
  cgroup.is_v2_ = location->is_v2;
  cgroup.stats_.version = location->is_v2 ? 2 : 1;
  cgroup.belongs_to_job_ = job.has_value();
  cgroup.leaf_directory_ =
      location->mount_point.native() + (location->path == "/" ? "" : location->path);
  cgroup.directory_ = location->mount_point.native() + std::string(job ? job->path : "");
  cgroup.find_limit();
  std::error_code ignored;
  if (job ? !exists(cgroup.directory_ / "memory.stat", ignored) : !cgroup.limit_)
    return std::nullopt;
  if (job && !cgroup.is_v2_) cgroup.register_oom_eventfd();
  cgroup.ooms_at_start_ = cgroup.read_oom_counts();
  return cgroup;
}

void Cgroup::find_limit() {
  for (Path directory = leaf_directory_; directory.native().size() >= directory_.native().size();
       directory = directory.parent_path()) {
    const auto limit = read_size(directory / (is_v2_ ? "memory.max" : "memory.limit_in_bytes"));
    if (limit) limit_ = std::min(*limit, limit_.value_or(*limit));
    if (limit && !belongs_to_job_) directory_ = directory;
  }
}

bool Cgroup::can_swap() const { return read_size(directory_ / "memory.swap.max") != Bytes(); }

// v1 counts OOM kills without their cause. Any user may register for the cgroup's own OOM events.
void Cgroup::register_oom_eventfd() {
  Fd event_fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  const auto oom_control = open_file(leaf_directory_ / "memory.oom_control", O_RDONLY);
  const auto event_control = open_file(leaf_directory_ / "cgroup.event_control", O_WRONLY);
  if (oom_control && event_control &&
      write_all(event_control->get(), fmt("{} {}", event_fd.get(), oom_control->get()), "")) {
    oom_eventfd_ = std::move(event_fd);
  }
}

Cgroup::OomCounts Cgroup::read_oom_counts() {
  if (is_v2_) {
    const std::string events = read_or_empty(directory_ / "memory.events");
    return {find_keyed_number(events, "oom_kill").value_or(0),
            find_keyed_number(events, "oom").value_or(0)};
  }
  if (eventfd_t count = 0; oom_eventfd_ && eventfd_read(oom_eventfd_.get(), &count) == 0) {
    oom_event_count_ += static_cast<std::int64_t>(count);
  }
  // Kills are counted in the victim's own cgroup only, and before Linux 4.13 not at all.
  const auto kills =
      find_keyed_number(read_or_empty(leaf_directory_ / "memory.oom_control"), "oom_kill");
  const auto read_failcnt = [&](const char* file) {
    return read_size(directory_ / file).value_or(Bytes()).count();
  };
  return {kills.value_or(oom_event_count_),
          oom_eventfd_ ? oom_event_count_
                       : read_failcnt("memory.failcnt") + read_failcnt("memory.memsw.failcnt")};
}

CgroupMemory Cgroup::read_memory() {
  // Read swap first, so that a page being swapped out is missed rather than counted twice.
  const auto swap = is_v2_ ? read_size(directory_ / "memory.swap.current") : std::nullopt;
  const std::string stat = read_or_empty(directory_ / "memory.stat");
  const auto get_field = [&](std::string_view v2_key, std::string_view v1_key) {
    return Bytes(find_keyed_number(stat, is_v2_ ? v2_key : v1_key).value_or(0));
  };
  // Old v1 kernels have no shmem field: shmem is the cache that is on neither file LRU list.
  const Bytes cache = get_field("active_file", "total_active_file") +
                      get_field("inactive_file", "total_inactive_file");
  const bool has_shmem = find_keyed_number(stat, is_v2_ ? "shmem" : "total_shmem").has_value();
  // A page in the swap cache is resident and still charged as swap. Before Linux 5.12, only
  // /proc/meminfo reports the swap cache.
  const auto read_swap_cached = [&] {
    if (find_keyed_number(stat, "swapcached") || swap <= Bytes())
      return get_field("swapcached", "");
    return kKiB * find_keyed_number(read_or_empty("/proc/meminfo"), "SwapCached:").value_or(0);
  };
  const CgroupMemory memory{
      .anonymous = get_field("anon", "total_rss"),
      .shmem = has_shmem ? get_field("shmem", "total_shmem")
                         : clamp_to_zero(get_field("file", "total_cache") - cache),
      .swap = is_v2_ ? clamp_to_zero(swap.value_or(Bytes()) - read_swap_cached())
                     : get_field("", "total_swap"),
      .cache = cache,
      .kernel = is_v2_ ? get_field("pagetables", "") + get_field("kernel_stack", "") +
                             get_field("slab_unreclaimable", "")
                       : Bytes()};
  stats_.peak_required =
      std::max(stats_.peak_required, memory.anonymous + memory.shmem + memory.swap);
  stats_.peak_kernel = std::max(stats_.peak_kernel, memory.kernel);
  stats_.peak_charge =
      std::max(stats_.peak_charge, memory.anonymous + memory.shmem + memory.cache + memory.kernel);
  return memory;
}

CgroupStats Cgroup::read_stats() {
  if (belongs_to_job_) {
    const auto peak =
        read_size(directory_ / (is_v2_ ? "memory.peak" : "memory.max_usage_in_bytes"));
    stats_.peak_charge = std::max(stats_.peak_charge, peak.value_or(Bytes()));
  }
  const OomCounts ooms = read_oom_counts();
  // The counters read 0 once the scheduler has removed the cgroup.
  stats_.oom_kills =
      std::max(stats_.oom_kills, static_cast<int>(ooms.kills - ooms_at_start_.kills));
  stats_.limit_caused_oom |= stats_.oom_kills > 0 && ooms.at_limit > ooms_at_start_.at_limit;
  return stats_;
}

CgroupStats Cgroup::read_lifetime_stats() {
  ooms_at_start_ = {};
  oom_eventfd_ = Fd();
  read_stats();
  if (is_v2_) return stats_;
  stats_.oom_kills = 0;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(directory_, error), end;
       !error && entry != end; entry.increment(error)) {
    if (entry->path().filename() != "memory.oom_control") continue;
    stats_.oom_kills +=
        static_cast<int>(find_keyed_number(read_or_empty(*entry), "oom_kill").value_or(0));
  }
  stats_.limit_caused_oom = stats_.oom_kills > 0 && limit_ && stats_.peak_charge >= *limit_ * 0.95;
  return stats_;
}

}  // namespace jobfit
