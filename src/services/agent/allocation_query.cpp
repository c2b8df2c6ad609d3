#include "services/agent/allocation_query.hpp"

#include "base/host.hpp"
#include "base/json.hpp"
#include "base/string_scanning.hpp"
#include "base/subprocess.hpp"
#include "base/text.hpp"
#include "model/job_id.hpp"
#include "schedulers/kept_limit.hpp"
#include "services/agent/account.hpp"
#include "services/effective_user.hpp"
#include "services/response_cache.hpp"
#include "store/spool/job_note.hpp"
#include "store/spool/record.hpp"
#include "store/spool/spool.hpp"

namespace jobfit {
namespace {

constexpr Seconds kStoreTimeout{2};

// These schedulers do not report a job's allocation per host, so each host is assumed to have the
// whole reservation. The overestimate can only prevent a termination.
Allocation parse_allocation(const Json& row, Scheduler scheduler) {
  const auto get_text = [&](const char* key) {
    return row.at(key).get<std::optional<std::string>>().value_or("");
  };
  JobContext job{.scheduler = scheduler,
                 .cluster = get_text("cluster"),
                 .id = get_text("job_id"),
                 .name = get_text("name"),
                 .queue = get_text("queue"),
                 .account = get_text("account")};
  row.at("cores").get_to(job.cores);
  row.at("nodes").get_to(job.nodes);
  row.at("gpus").get_to(job.gpus);
  if (job.nodes <= 1) job.host_gpus = job.gpus;
  row.at("allocated_bytes").get_to(job.request);
  if (job.request <= Bytes()) job.request.reset();
  job.host_cores = job.cores;
  job.host_request = job.request;
  if (get_traits(scheduler).has_separate_limit && job.nodes <= 1)
    row.at("limit_bytes").get_to(job.host_limit);
  const auto limit = row.at("time_limit_seconds").get<std::optional<Seconds>>();
  const auto elapsed = row.at("elapsed_seconds").get<std::optional<Seconds>>();
  if (limit && elapsed) job.deadline = floor<std::chrono::seconds>(now() + (*limit - *elapsed));
  return {get_text("user"), job};
}

// The parsers for these schedulers need shared libraries, so they are only in jobfit-full.
Result<Allocation> query_via_jobs_command(const ProcessSetId& set_id, Scheduler scheduler) {
  const std::string executable = "/proc/self/exe";  // Stays valid if an upgrade replaces the file.
  const auto result =
      run_subprocess({{executable, "jobs", "--json", "--store", "/dev/null", set_id.job_id}});
  if (!result) return propagate_error(result);
  try {
    std::optional<Allocation> latest;  // Earlier attempts come first.
    for (const Json& row : Json::parse(result->output)) {
      Allocation allocation = parse_allocation(row, scheduler);
      if (strip_server_suffix(allocation.job.id) == strip_server_suffix(set_id.job_id))
        latest = std::move(allocation);
    }
    if (latest) return *latest;
  } catch (const Json::exception& error) {
    if (result->error_output.empty())
      return make_error("invalid output from jobfit jobs --json: {}", error.what());
  }
  return make_error("{} returned no record for the job: {}", get_display_name(scheduler),
                    trim(result->error_output));
}

Result<Allocation> query_scheduler(const ProcessSetId& set_id, const Config& config) {
  if (const auto query_allocation = get_backend(*set_id.scheduler).query_allocation)
    return query_allocation(set_id.job_id, Seconds(30));
  const auto scheduler = detect_local_scheduler(config);
  if (!scheduler)
    return make_error("{}'s commands are not on PATH", get_display_name(*set_id.scheduler));
  return query_via_jobs_command(set_id, *scheduler);
}

// The cache entry is a record without measured values, whose name is the job's comment.
Result<Allocation> query_scheduler_through_cache(const ProcessSetId& set_id, const Config& config) {
  const auto query_record = [&] {
    return query_scheduler(set_id, config).transform([](const Allocation& allocation) {
      Measurement record{.id = "allocation", .user = allocation.user};
      record.job = allocation.job;
      record.name = allocation.comment;
      return encode_record(record);
    });
  };
  const auto record = get_cached_response("allocation " + set_id.job_id, Seconds(60), query_record)
                          .and_then(decode_record);
  if (!record) return propagate_error(record);
  if (!record->job) return make_error("the cached allocation of job {} is empty", set_id.job_id);
  return Allocation{record->user, *record->job, record->name};
}

bool is_limit_kept_at_site(Scheduler scheduler, const Config& config) {
  return get_backend(scheduler).kept_limit != nullptr &&
         config.get<bool>("hook.keep_limit").value_or(false);
}

bool may_be_lowered(const Allocation& allocation, const Config& config) {
  const Scheduler scheduler = allocation.job.scheduler;
  return is_limit_kept_at_site(scheduler, config) && allocation.job.nodes <= 1 &&
         (get_backend(scheduler).kept_limit->comment_option.empty() ||
          find_sizing_mark(allocation.comment));
}

}  // namespace

void AllocationCache::execute_query(AllocationQuery& query) {
  const ProcessSetId& set_id = query.set_id;
  query.user_name = get_user_name(set_id.uid);
  if (set_id.is_job()) find_allocation(query);
  if (!set_id.is_job()) query.is_login_account = can_log_in(set_id.uid);
  if (const auto& allocation = query.allocation; allocation && !allocation->user.empty()) {
    query.owner = allocation->user == query.user_name ? set_id.uid : find_user_id(allocation->user);
  }
  query.may_keep_limit = set_id.is_job() && query.allocation &&
                         is_limit_kept_at_site(query.allocation->job.scheduler, config_);
  if (query.may_keep_limit && !is_persistent_)
    query.max_request = find_max_request(*query.allocation);
  query.is_done = true;
}

// After a failed query the previous cap stays, since a cap that is too low would end a job.
std::optional<Bytes> AllocationCache::find_max_request(const Allocation& allocation) {
  const JobContext& job = allocation.job;
  const auto query_max_request = get_backend(job.scheduler).kept_limit->query_max_request;
  if (query_max_request == nullptr) return std::nullopt;
  std::erase_if(max_requests_, [](const auto& entry) {
    return now() - entry.second.fetched_at > std::chrono::hours(24);
  });
  MaxRequestEntry& entry =
      max_requests_[fmt("{} {} {} {}", allocation.user, job.account, job.queue, allocation.qos)];
  if (now() - entry.fetched_at < std::chrono::minutes(10)) return entry.max_request;
  if (const auto max_request = query_max_request(allocation)) entry = {*max_request, now()};
  return entry.max_request;
}

// A user or a plugin may replace the comment that holds a kept limit, and the guard would then end
// the job at its reservation. So the mark is rebuilt from the job's submission note.
void AllocationCache::restore_sizing_mark(Allocation& allocation, uid_t owner) {
  const JobContext& job = allocation.job;
  const auto store = locate_store(std::nullopt, config_);
  if (!store || !is_limit_kept_at_site(job.scheduler, config_) ||
      get_backend(job.scheduler).kept_limit->comment_option.empty() ||
      find_sizing_mark(allocation.comment) || !store_queue_.wait_until_empty(Seconds()))
    return;
  const auto note = std::make_shared<Result<JobRecord>>();
  store_queue_.enqueue_task(
      {[note, store = *store, owner,
        name = fmt("{}{}", get_leading_digits(job.id), kSubmissionNoteSuffix)] {
        const uid_t reader = get_spool_owner({store}, owner);
        const ScopedFileCredentials credentials(reader);
        *note = read_note(Spool(store, reader).directory() / name);
        return true;
      }});
  if (!store_queue_.wait_until_empty(kStoreTimeout) || !*note) return;
  const ResourceRecord<Bytes>& memory = (*note)->job.memory;
  if (memory.limit <= job.request) return;
  allocation.comment =
      append_sizing_mark(allocation.comment, {.request = job.request,
                                              .original_request = memory.original_request,
                                              .kept_limit = memory.limit});
}

void AllocationCache::find_allocation(AllocationQuery& query) {
  constexpr size_t kMaxEntries = 512;
  const std::string& job_id = query.set_id.job_id;
  if (const auto cached = entries_.find(job_id); cached != entries_.end() && query.can_use_cache) {
    const Seconds age = now() - cached->second.fetched_at;
    query.allocation = cached->second.allocation;
    query.fetched_at = cached->second.fetched_at;
    query.is_stale = age > kMaxCurrentAllocationAge;
    if (age < std::chrono::hours(6)) return;
  }
  query.is_stale = false;
  query.allocation = is_persistent_ ? query_scheduler_through_cache(query.set_id, config_)
                                    : query_scheduler(query.set_id, config_);
  if (!query.allocation) return;
  query.fetched_at = now();
  restore_sizing_mark(*query.allocation, query.set_id.uid);
  // The guard may requeue a lowered job at any time, and its next attempt has another request.
  if (may_be_lowered(*query.allocation, config_)) return;
  entries_[job_id] = {*query.allocation, query.fetched_at};
  if (entries_.size() > kMaxEntries)
    entries_.erase(std::ranges::min_element(entries_, {},
                                            [](auto& entry) { return entry.second.fetched_at; }));
}

}  // namespace jobfit
