#include "schedulers/query_context.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/command_error.hpp"
#include "base/host.hpp"
#include "base/string_scanning.hpp"
#include "base/subprocess.hpp"
#include "model/job_id.hpp"

namespace jobfit {
namespace {

// Buffers a command's output in memory, and in an unlinked file above kMaxBufferSize.
class OutputBuffer {
 public:
  void append(std::string_view text) {
    constexpr size_t kMaxBufferSize = size_t{4} << 20;
    buffer_ += text;
    if (buffer_.size() > kMaxBufferSize) spill_to_file();
  }

  Result<ByteSource> make_source() {
    if (file_) spill_to_file();
    if (!spill_result_) return propagate_error(spill_result_);
    if (!file_) return make_text_source(buffer_);
    lseek(file_.get(), 0, SEEK_SET);
    return make_fd_source(file_.get());
  }

 private:
  void spill_to_file() {
    if (spill_result_ && !file_) {
      std::string path_template =
          get_environment_variable("TMPDIR").value_or("/tmp") + "/jobfit-XXXXXX";
      file_ = Fd(mkostemp(path_template.data(), O_CLOEXEC));
      if (!file_ || unlink(path_template.c_str()) != 0)
        spill_result_ = make_errno_error("cannot create {}", path_template);
    }
    if (spill_result_) spill_result_ = write_all(file_.get(), buffer_, "a temporary file");
    buffer_.clear();
  }

  std::string buffer_;
  Fd file_;
  Result<> spill_result_;
};

}  // namespace

QueryContext::QueryContext(Scheduler scheduler, const JobQuery& query,
                           const ParseSettings& settings, const RecordSink& sink)
    : scheduler_(scheduler), query_(query), settings_(settings), sink_(sink) {}

std::string QueryContext::get_current_user() { return get_user_name(getuid()); }

bool QueryContext::run_command(const StringList& command, const RecordCallback& on_record) {
  previous_ids_.merge(current_ids_);
  OutputBuffer output;
  // A query of all users prints nothing until the database responds, so its timeout is longer.
  const auto result =
      run_subprocess({.arguments = command,
                      .environment = StringList{"LC_ALL=C"} + environment_,
                      .timeout = Seconds(query_.all_users ? 900 : 30),
                      .on_output = [&](std::string_view text) { output.append(text); }});
  RecordSink sink = sink_;
  sink.on_job = on_record;
  if (!on_record) sink.on_job = [&](JobRecord&& record) { forward_record(std::move(record)); };
  const Result<> parse_result =
      result.and_then([&](const SubprocessResult&) { return output.make_source(); })
          .and_then([&](const ByteSource& source) {
            return parse_source(source, command.front(), settings_, sink);
          });
  const bool is_unrecognized_output = !parse_result && is_unrecognised(parse_result.error());
  if (result && result->exit_code == 0 && (parse_result || is_unrecognized_output)) return true;
  const Error error = parse_result || is_unrecognized_output
                          ? make_command_error(command.front(), *result).error()
                          : parse_result.error();
  if (!first_error_) first_error_ = error;
  // With explicit IDs, one unknown ID fails the command. For all users, failure means lost records.
  if (parse_result && query_.ids.empty() && query_.all_users) truncation_error_ = error;
  return parse_result.has_value();
}

StringList QueryContext::list_job_ids(const StringList& command) {
  const auto output = capture_output({.arguments = command, .environment = environment_});
  if (!output && !first_error_) first_error_ = output.error();
  std::set<std::string> ids;
  for (const std::string_view line :
       output ? split(*output, '\n') : std::vector<std::string_view>()) {
    if (is_job_id(get_first_word(line))) ids.emplace(get_first_word(line));
  }
  return {ids.begin(), ids.end()};
}

bool QueryContext::matches_query(const JobRecord& record) const {
  if (query_.ids.empty()) return record.job.end.value_or(query_.since) >= query_.since;
  return std::ranges::any_of(query_.ids, [&](const std::string& id) {
    return matches_job_id(id, record.job.id) || id == record.evidence.raw_id;
  });
}

void QueryContext::forward_record(JobRecord&& record) {
  if (!matches_query(record) || previous_ids_.contains(record.job.id)) return;
  if (!query_.all_users) current_ids_.insert(record.job.id);
  for (const std::string& id : query_.ids) {
    if (matches_job_id(id, record.job.id) || id == record.evidence.raw_id) matched_ids_.insert(id);
  }
  has_records_ = true;
  record.job.scheduler = scheduler_;
  if (sink_.on_job) sink_.on_job(std::move(record));
}

StringList QueryContext::get_missing_ids() const {
  StringList ids = query_.ids;
  std::erase_if(ids, [&](const std::string& id) { return matched_ids_.contains(id); });
  return ids;
}

Result<> QueryContext::get_result() const {
  if (truncation_error_) return std::unexpected(*truncation_error_);
  if (first_error_ && (!has_records_ || query_.all_users)) return std::unexpected(*first_error_);
  return {};
}

}  // namespace jobfit
