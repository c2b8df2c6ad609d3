#include "store/spool/job_note.hpp"

#include "base/json.hpp"
#include "base/regular_file.hpp"
#include "model/job_fields.hpp"
#include "model/job_id.hpp"

namespace jobfit {
namespace {

constexpr int kNoteVersion = 2;

void migrate_from_version_1(Json& note) {
  for (const std::string key : {"submit", "start", "end"})
    note[key + "_time"] = note.value(key, Json());
}

// The evidence that a hook can have, and that the verdict or the demand depends on.
void for_each_noted_field(auto&& visit, auto& record) {
  for_each_reported_field([&](FieldInfo field, auto& value) { visit(field.key, value); },
                          record.job);
  auto& evidence = record.evidence;
  visit("killed_for", evidence.killed_for);
  visit("signal", evidence.signal);
  visit("address_space_bytes", evidence.address_space);
  visit("address_space_limit_bytes", evidence.address_space_limit);
  visit("request_form", evidence.request_form);
  visit("tasks", evidence.task_count);
  for_each_program_error_field([&](FieldInfo field, auto& value) { visit(field.key, value); },
                               evidence);
}

}  // namespace

std::string encode_note(const JobRecord& record) {
  Json json{{"jobfit_note", kNoteVersion}};
  for_each_noted_field([&](std::string_view key, const auto& value) { json[key] = value; }, record);
  return serialize_json(json, -1);
}

Result<JobRecord> decode_note(std::string_view text) {
  try {
    Json json = Json::parse(text);
    if (const int version = json.at("jobfit_note"); version > kNoteVersion) {
      return make_error("the note has format {}, and this jobfit reads up to {}: upgrade jobfit",
                        version, kNoteVersion);
    }
    if (json.at("jobfit_note") == 1) migrate_from_version_1(json);
    JobRecord record;
    for_each_noted_field(
        [&](std::string_view key, auto& value) {
          if (json.contains(key)) json.at(key).get_to(value);
        },
        record);
    JobAttempt& job = record.job;
    // Any user can write a note, and reports trust these two fields. No hook sets them.
    job.hosts = job.group = "";
    if (job.id.empty()) return make_error("the note has no job_id");
    return record;
  } catch (const Json::exception& error) {
    return make_error("not a jobfit note: {}", error.what());
  }
}

Result<JobRecord> read_note(const Path& file) {
  const auto text = read_regular_file(file, kMiB);
  return text ? decode_note(*text) : make_error("cannot read {}", file.native());
}

bool is_submission_of(const JobAttempt& note, const JobAttempt& job) {
  // Job IDs are reused. The tolerance allows for wrong clocks and time zones.
  const bool is_time_consistent =
      !note.submit || !job.submit || abs(*note.submit - *job.submit) < std::chrono::days(1);
  return is_time_consistent && job.scheduler.has_value() &&
         (job.user.empty() || job.user == note.user) && matches_job_id(note.id, job.id);
}

}  // namespace jobfit
