#include "services/jobs/output_file_join.hpp"

#include <ranges>

#include "model/job_id.hpp"
#include "model/merge.hpp"

namespace jobfit {
namespace {

// Empty unless the file is named NAME.oID or NAME.eID.
std::string_view parse_job_name(std::string_view path) {
  const std::string_view id = parse_job_id_from_path(path);
  if (id.empty() || !path.ends_with(id)) return {};
  path.remove_suffix(id.size());
  if (!path.ends_with(".o") && !path.ends_with(".e")) return {};
  path.remove_suffix(2);
  return path.substr(path.rfind('/') + 1);
}

}  // namespace

bool OutputFileJoin::has_job_name(std::string_view path) { return !parse_job_name(path).empty(); }

// A file's name may be truncated, and Torque appends the index to an array element's name.
bool OutputFileJoin::may_belong_to(std::string_view path, const JobAttempt& job) {
  return job.name.empty() || job.name.starts_with(parse_job_name(path));
}

OutputFileJoin::JobOutput& OutputFileJoin::get_output(std::string_view path) {
  const std::string id(parse_job_id_from_path(path));
  const std::string name(parse_job_name(path));
  const auto [first, last] = outputs_.equal_range(to_bracket_notation(id));
  for (auto& [key, output] : std::ranges::subrange(first, last)) {
    if (output.job_name == name) return output;
  }
  return outputs_.emplace(to_bracket_notation(id), JobOutput{id, name})->second;
}

void OutputFileJoin::add_message(std::string_view path, JobRecord message) {
  std::optional<JobRecord>& total = get_output(path).message;
  if (total) {
    merge_missing_fields(*total, std::move(message));
  } else {
    total = std::move(message);
  }
}

std::vector<std::string> OutputFileJoin::get_unjoined_ids() const {
  std::vector<std::string> ids;
  for (const JobOutput& output : outputs_ | std::views::values) {
    if (!output.record) ids.push_back(output.job_id);
  }
  return ids;
}

void OutputFileJoin::join_record(const JobRecord& record) {
  if (record.job.state <= State::running) return;
  const auto [first, last] =
      outputs_.equal_range(to_bracket_notation(strip_server_suffix(record.job.id)));
  for (auto& [key, output] : std::ranges::subrange(first, last)) {
    if (record.job.name.starts_with(output.job_name)) output.record = record;
  }
}

OutputFileJoin::Results OutputFileJoin::get_results() && {
  Results results;
  for (auto& [id, name, message, record] : outputs_ | std::views::values) {
    if (record) {
      if (message) merge_missing_fields(*record, std::move(*message));
      results.joined.push_back(std::move(*record));
    } else if (message) {
      results.unjoined.push_back(std::move(*message));
    }
  }
  return results;
}

}  // namespace jobfit
