#include "services/submit/probe.hpp"

#include <ranges>

#include "base/string_scanning.hpp"
#include "model/array_id.hpp"
#include "services/resize/change_executor.hpp"

namespace jobfit {
namespace {

constexpr int kMaxFailedPassCount = 5;
// Accounting may record a job's end some time after it has left the queue.
constexpr int kMaxUnrecordedPassCount = 6;

// The other elements have a begin time that is this far ahead, and is renewed while jobfit waits.
Seconds get_lease_duration(const Config& config) {
  return Seconds(
      std::clamp(config.get<double>("submit.probe_lease_seconds").value_or(120), 5.0, 1e6));
}

class Probe {
 public:
  Probe(const Submission& submission, int probe_count, std::string id, Resizer& resizer)
      : array_(*submission.resources.array),
        probe_count_(probe_count),
        id_(std::move(id)),
        resizer_(resizer),
        control_(get_job_control(submission.scheduler)),
        lease_duration_(get_lease_duration(resizer.config())) {
    std::vector<std::int64_t> indexes = expand_indexes(array_.indexes);
    std::ranges::sort(indexes);
    for (const std::int64_t index : indexes) {
      (std::cmp_less(probe_ids_.size(), probe_count) ? probe_ids_ : other_ids_)
          .push_back(fmt("{}{}{}]", get_leading_digits(id_),
                         coalesce_values(control_.range_prefix, "["), index));
    }
  }

  void run() {
    const auto started = control_.make_begin_options != nullptr
                             ? update_jobs(probe_ids_, control_.make_begin_options({}))
                             : Result<>();
    if (const auto waited = started.and_then([&] { return wait_for_probes(); }); !waited)
      report(fmt("The probe has stopped: {}.", waited.error().message));
    // Under a concurrency limit, short elements can all end before a pass sees the first ones.
    if (has_array_ended_) return;
    const auto released = control_.make_begin_options != nullptr
                              ? update_jobs(other_ids_, control_.make_begin_options({}))
                              : update_jobs({id_}, control_.make_throttle_options(array_.count));
    const std::string others = format_count(std::ssize(other_ids_), "other element");
    report(released ? fmt("Released the {}.", others)
                    : fmt("Not all of the {} were released, but they will still run: {}.", others,
                          released.error().message));
  }

 private:
  void report(const std::string& text) { resizer_.settings().on_message(text); }

  Result<> update_jobs(std::vector<std::string> ids, std::span<const std::string> options) {
    const JobTarget target = make_job_target(resizer_.settings().queue, std::move(ids));
    Result<> result;
    for (const auto batch : std::views::chunk(target.ids, 200)) {
      const auto updated = run_job_commands(
          make_update_commands({target.scheduler, {std::from_range, batch}, target.cluster},
                               options, JobPhase::pending),
          batch.size(), resizer_.limiter());
      if (result) result = updated;
    }
    return result;
  }

  Result<> wait_for_probes() {
    report(fmt("Waiting for the first {}.", format_count(probe_count_, "element")));
    const Seconds max_interval = std::min(
        lease_duration_ / 4,
        Seconds(std::max(resizer_.config().get<double>("submit.poll_seconds").value_or(60), 0.01)));
    Instant renewal_time = now();
    int failed_count = 0;
    int unrecorded_count = 0;
    for (Seconds interval(2);; interval *= 1.3) {
      std::this_thread::sleep_for(interval = std::min(interval, max_interval));
      if (control_.make_begin_options != nullptr && now() - renewal_time > lease_duration_ / 3) {
        renewal_time = now();
        std::ignore = update_jobs(other_ids_, control_.make_begin_options(lease_duration_));
      }
      const auto summary = resizer_.run_pass();
      failed_count = summary ? 0 : failed_count + 1;
      if (failed_count == kMaxFailedPassCount) return propagate_error(summary);
      if (!summary) continue;
      has_array_ended_ = summary->active_count == 0 && summary->ended_count >= array_.count;
      for (const std::string& error : summary->errors) report(fmt("{}.", error));
      if (array_.count - summary->active_count < probe_count_ || summary->has_deferred_changes)
        continue;
      if ((summary->ended_count >= probe_count_ && !summary->has_unrecorded_end) ||
          ++unrecorded_count > kMaxUnrecordedPassCount)
        return {};
      interval = std::min(interval, Seconds(4));
    }
  }

  JobArray array_;
  int probe_count_;
  std::string id_;
  Resizer& resizer_;
  const JobControl& control_;
  Seconds lease_duration_;
  std::vector<std::string> probe_ids_;
  std::vector<std::string> other_ids_;
  bool has_array_ended_ = false;
};

}  // namespace

Result<std::vector<std::string>> make_probe_options(const Submission& submission, int probe_count,
                                                    const Config& config) {
  const auto& array = submission.resources.array;
  if (!array) return make_error("--probe needs a job array");
  if (probe_count >= array->count) {
    return make_error("--probe {} leaves nothing to size in an array of {}", probe_count,
                      format_count(array->count, "element"));
  }
  const JobControl& control = get_job_control(submission.scheduler);
  if (control.has_probe_conflict(submission)) {
    return make_error(
        "--probe sets the array's {} and needs its ID at once, so it cannot be used with an "
        "option that sets that or waits for the job",
        control.make_begin_options != nullptr ? "begin time" : "concurrency limit");
  }
  return control.make_begin_options != nullptr
             ? control.make_begin_options(get_lease_duration(config))
             : control.make_throttle_options(probe_count);
}

void run_probe(const Submission& submission, int probe_count, const std::string& id,
               Resizer& resizer) {
  Probe(submission, probe_count, id, resizer).run();
}

}  // namespace jobfit
