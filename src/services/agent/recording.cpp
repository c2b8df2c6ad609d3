#include "services/agent/recording.hpp"

#include <fstream>
#include <set>

#include "base/json.hpp"
#include "base/text.hpp"

namespace jobfit {
namespace {

constexpr int kRecordingVersion = 1;
constexpr size_t kMaxLineLength = size_t{1} << 20;

HostSnapshot parse_snapshot(const Json& line, const std::set<std::string>& terminated_ids) {
  HostSnapshot host{{line.at("total_bytes"), line.at("room_bytes"), line.at("fall_bytes")},
                    line.at("outside_surge_bytes")};
  for (const Json& row : line.at("jobs")) {
    JobHostUsage job{row.at(0), row.at(1), row.at(2)};
    row.at(3).get_to(job.reserved);
    if (row.size() > 4) {
      row.at(4).get_to(job.kept_limit);
      row.at(5).get_to(job.is_limit_held);
    }
    if (terminated_ids.contains(job.id)) {
      host.memory.available += job.required;
    } else {
      host.jobs.push_back(std::move(job));
    }
  }
  return host;
}

}  // namespace

std::string encode_snapshot(Instant time, const HostSnapshot& host) {
  Json jobs = Json::array();
  for (const JobHostUsage& job : host.jobs) {
    jobs.push_back(Json::array(
        {job.id, job.user, job.required, job.reserved, job.kept_limit, job.is_limit_held}));
  }
  return serialize_json({{"jobfit_snapshot", kRecordingVersion},
                         {"time", time},
                         {"total_bytes", host.memory.total},
                         {"room_bytes", host.memory.available},
                         {"fall_bytes", host.memory.decline_per_second},
                         {"outside_surge_bytes", host.non_job_growth},
                         {"jobs", jobs}},
                        -1);
}

Result<std::vector<ReplayedAction>> replay_recording(const Path& recording,
                                                     const MemoryPolicy& policy) {
  std::ifstream file(recording);
  if (!file) return make_errno_error("cannot open {}", recording.native());
  std::vector<ReplayedAction> actions;
  std::set<std::string> terminated_ids;
  std::int64_t line_number = 0;
  std::string buffer(kMaxLineLength + 1, '\0');
  while (++line_number, file.getline(buffer.data(), std::ssize(buffer))) {
    const std::string_view text = std::string_view(buffer).substr(0, buffer.find('\0'));
    if (trim(text).empty()) continue;
    try {
      const Json line = Json::parse(text);
      if (line.at("jobfit_snapshot") > kRecordingVersion)
        return make_error("{} was recorded by a newer jobfit: upgrade jobfit", recording.native());
      const HostSnapshot host = parse_snapshot(line, terminated_ids);
      const auto victim = select_memory_victim(host, policy);
      if (!victim) continue;
      terminated_ids.insert(host.jobs[victim->index].id);
      actions.push_back(
          {host.jobs[victim->index],
           {line.at("time"), victim->cause, GuardStep::terminate, false, victim->evidence}});
    } catch (const Json::exception& error) {
      if (file.eof() && line_number > 1) break;  // The agent is still writing this line.
      return make_error("{}:{}: invalid snapshot: {}", recording.native(), line_number,
                        error.what());
    }
  }
  if (!file.eof())
    return make_error("{}:{}: cannot read a line of at most 1 MiB", recording.native(),
                      line_number);
  return actions;
}

}  // namespace jobfit
