#pragma once

#include <gmock/gmock.h>

#include "schedulers/client.hpp"

namespace jobfit {

// Reads a file in tests/samples.
inline std::string read_sample(std::string_view name) {
  return read_file(Path(JOBFIT_SAMPLES) / name).value();
}

inline Timestamp parse_utc(std::string_view text) {
  return Timestamp(parse_time(text, {}).value().local_time.time_since_epoch());
}

inline ParseSettings make_test_settings(std::string_view zone) {
  ParseSettings settings = make_parse_settings({}).value();
  settings.zone = TimeZone::from_name(zone).value();
  settings.reference_time = parse_utc("2027-01-04T12:00:00");
  return settings;
}

// Everything that the parsers emit for one input.
struct ParseResults {
  explicit ParseResults(std::string_view text,
                        const ParseSettings& settings = make_test_settings("UTC"))
      : ParseResults(make_text_source(text), settings) {}

  ParseResults(ByteSource source, const ParseSettings& settings) {
    result =
        parse_source(std::move(source), "sample", settings,
                     {.on_job = [&](JobRecord&& record) { records.push_back(std::move(record)); },
                      .on_node = [&](Node&& node) { nodes.push_back(std::move(node)); },
                      .on_oom_kill = [&](OomKill&& kill) { kills.push_back(std::move(kill)); },
                      .on_error = [&](const std::string& text) { errors.push_back(text); },
                      .on_warning = [&](const std::string& text) { warnings.push_back(text); }});
  }

  const JobAttempt& job(size_t index = 0) const { return records.at(index).job; }
  const Evidence& evidence(size_t index = 0) const { return records.at(index).evidence; }

  // Succeeds if parsing finished without errors and produced `expected_job_count` records.
  testing::AssertionResult is_clean(size_t expected_job_count) const {
    if (!result) return testing::AssertionFailure() << result.error().message;
    if (!errors.empty()) return testing::AssertionFailure() << errors.front();
    if (records.size() != expected_job_count)
      return testing::AssertionFailure() << records.size() << " jobs";
    return testing::AssertionSuccess();
  }

  Result<> result;
  std::vector<JobRecord> records;
  std::vector<Node> nodes;
  std::vector<OomKill> kills;
  std::vector<std::string> errors;
  std::vector<std::string> warnings;
};

}  // namespace jobfit
