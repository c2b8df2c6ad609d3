#include "server/request_parameters.hpp"

#include "base/json.hpp"
#include "base/local_time.hpp"
#include "base/text.hpp"

namespace jobfit::server {
namespace {

constexpr std::int64_t kMaxJobCount = 10'000;
constexpr std::int64_t kMaxOffset = 100'000;
constexpr std::int64_t kMaxDays = 36'500;
constexpr std::int64_t kMaxEpochSeconds = 253'402'300'799;  // The end of the year 9999.

// Returns an empty cursor unless `text` is a JSON array of nulls, integers and strings.
JobCursor parse_cursor(const std::string& text) {
  const Json values = Json::parse(text, nullptr, false);
  if (!values.is_array()) return {};
  JobCursor cursor;
  for (const Json& value : values) {
    SqlValue& key = cursor.emplace_back();
    if (value.is_string()) {
      key = value.get<std::string>();
    } else if (value.is_number_integer()) {
      key = value.get<std::int64_t>();
    } else if (!value.is_null()) {
      return {};
    }
  }
  return cursor;
}

// An empty parameter counts as absent. status() returns the first validation error.
class ParameterReader {
 public:
  explicit ParameterReader(const Parameters& parameters) : parameters_(parameters) {}

  std::string get_text(std::string_view name) const {
    const auto found = parameters_.find(name);
    return found == parameters_.end() ? "" : found->second;
  }

  std::optional<std::int64_t> get_integer(std::string_view name, std::int64_t min,
                                          std::int64_t max) {
    const auto value = parse_number<std::int64_t>(get_text(name));
    if (get_text(name).empty() || (value >= min && value <= max)) return value;
    record_error(make_error("{} must be an integer from {} to {}", name, min, max));
    return std::nullopt;
  }

  std::optional<Timestamp> get_time(std::string_view name) {
    if (get_text(name).empty()) return std::nullopt;
    const auto time = parse_time_argument(get_text(name), floor<std::chrono::seconds>(now()));
    if (time) return *time;
    record_error(make_error("{}: {}", name, time.error().message));
    return std::nullopt;
  }

  template <NamedEnum Enum>
  std::optional<Enum> get_enum(std::string_view name, std::string_view value) {
    const auto parsed = parse_enum_name<Enum>(value);
    if (!parsed && !value.empty())
      record_error(make_error("{} must be one of {}", name, join(list_enum_names<Enum>(), ", ")));
    return parsed;
  }

  JobCursor get_cursor(std::string_view name, const JobOrdering& ordering) {
    if (get_text(name).empty()) return {};
    JobCursor cursor = parse_cursor(get_text(name));
    if (ordering.accepts_cursor(cursor)) return cursor;
    record_error(make_error("{} must be the cursor of a job in a list with the same sort", name));
    return {};
  }

  const Result<>& status() const { return status_; }

 private:
  void record_error(const Result<>& error) {
    if (status_) status_ = error;
  }

  const Parameters& parameters_;
  Result<> status_;
};

}  // namespace

Result<DashboardQuery> DashboardQuery::parse(
    const Parameters& parameters, const Viewer& viewer,
    const std::shared_ptr<const Organisation>& organisation) {
  ParameterReader reader(parameters);
  DashboardQuery query{
      .unit = reader.get_text("unit"),
      .search = reader.get_text("q"),
      .policy = reader.get_enum<predict::Policy>("policy", reader.get_text("policy")),
      .is_limit_kept = reader.get_integer("keep_limit", 0, 1),
      .issue = reader.get_enum<JobIssue>("issue", reader.get_text("issue"))};
  JobListSpec& jobs = query.jobs;
  jobs.scope = {.since = reader.get_time("since"),
                .until = reader.get_time("until"),
                .user = reader.get_text("user"),
                .group = reader.get_text("group"),
                .account = reader.get_text("account"),
                .queue = reader.get_text("queue"),
                .cluster = reader.get_text("cluster"),
                .name = reader.get_text("name"),
                .access_scopes = viewer.access_scopes};
  if (!query.unit.empty()) jobs.scope.access_scopes.push_back({"", {query.unit}, organisation});
  if (reader.get_text("days") != "all") query.days = reader.get_integer("days", 1, kMaxDays);
  const std::string by = reader.get_text("by");
  query.by = reader.get_enum<Grouping>("by", by == "unit" ? "org" : by);
  if (const auto start = reader.get_integer("start", -kMaxEpochSeconds, kMaxEpochSeconds))
    query.start = Timestamp(std::chrono::seconds(*start));

  jobs.id = reader.get_text("id");
  jobs.host = reader.get_text("host");
  jobs.subset = reader.get_enum<JobSubset>("only", reader.get_text("only"));
  if (const std::string sort = reader.get_text("sort"); !sort.empty()) {
    auto& [column, is_descending] = jobs.ordering;
    is_descending = sort.starts_with('-');
    column =
        reader.get_enum<JobColumn>("sort", sort.substr(is_descending ? 1 : 0)).value_or(column);
  }
  jobs.after = reader.get_cursor("after", jobs.ordering);
  jobs.offset = reader.get_integer("offset", 0, kMaxOffset).value_or(0);
  query.limit = reader.get_integer("limit", 1, kMaxJobCount);
  jobs.limit = query.limit.value_or(jobs.limit);
  return reader.status().transform([&] { return std::move(query); });
}

Result<DashboardQuery> DashboardQuery::resolve_period(const Scope& store_span) const {
  DashboardQuery result = *this;
  result.jobs.store_end = store_span.until;
  if (!days || !store_span.until) return result;
  const Timestamp end =
      jobs.scope.until.value_or(std::min(*store_span.until, ceil<std::chrono::seconds>(now())));
  const Timestamp first_day_time = end - std::chrono::days(*days - 1) - std::chrono::seconds(1);
  return compute_period_edges(first_day_time, first_day_time, Step::day, TimeZone())
      .transform([&](const std::vector<Timestamp>& edges) {
        result.jobs.scope.since = edges[1];
        return result;
      });
}

}  // namespace jobfit::server
