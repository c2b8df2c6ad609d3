#include "services/ingest/output_attribution.hpp"

#include <unistd.h>

#include "base/string_scanning.hpp"
#include "model/job_id.hpp"

namespace jobfit {
namespace {

// An input with more records is an accounting log, and its scan stops.
constexpr size_t kMaxOutputRecordCount = 256;
// The outputs of this many queried jobs are read whole, and whatever their state.
constexpr size_t kMaxDetailedJobCount = 20;
constexpr size_t kMaxBatchSize = 500;

// The error file that goes with NAME.oID or slurm-ID.out. Empty for any other path.
std::string get_sibling_error_path(std::string path) {
  const size_t id_length = parse_job_id_from_path(path).size();
  if (id_length == 0) return {};
  if (path.ends_with(".out")) return path.replace(path.size() - 3, 3, "err");
  char& stream_letter = path[path.size() - id_length - 1];
  if (stream_letter != 'o') return {};
  stream_letter = 'e';
  return path;
}

class InputAttributor {
 public:
  InputAttributor(const ParseSettings& settings, std::shared_ptr<const SignatureSet> signatures,
                  const RecordSink& sink, const OutputCallback& on_output)
      : settings_(settings),
        signatures_(std::move(signatures)),
        sink_(sink),
        on_output_(on_output) {}

  RecordSink make_sink() {
    RecordSink sink = sink_;
    sink.on_job = [this](JobRecord&& record) { add_record(std::move(record)); };
    sink.on_text = [this](std::string_view text) {
      // A program contains messages that it never printed.
      if (std::exchange(is_at_start_, false))
        is_program_ = text.starts_with("#!") || text.starts_with("\177ELF");
      if (!is_log_ && !is_program_) scanner_.add_text(text);
    };
    sink.on_input_end = [this](std::string_view name, bool is_recognised) {
      end_input(std::string(name), is_recognised);
    };
    return sink;
  }

 private:
  void add_record(JobRecord&& record) {
    if (is_log_) return sink_.on_job(std::move(record));
    records_.push_back(std::move(record));
    is_log_ = records_.size() > kMaxOutputRecordCount;
    if (is_log_) flush_records();
  }

  void flush_records() {
    for (JobRecord& record : records_) sink_.on_job(std::move(record));
    records_.clear();
  }

  void end_input(const std::string& path, bool is_recognised) {
    scanner_.finish(path);
    const auto is_same_job = [&](const JobRecord& record) {
      return record.job.id == records_.back().job.id;
    };
    if (!is_recognised && on_output_) {
      OutputScan scan = scanner_.get_last_scan();
      scan.includes_stderr = is_error_file_name(path);
      add_error_file(scan, path);
      on_output_(path, std::move(scan));
    } else if (scanner_.has_reports()) {
      for (JobRecord& record : records_)
        attach_scan(record, scanner_.get_report_scan(record.origin.line), path);
    } else if (!records_.empty() && std::ranges::all_of(records_, is_same_job)) {
      attach_scan(records_.back(), scanner_.get_last_scan(), path);
    }
    flush_records();
    scanner_ = OutputScanner(signatures_);
    is_log_ = false;
    is_at_start_ = true;
  }

  // A table has no program output, but its cells may resemble an error.
  bool is_in_table(const JobRecord& record, const std::optional<OutputError>& error) const {
    const auto parsers = settings_.parsers->parsers();
    const auto parser = std::ranges::find(parsers, record.origin.format, &Parser::name);
    return error && error->line_number >= record.origin.line && parser != parsers.end() &&
           (*parser)->signatures.empty();
  }

  void attach_scan(JobRecord& record, OutputScan scan, const std::string& path) const {
    if (is_in_table(record, scan.memory_error) || is_in_table(record, scan.other_error)) return;
    // Each run overwrites or extends the error file, so it shows how the last one ended.
    if (&record == &records_.back() && record.job.state != State::completed)
      add_error_file(scan, path);
    if (scan.has_error() || scan.includes_stderr) add_output_scan(record.evidence, std::move(scan));
  }

  void add_error_file(OutputScan& scan, const std::string& path) const {
    const Path error_path = scan.error_path.empty() ? Path(get_sibling_error_path(path))
                                                    : Path(path).parent_path() / scan.error_path;
    if (error_path.empty()) return;
    if (auto error_scan = scan_output_file(error_path, signatures_, OutputScope::whole_file)) {
      error_scan->includes_stderr = true;
      merge_scans(scan, std::move(*error_scan));
    }
  }

  const ParseSettings& settings_;
  std::shared_ptr<const SignatureSet> signatures_;
  const RecordSink& sink_;
  const OutputCallback& on_output_;
  OutputScanner scanner_{signatures_};
  std::vector<JobRecord> records_;
  bool is_log_ = false;
  bool is_at_start_ = true;
  bool is_program_ = false;
};

}  // namespace

Result<> parse_path_with_output(const Path& path, const ParseSettings& settings,
                                const std::shared_ptr<const SignatureSet>& signatures,
                                const RecordSink& sink, const OutputCallback& on_output) {
  InputAttributor attributor(settings, signatures, sink, on_output);
  return parse_path(path, settings, attributor.make_sink());
}

Result<> parse_source_with_output(ByteSource source, std::string_view name,
                                  const ParseSettings& settings,
                                  const std::shared_ptr<const SignatureSet>& signatures,
                                  const RecordSink& sink, const OutputCallback& on_output) {
  InputAttributor attributor(settings, signatures, sink, on_output);
  return parse_source(std::move(source), name, settings, attributor.make_sink());
}

Result<> query_jobs_with_output(Scheduler scheduler, const JobQuery& query,
                                const ParseSettings& settings,
                                const std::shared_ptr<const SignatureSet>& signatures,
                                const RecordSink& sink) {
  const std::string user = get_user_name(getuid());
  std::vector<JobRecord> batch;
  bool is_first_batch = true;
  const auto flush_batch = [&] {
    const bool is_detailed = std::exchange(is_first_batch, false) && !query.ids.empty() &&
                             batch.size() <= kMaxDetailedJobCount;
    std::vector<JobRecord*> selected;
    for (JobRecord& record : batch) {
      if (is_detailed ? record.job.state > State::running
                      : has_unexplained_failure(record.job) &&
                            (!query.ids.empty() || record.job.user == user)) {
        selected.push_back(&record);
      }
    }
    read_scheduler_outputs(scheduler, selected, signatures,
                           is_detailed ? OutputScope::whole_file : OutputScope::tail);
    for (JobRecord& record : batch) sink.on_job(std::move(record));
    batch.clear();
  };
  RecordSink batching_sink = sink;
  batching_sink.on_job = [&](JobRecord&& record) {
    batch.push_back(std::move(record));
    if (batch.size() == kMaxBatchSize) flush_batch();
  };
  const auto result = query_jobs(scheduler, query, settings, batching_sink);
  flush_batch();
  return result;
}

void read_scheduler_outputs(Scheduler scheduler, std::span<JobRecord* const> records,
                            const std::shared_ptr<const SignatureSet>& signatures,
                            OutputScope scope) {
  if (records.empty()) return;
  query_output_paths(scheduler, records);
  for (JobRecord* record : records) {
    set_default_output_paths(*record);
    read_job_output(*record, signatures, scope);
  }
}

bool is_error_file_name(std::string_view path) {
  const std::string_view name = get_base_name(path);
  const std::string_view id = parse_job_id_from_path(path);
  return name.ends_with(".err") || name.contains("stderr") ||
         (!id.empty() && name.ends_with(fmt(".e{}", id)));
}

bool is_output_file_name(std::string_view path) {
  const std::string_view name = get_base_name(path);
  return is_error_file_name(path) || !parse_job_id_from_path(path).empty() ||
         name.ends_with(".out") || name.ends_with(".log") || name.contains("stdout");
}

}  // namespace jobfit
