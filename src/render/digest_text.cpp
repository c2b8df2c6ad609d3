#include "render/digest_text.hpp"

#include <inja/inja.hpp>
#include <ranges>

#include "analysis/sizing/resource_sizing.hpp"
#include "base/text.hpp"
#include "render/report_gpus.hpp"
#include "render/report_output.hpp"
#include "render/report_resources.hpp"

namespace jobfit {
namespace {

using TemplateData = nlohmann::json;

constexpr size_t kMaxNameWidth = 60;

constexpr std::string_view kDefaultTemplate =
    R"(Subject: {% if units %}{{ units }}{% else %}Your jobs{% endif %}: {{ highlights }} since {{ since }}

Hello {{ login }},
{% if has_waste %}

Since {{ since }}, {% if units %}jobs in {{ units }} {% else %}your jobs {% endif %}reserved {{ reserved }} GiB-hours of memory
(where their peak is known), and left {{ wasted }} ({{ wasted_percent }}%) unused.
Other jobs wait for that memory.
{% if people %}

Who left the most unused:
{% for person in people %}
  {{ person.login }}: {{ person.wasted }} GiB-hours ({{ person.wasted_percent }}%), {{ person.kills }} killed for memory
{% endfor %}
{% endif %}
{% if not changes %}

No smaller request is suggested. That takes three runs of a job name, one of
them completed, and a clear saving.
{% endif %}
{% endif %}
{% if changes %}

These requests would have been enough for every run:
{% for change in changes %}

  {{ change.name }}{% if units %}{{ " of " }}{{ change.login }}{% endif %}: {{ change.runs }} run{% if change.runs != 1 %}s{% endif %}{{ " " }}asked for {{ change.request }} and needed {{ change.peak }} at most.
  This change frees {{ change.freed }} GiB-hours, or {{ change.freed_percent }}% of the unused memory.
{% if change.kill_note %}
{{ change.kill_note }}
{% endif %}
{% if change.reason %}
{{ change.reason }}
{% endif %}
      {{ change.fix }}
{% endfor %}
{% endif %}
{% if kills or killed_jobs %}

Killed for memory: {{ kills }}, which lost {{ lost_hours }} hours of work.
{% for job in killed_jobs %}

  {{ job.summary }}
{% if job.kill_note %}
{{ job.kill_note }}
{% endif %}
{% if job.reason %}
{{ job.reason }}
{% endif %}
{% if job.fix %}
      {{ job.fix }}
{% else %}
      For the reason, run: jobfit why {{ job.id }}
{% endif %}
{% endfor %}
{% endif %}
{% if resource_notes %}

Cores and time since {{ since }}:
{% for note in resource_notes %}
  {{ note }}
{% endfor %}
{% for change in other_changes %}

  {{ change.name }}{% if units %}{{ " of " }}{{ change.login }}{% endif %}, in {{ change.runs }} run{% if change.runs != 1 %}s{% endif %}:
{{ change.reason }}
{% if change.fix %}
      {{ change.fix }}
{% endif %}
{% endfor %}
{% endif %}
{% if gpu_usage %}

GPUs: {{ gpu_usage }}
{% endif %}
{% if dashboard %}

Charts and every job: {{ dashboard }}
{% endif %}

To get no more of these mails, run: jobfit digest --opt-out
)";

std::string format_name(std::string_view name) {
  return truncate_text(sanitize_text(name), kMaxNameWidth);
}

// Inja's `if` treats an empty string as true, so empty `text` becomes null.
TemplateData make_nullable_text(const std::string& text) {
  return text.empty() ? TemplateData() : TemplateData(sanitize_text(text));
}

TemplateData serialize_totals(const std::string& login, const UsageTotals& totals) {
  return {{"login", format_name(login)},
          {"jobs", totals.job_count},
          {"reserved", format_thousands(totals.reserved_gib_hours - totals.unknown_peak_gib_hours)},
          {"wasted", format_thousands(totals.wasted_gib_hours)},
          {"wasted_percent", std::lround(100 - totals.memory_efficiency().value_or(1) * 100)},
          {"has_memory", totals.memory_efficiency().has_value()},
          {"timeouts", totals.get_issue(ResourceIssue::timeout).job_count},
          {"kills", totals.memory_kill_count},
          {"lost_hours", format_thousands(totals.lost_hours)}};
}

// The figures that the subject gives.
std::string list_highlights(const Digest& digest, bool has_waste) {
  const UsageTotals& usage = digest.usage;
  std::vector<std::string> parts;
  if (has_waste)
    parts.push_back(format_thousands(usage.wasted_gib_hours) + " GiB-hours of memory unused");
  if (usage.memory_kill_count > 0) parts.push_back(fmt("{} killed", usage.memory_kill_count));
  if (const auto count = usage.get_issue(ResourceIssue::timeout).job_count; count > 0)
    parts.push_back(fmt("{} timed out", count));
  if (!parts.empty()) return join(parts, ", ");
  return usage.wasted_gpu_hours > 0 ? "idle GPUs" : "idle cores";
}

std::string describe_kills(const NameAdvice& advice) {
  if (advice.kill_count == 0) return {};
  const std::string kills =
      fmt("{} killed for memory", format_count(advice.kill_count, "run was", "runs were"));
  const std::string limit =
      advice.killed_at ? fmt(", with up to {}", *advice.killed_at) : std::string();
  return advice.peak > advice.killed_at
             ? fmt("{}{}. Runs of this name reached {}.", kills, limit, *advice.peak)
             : fmt("{}{}.", kills, limit);
}

TemplateData make_paragraph(const std::string& text) {
  if (text.empty()) return {};
  std::string paragraph = wrap_text(text, "  ");
  if (paragraph.ends_with('\n')) paragraph.pop_back();
  return paragraph;
}

TemplateData format_fix(const NameAdvice& advice) {
  std::vector<std::string> lines = advice.changes.directives;
  if (lines.empty() && advice.request) lines.push_back("request " + to_string(*advice.request));
  for (std::string& line : lines) line = sanitize_text(line);
  return lines.empty() ? TemplateData() : TemplateData(join(lines, "\n      "));
}

TemplateData serialize_advice(const NameAdvice& advice, const UsageTotals& usage) {
  const double freed_fraction =
      advice.freed_gib_hours > 0 ? advice.freed_gib_hours / usage.wasted_gib_hours : 0;
  TemplateData data{{"login", format_name(advice.latest.user)},
                    {"name", format_name(advice.label)},
                    {"runs", advice.run_count},
                    {"request", advice.mean_request ? to_string(*advice.mean_request) : "unknown"},
                    {"peak", advice.peak ? to_string(*advice.peak) : "unknown"},
                    {"freed", format_thousands(advice.freed_gib_hours)},
                    {"freed_percent", std::lround(std::min(freed_fraction, 1.0) * 100)},
                    {"kill_note", make_paragraph(describe_kills(advice))},
                    {"reason", make_paragraph(describe_changes(advice.changes))},
                    {"fix", format_fix(advice)}};
  if (advice.last_kill) {
    data["id"] = quote_shell_word(format_name(advice.last_kill->id));
    data["summary"] = sanitize_text(advice.last_kill->summary);
  }
  return data;
}

TemplateData make_template_data(const Digest& digest, size_t previous_mail_count,
                                const Config& config) {
  TemplateData data = serialize_totals(digest.login, digest.usage);
  const bool has_waste = digest.has_notable_waste || !digest.reductions.empty();
  data["has_waste"] = has_waste;
  data["highlights"] = list_highlights(digest, has_waste);
  data["units"] = make_nullable_text(digest.managed ? join(digest.managed->units, ", ") : "");
  data["since"] = format_date(digest.since);
  data["gpu_usage"] = make_nullable_text(describe_gpu_usage(digest.usage));
  data["earlier_mails"] = previous_mail_count;
  data["dashboard"] =
      make_nullable_text(config.get<std::string>("mail.dashboard_url").value_or(""));
  data["resource_notes"] = describe_resource_usage(digest.usage);
  data["people"] = TemplateData::array();
  for (const ReportRow& user :
       digest.users | std::views::take(digest.managed ? kMaxDigestListLength : 0)) {
    data["people"].push_back(serialize_totals(user.key, user.usage));
  }
  for (const auto& [key, list] :
       {std::pair("changes", &digest.reductions), std::pair("killed_jobs", &digest.kills),
        std::pair("other_changes", &digest.other_changes)}) {
    data[key] = TemplateData::array();
    for (const NameAdvice& advice : *list)
      data[key].push_back(serialize_advice(advice, digest.usage));
  }
  return data;
}

std::unexpected<Error> make_template_error(const std::exception& error) {
  return make_error("cannot render the mail template: {}", std::string_view(error.what()));
}

}  // namespace

struct DigestTemplate::Parsed {
  inja::Environment environment;
  inja::Template subject;
  inja::Template body;
};

std::string_view get_default_digest_template() { return kDefaultTemplate; }

Result<DigestTemplate> DigestTemplate::parse(std::string_view text) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::string_view subject = consume_until(text, '\n');
  if (!equal_ignoring_case(consume_until(subject, ':'), "subject"))
    return make_error("the template's first line must start with \"Subject:\"");
  try {
    DigestTemplate result;
    result.parsed_ = std::make_shared<Parsed>();
    inja::Environment& environment = result.parsed_->environment;
    result.parsed_->subject = environment.parse(subject);
    // A line with only a block tag produces no blank line.
    environment.set_trim_blocks(true);
    result.parsed_->body =
        environment.parse(fmt("\n{}", text));  // Keeps error line numbers correct.
    return result;
  } catch (const std::exception& error) {
    return make_template_error(error);
  }
}

Result<Mail> DigestTemplate::render_mail(const Digest& digest, size_t previous_mail_count,
                                         const Config& config) const {
  try {
    const TemplateData data = make_template_data(digest, previous_mail_count, config);
    auto& [environment, subject, body] = *parsed_;
    return Mail{"", sanitize_text(trim(environment.render(subject, data))),
                std::string(trim(environment.render(body, data))) + '\n'};
  } catch (const std::exception& error) {
    return make_template_error(error);
  }
}

}  // namespace jobfit
