#include "services/ingest/ingest.hpp"

#include <unistd.h>

#include "model/attempt_matching.hpp"
#include "query/engine.hpp"
#include "schedulers/backend.hpp"
#include "schedulers/client.hpp"
#include "services/change_index.hpp"
#include "services/ingest/output_attribution.hpp"
#include "services/ingest/reported_warnings.hpp"
#include "services/mail_log.hpp"
#include "store/history/ingest_watermark.hpp"
#include "store/spool/spool.hpp"

namespace jobfit {
namespace {

std::optional<Timestamp> compute_retention_cutoff(const Config& config, Timestamp current_time) {
  const double days = config.get<double>("history.keep_days").value_or(0);
  if (days <= 0 || days > 1e6) return std::nullopt;
  // Rounded to whole days, since each removal retrains the predictor on the whole history.
  return floor<std::chrono::days>(current_time -
                                  round<std::chrono::seconds>(Seconds(days * 86400)));
}

class Ingester {
 public:
  Ingester(const IngestRequest& request, const Config& config, ParseSettings settings,
           std::shared_ptr<const SignatureSet> signatures, StoreWriter writer)
      : request_(request),
        config_(config),
        settings_(std::move(settings)),
        signatures_(std::move(signatures)),
        writer_(std::move(writer)),
        retention_cutoff_(compute_retention_cutoff(config, settings_.reference_time)) {}

  Result<IngestResult> run() && {
    progress_.stage = IngestProgress::Stage::reading;
    result_.warnings = writer_.damage().messages;
    for (const std::string& file : request_.files) read_file(file);
    IngestWatermark watermark(writer_.layout(), request_.current_user_only);
    const bool should_query = request_.since || (request_.files.empty() && !request_.spool_only);
    const auto query_start =
        should_query ? watermark.get_query_start(request_.since) : std::nullopt;
    const bool query_succeeded = query_start && query_scheduler(*query_start);
    const auto reported_warnings = add_spool();

    progress_.stage = IngestProgress::Stage::storing;
    auto changes = writer_.commit([&](std::int64_t count) {
      progress_.stored_count.store(count, std::memory_order_relaxed);
    });
    if (!changes) return propagate_error(changes);
    result_.changes = *changes;
    if (result_.changes.unchanged > 0)
      result_.skipped["already stored"] = result_.changes.unchanged;
    if (changes->erased > 0) result_.skipped["of an erased user"] = changes->erased;
    if (query_succeeded) {
      if (auto saved = watermark.save(*query_start, settings_.reference_time); !saved)
        return propagate_error(saved);
    }
    const auto expired_count = retention_cutoff_ ? writer_.remove_before(*retention_cutoff_) : 0;
    if (!expired_count) return propagate_error(expired_count);
    result_.expired_count = *expired_count;
    if (const auto maintained = maintain_mail_log(request_.store, retention_cutoff_); !maintained)
      add_warning(maintained.error().message);
    if (reported_warnings) std::ignore = reported_warnings->save();  // A failure repeats them.
    return std::move(result_);
  }

 private:
  std::optional<ReportedWarnings> add_spool() {
    std::optional<ReportedWarnings> reported;
    if (request_.omit_repeated_warnings) reported.emplace(writer_.layout());
    writer_.add_spool([&](const Measurement& record) { return admit_measurement(record); },
                      [&](const std::string& text) {
                        const bool is_reported =
                            (reported && reported->was_reported(text)) || add_warning(text);
                        if (reported && is_reported) reported->add_warning(text);
                      });
    return reported;
  }

  void read_file(const std::string& file) {
    const Result<> read = parse_path_with_output(file, settings_, signatures_, sink_);
    if (read) return;
    std::error_code ignored;
    const bool may_be_record =
        is_unrecognised(read.error()) && std::filesystem::is_regular_file(file, ignored);
    if (auto record = may_be_record ? read_record(file) : propagate_error(read); !record) {
      result_.errors.push_back(read.error().message);
    } else if (admit_measurement(*record)) {
      writer_.add(std::move(*record));
    }
  }

  bool query_scheduler(Timestamp since) {
    const auto scheduler = detect_local_scheduler(config_);
    const Result<> queried =
        scheduler ? query_jobs_with_output(
                        *scheduler, {.since = since, .all_users = !request_.current_user_only},
                        settings_, signatures_, sink_)
                  : make_error("cannot query the scheduler: none of its commands are on PATH");
    if (!queried) result_.errors.push_back(queried.error().message);
    return queried.has_value();
  }

  bool check_retention(std::optional<Timestamp> end) {
    if (!end || end >= retention_cutoff_) {
      progress_.record_count.store(++record_count_, std::memory_order_relaxed);
      return true;
    }
    ++result_.skipped["older than history.keep_days"];
    return false;
  }

  bool admit_measurement(const Measurement& record) {
    const Timestamp end = ceil<std::chrono::seconds>(record.end());
    return check_date(record.id, end) && check_retention(end);
  }

  // Reports only the first job, since a wrong clock or time format affects a whole log.
  bool check_date(const std::string& id, std::optional<Timestamp> time) {
    if (time <= max_record_time_) return true;
    if (++result_.skipped["dated more than a day ahead"] == 1) {
      result_.errors.push_back(
          fmt("job {} is dated {}, more than a day ahead, so it and any other such jobs are "
              "skipped: check the log's time format and this host's clock",
              id, format_utc_time(*time)));
    }
    return false;
  }

  void add_record(JobRecord&& record) {
    if (record.job.state == State::pending) {
      ++result_.skipped["not started yet"];
    } else if (record.job.id.ends_with('+')) {
      // Distinct jobs with one truncated ID would be merged.
      if (result_.skipped["with a truncated job ID"]++ > 0) return;
      result_.errors.push_back(
          fmt("{}:{}: the job ID '{:.40}' was truncated to the column width: run sacct with "
              "--parsable2 or --format=JobID%30",
              record.origin.file, record.origin.line, record.job.id));
    } else if (check_date(record.job.id, get_last_seen(record.job)) &&
               check_retention(record.job.end)) {
      request_changes_.set_original_request(record.job);
      writer_.add(std::move(record));
    }
  }

  // Returns false if `text` is dropped because there are too many warnings.
  bool add_warning(const std::string& text) {
    constexpr size_t kMaxWarningCount = 100;
    std::vector<std::string>& warnings = result_.warnings;
    if (warnings.size() >= kMaxWarningCount) return false;
    if (!std::ranges::contains(warnings, text)) warnings.push_back(text);
    return true;
  }

  const IngestRequest& request_;
  const Config& config_;
  IngestProgress& progress_ = *request_.progress;
  ParseSettings settings_;
  std::shared_ptr<const SignatureSet> signatures_;
  StoreWriter writer_;
  ChangeIndex request_changes_{request_.store};
  std::optional<Timestamp> retention_cutoff_;
  Timestamp max_record_time_ = get_max_record_time();
  std::int64_t record_count_ = 0;
  IngestResult result_;
  RecordSink sink_{
      .on_job = [this](JobRecord&& record) { add_record(std::move(record)); },
      .on_node = [this](Node&&) { ++result_.skipped["a node, not a job"]; },
      .on_oom_kill = [this](OomKill&&) { ++result_.skipped["a kernel's report, not a job"]; },
      .on_error = [this](const std::string& text) { result_.errors.push_back(text); },
      .on_warning = [this](const std::string& text) { add_warning(text); }};
};

bool has_backlog(const Spool& spool) {
  constexpr int kMinBacklogFileCount = 100;
  const auto cutoff = std::chrono::file_clock::now() - kFinishedRetention;
  return std::ranges::count_if(spool.list_record_files(), [&](const Path& file) {
           std::error_code ignored;
           return last_write_time(file, ignored) < cutoff;
         }) >= kMinBacklogFileCount;
}

}  // namespace

Result<IngestResult> ingest_records(const IngestRequest& request, const Config& config) {
  auto settings = make_parse_settings(config);
  if (!settings) return propagate_error(settings);
  const auto signatures = SignatureSet::load(config);
  if (!signatures) return propagate_error(signatures);
  return StoreWriter::open(request.store, request.should_wait).and_then([&](StoreWriter writer) {
    return Ingester(request, config, std::move(*settings), *signatures, std::move(writer)).run();
  });
}

void ingest_pending_records(const Path& store, const Config& config) {
  if (!uses_trino(store, config) && !has_backlog(Spool(store, getuid()))) return;
  // Without write permission this fails, and the caller reads the spool directly.
  std::ignore = ingest_records(
      {.store = store, .spool_only = true, .should_wait = [] { return false; }}, config);
}

}  // namespace jobfit
