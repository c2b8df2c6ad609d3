#include "render/page.hpp"

#include "base/string_scanning.hpp"
#include "base/text.hpp"
#include "model/usage.hpp"
#include "render/bundle.hpp"
#include "render/explanation_text.hpp"
#include "render/job_columns.hpp"
#include "render/recommendation_json.hpp"
#include "render/time_zone_name.hpp"
#include "store/spool/record_json.hpp"

namespace jobfit {
namespace {

Json serialize_cell(const Cell& cell) {
  return cell.value.visit([]<class T>(const T& value) -> Json {
    if constexpr (std::same_as<T, std::monostate>) {
      return nullptr;
    } else if constexpr (std::same_as<T, Ratio>) {
      return value.value;
    } else if constexpr (std::same_as<T, Timestamp>) {
      return format_utc_time(value);
    } else {
      return value;
    }
  });
}

Json serialize_cells(std::span<const std::string_view> keys, std::span<const Cell> cells) {
  Json json;
  for (const auto& [key, cell] : std::views::zip(keys, cells)) json[key] = serialize_cell(cell);
  return json;
}

// Omits the record's origin, because a saved page may be shared.
Json serialize_job(const JobAttempt& job, Verdict verdict) {
  Json json = serialize_cells(get_job_column_keys(), make_job_cells({job}));
  const PeakQualifier qualifier = qualify_peak(job, verdict);
  json["verdict"] = verdict;
  json["demand_bound"] = select_peak(job) ? Json(qualifier.demand_bound) : Json();
  json["peak_note"] = make_nullable_json(std::string(qualifier.note));
  return json;
}

// The value of the parameter `after`.
std::string serialize_cursor(const JobCursor& cursor) {
  Json values = Json::array();
  for (const SqlValue& value : cursor) {
    const auto* text = std::get_if<std::string>(&value);
    const auto* number = std::get_if<std::int64_t>(&value);
    values.push_back(text != nullptr ? Json(*text) : (number != nullptr ? Json(*number) : Json()));
  }
  return std::string(trim(serialize_json(values, -1)));
}

Json serialize_job_array(std::span<const ListedJob> jobs) {
  Json array = Json::array();
  for (const ListedJob& listed : jobs) {
    array.push_back(serialize_job(listed.job, listed.verdict));
    array.back()["cursor"] = serialize_cursor(listed.cursor);
  }
  return array;
}

Json serialize_memory_metrics(const JobDetails& details) {
  Json metrics = Json::array();
  for (const MemoryMetric& metric : list_memory_metrics(details.attempt, details.explanation)) {
    metrics.push_back({{"kind", metric.kind},
                       {"label", metric.label},
                       {"bytes", metric.value},
                       {"note", make_nullable_json(metric.note)}});
  }
  return metrics;
}

Json serialize_hosts(const JobDetails& details) {
  Json hosts = Json::array();
  if (details.attempt.measured != nullptr && details.attempt.measured->hosts.size() > 1) {
    for (const auto& [host, peak] : details.attempt.measured->hosts)
      hosts.push_back({{"host", host}, {"peak_bytes", peak}});
    return hosts;
  }
  for (const HostUsage& usage : details.attempt.evidence.hosts)
    hosts.push_back({{"host", usage.host}, {"peak_bytes", usage.memory}});
  return hosts;
}

}  // namespace

std::string serialize_job_details(const JobDetails& details) {
  const Explanation& explanation = details.explanation;
  const Measurement* measured =
      details.attempt.measured != nullptr ? &details.attempt.measured->total : nullptr;
  const TerminationContext context = make_termination_context(details.attempt);
  return serialize_json(
      {{"job", serialize_job(details.attempt.job, explanation.verdict)},
       {"verdict", explanation.verdict},
       {"confidence", explanation.confidence},
       {"summary", explanation.headline},
       {"evidence", explanation.evidence},
       {"findings", explanation.findings},
       {"next_steps", explanation.next_steps},
       {"advice", explanation.recommendation ? serialize_recommendation(*explanation.recommendation)
                                             : Json()},
       {"changes", serialize_changes(explanation.changes)},
       {"advice_text", list_advice_paragraphs(details.attempt.job, explanation)},
       {"applied_changes", details.request_changes},
       {"memory_metrics", serialize_memory_metrics(details)},
       {"limit_bytes", context.get_limit()},
       {"reported_bytes", context.get_reported_peak()},
       {"reporter", context.job().scheduler ? context.get_source_name() : "Scheduler"},
       {"victim", make_nullable_json(details.victim_name)},
       {"measured", measured != nullptr ? serialize_record(*measured) : Json()},
       {"hosts", serialize_hosts(details)},
       {"other_runs", serialize_job_array(details.other_runs)}},
      -1);
}

std::string serialize_jobs(std::span<const ListedJob> jobs) {
  return serialize_json(serialize_job_array(jobs), -1);
}

std::string serialize_cell_rows(std::span<const std::string_view> keys,
                                std::span<const std::vector<Cell>> rows) {
  Json array = Json::array();
  for (const std::vector<Cell>& row : rows) array.push_back(serialize_cells(keys, row));
  return serialize_json(array, -1);
}

std::string render_page(std::string_view data) {
  const std::string_view page_template = get_page_template();
  std::string page(get_text_before(page_template, kPageDataPlaceholder));
  page.replace(page.find(kTimeZonePlaceholder), kTimeZonePlaceholder.size(),
               describe_local_time_zone());
  // In JSON, "<" occurs only inside strings. Unescaped, it could close the script element.
  for (const char c : data) page += c == '<' ? "\\u003c" : std::string_view(&c, 1);
  return page += get_text_after(page_template, kPageDataPlaceholder);
}

std::string render_job_details_page(std::span<const std::string> serialized_details) {
  return render_page(fmt(R"({{"stories":[{}]}})", join(serialized_details, ",")));
}

}  // namespace jobfit
