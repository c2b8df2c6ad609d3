#pragma once

#include "model/job_fields.hpp"

namespace jobfit {

enum class AdvisedResource { memory, cores, time };
constexpr auto get_enum_names(AdvisedResource) { return std::array{"memory", "cores", "time"}; }

// One change that a mail advised for the jobs of one user and name pattern. A user's mail that
// advised none has one row without a `resource`. See rows.hpp for for_each_column.
struct AdviceRow {
  static constexpr std::string_view kTable = "advice";

  std::optional<Timestamp> time;  // Of the mail.
  std::string recipient;
  bool is_for_manager = false;
  std::string user;  // This field and the next five describe the latest run.
  std::string group;
  std::string account;
  std::string queue;
  std::string cluster;
  std::string job_id;
  std::string name;  // As the mail shows it.
  std::int64_t name_pattern = 0;
  std::optional<AdvisedResource> resource;
  std::optional<std::int64_t> previous_value;  // Both are bytes, cores or seconds.
  std::optional<std::int64_t> suggested_value;

  // The columns that select a job have the names of JobRow's, so that one condition selects both.
  static void for_each_column(auto&& visit, auto&... row) {
    using enum Cardinality;
    visit(FieldInfo{"time", low, "last_seen"}, row.time...);
    visit(FieldInfo{"recipient", low}, row.recipient...);
    visit(FieldInfo{"for_manager", low}, row.is_for_manager...);
    visit(FieldInfo{"user", low, "user_name"}, row.user...);
    visit(FieldInfo{"group", low, "group_name"}, row.group...);
    visit(FieldInfo{"account", low}, row.account...);
    visit(FieldInfo{"queue", low}, row.queue...);
    visit(FieldInfo{"cluster", low}, row.cluster...);
    visit(FieldInfo{"job_id", high}, row.job_id...);
    visit(FieldInfo{"name", low}, row.name...);
    visit(FieldInfo{"name_pattern", low}, row.name_pattern...);
    visit(FieldInfo{"resource", low}, row.resource...);
    visit(FieldInfo{"previous_value", low}, row.previous_value...);
    visit(FieldInfo{"suggested_value", low}, row.suggested_value...);
  }
};

}  // namespace jobfit
