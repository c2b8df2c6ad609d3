#include "store/node_status_files.hpp"

#include <sys/stat.h>

#include "base/json.hpp"
#include "store/spool/spool.hpp"

namespace jobfit {
namespace {

constexpr int kStatusVersion = 1;
constexpr Seconds kRetention = std::chrono::days(1);

void visit_node_fields(auto& node, const auto& visit) {
  visit("host", node.host);
  visit("time", node.time);
  visit("memory_bytes", node.memory);
  visit("available_bytes", node.available);
  visit("load", node.load);
  visit("cores", node.cores);
}

void visit_job_fields(auto& job, const auto& visit) {
  visit("job_id", job.context.id);
  visit("cluster", job.context.cluster);
  visit("name", job.context.name);
  visit("user", job.usage.user);
  visit("account", job.context.account);
  visit("queue", job.context.queue);
  visit("start", job.start);
  visit("nodes", job.context.nodes);
  visit("reserved_bytes", job.context.request);
  visit("cores", job.context.cores);
  visit("gpus", job.context.gpus);
  visit("host_reserved_bytes", job.usage.reserved);
  visit("host_cores", job.usage.cores);
  visit("host_gpus", job.usage.gpu.count);
  visit("kept_limit_bytes", job.usage.kept_limit);
  visit("needed_bytes", job.usage.required);
  visit("cores_used", job.usage.cores_used);
  visit("gpu_bytes", job.usage.gpu.memory);
  visit("busy_gpus", job.usage.gpu.busy_count);
  visit("idle_gpus", job.idle_gpu_count);
  visit("idle_seconds", job.idle_time);
}

std::string encode_status(const NodeStatus& status) {
  const auto make_writer = [](Json& object) {
    return [&object](const char* key, const auto& value) { object[key] = value; };
  };
  Json json{{"jobfit_node", kStatusVersion}};
  visit_node_fields(status, make_writer(json));
  Json& jobs = json["jobs"] = Json::array();
  for (const JobStatus& job : status.jobs) visit_job_fields(job, make_writer(jobs.emplace_back()));
  return serialize_json(json, -1);
}

Result<NodeStatus> decode_status(const std::string& text) {
  const auto make_reader = [](const Json& object) {
    return [&object](const char* key, auto& value) { object.at(key).get_to(value); };
  };
  try {
    const Json json = Json::parse(text);
    if (json.at("jobfit_node") > kStatusVersion) return make_error("it needs a newer jobfit");
    NodeStatus status;
    visit_node_fields(status, make_reader(json));
    for (const Json& job : json.at("jobs"))
      visit_job_fields(status.jobs.emplace_back(), make_reader(job));
    return status;
  } catch (const Json::parse_error& error) {  // Its message would quote the file.
    return make_error("invalid JSON at byte {}", error.byte);
  } catch (const Json::exception& error) {
    return make_error("{}", error.what());
  }
}

// The earlier of the two times counts, so that a clock that is ahead cannot hide a dead agent.
Result<NodeStatus> read_status(const Path& file, Timestamp modified_at) {
  const auto text = read_file(file, kMiB * 16);
  if (!text) return propagate_error(text);
  auto status = decode_status(*text);
  if (!status) return make_error("{}: {}", file.native(), status.error().message);
  status->time = std::min<Instant>(status->time, modified_at + std::chrono::seconds(1));
  return status;
}

std::error_code for_each_status_file(const Path& directory,
                                     std::function_ref<void(const Path&, Timestamp)> on_file) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error), end; !error && entry != end;
       entry.increment(error)) {
    const Path& file = entry->path();
    struct stat status{};
    if (!file.filename().native().starts_with('.') && lstat(file.c_str(), &status) == 0 &&
        S_ISREG(status.st_mode)) {
      on_file(file, Timestamp(std::chrono::seconds(status.st_mtime)));
    }
  }
  return error;
}

}  // namespace

Path get_node_status_directory(const StoreLayout& store, std::optional<uid_t> uid) {
  return (uid ? Spool(store.root, *uid).directory() : store.root) / "live";
}

// The store's owner needs the group bits of a user's directory, which are the mask of its ACL.
Result<> write_node_status(const StoreLayout& store, std::optional<uid_t> uid,
                           const NodeStatus& status) {
  const Path directory = get_node_status_directory(store, uid);
  return (uid ? Spool(store.root, *uid).create_directory() : Result<>())
      .and_then([&] { return make_directory(directory, uid ? 0770 : 0700); })
      .and_then([&] {
        return replace_file(directory / status.host, encode_status(status), 0600, Sync::no);
      });
}

void remove_node_status(const StoreLayout& store, std::optional<uid_t> uid,
                        const std::string& host) {
  std::error_code ignored;
  remove(get_node_status_directory(store, uid) / host, ignored);
}

NodeStatusListing read_node_statuses(const Path& directory) {
  NodeStatusListing listing{.time = now()};
  const auto record_error = [&](const Error& error) {
    if (!listing.first_error && error.code != std::errc::no_such_file_or_directory)
      listing.first_error = error;
  };
  const auto error = for_each_status_file(directory, [&](const Path& file, Timestamp modified_at) {
    if (listing.time - modified_at > kRetention) return;
    auto status = read_status(file, modified_at);
    if (status) listing.statuses.push_back(std::move(*status));
    if (!status) record_error(status.error());
  });
  if (error) record_error({fmt("cannot list {}: {}", directory.native(), error.message()), error});
  std::ranges::sort(listing.statuses, {}, &NodeStatus::host);
  return listing;
}

void erase_node_statuses(const StoreLayout& store, const std::string& user) {
  const auto is_users_job = [&](const JobStatus& job) { return job.usage.user == user; };
  std::ignore = for_each_status_file(
      get_node_status_directory(store, std::nullopt), [&](const Path& file, Timestamp modified_at) {
        const auto status = read_status(file, modified_at);
        if (std::error_code ignored; !status || std::ranges::any_of(status->jobs, is_users_job))
          remove(file, ignored);
      });
}

}  // namespace jobfit
