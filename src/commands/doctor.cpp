#include "services/doctor.hpp"

#include "base/json.hpp"
#include "commands/all_commands.hpp"
#include "render/measurement_text.hpp"
#include "render/recommendation_json.hpp"
#include "services/kept_limit_inspection.hpp"

namespace jobfit {
namespace {

Diagnosis merge_diagnoses(const SiteInspection& report) {
  Diagnosis diagnosis = report.site.value_or(Diagnosis());
  diagnosis.facts.append_range(report.kernel.facts);
  diagnosis.findings.append_range(report.kernel.findings);
  return diagnosis;
}

Json serialize_kept_limit(const std::optional<KeptLimitInspection>& kept_limit) {
  if (!kept_limit) return nullptr;
  return {{"qualifies", kept_limit->qualifies},
          {"active", kept_limit->changes.empty()},
          {"changes", kept_limit->changes},
          {"notes", kept_limit->notes}};
}

void print_kept_limit(KeptLimitInspection kept_limit) {
  const Stream& stream = get_stdout();
  const char* const state = kept_limit.changes.empty() ? "is on"
                            : kept_limit.qualifies     ? "is off, but this site qualifies"
                                                       : "is not possible here yet";
  stream.print_line(stream.colorize(
      TextStyle::bold, fmt("\nTake-over that lowers reservations and keeps limits {}\n", state)));
  for (Finding& finding : kept_limit.changes) finding.message += fmt(" ({}.)", finding.evidence);
  stream.print(format_findings(stream, kept_limit.changes));
  for (const std::string& note : kept_limit.notes) stream.print(wrap_text(note, "  "));
}

void print_json(const SiteInspection& report,
                const std::optional<KeptLimitInspection>& kept_limit) {
  const Diagnosis diagnosis = merge_diagnoses(report);
  Json facts = Json::object();
  for (const auto& [subject, value] : diagnosis.facts) facts[subject] = value;
  get_stdout().print(serialize_json({{"scheduler", report.scheduler},
                                     {"enforced", diagnosis.enforced},
                                     {"facts", facts},
                                     {"findings", diagnosis.findings},
                                     {"kept_limit", serialize_kept_limit(kept_limit)}}));
}

void print_text(const SiteInspection& report) {
  const Stream& stream = get_stdout();
  Diagnosis diagnosis = merge_diagnoses(report);
  const std::string_view subject = report.site ? get_display_name(*report.scheduler) : "this host";
  stream.print_line(stream.colorize(TextStyle::bold, fmt("How {} counts memory\n", subject)));
  for (const auto& [label, value] : diagnosis.facts)
    stream.print(wrap_text(value, fmt("  {:<14}", label)));
  if (diagnosis.findings.empty() && !report.site) return;
  stream.print_line(stream.colorize(TextStyle::bold, diagnosis.findings.empty()
                                                         ? "\nNothing needs changing."
                                                         : "\nWhat to change\n"));
  for (Finding& finding : diagnosis.findings) finding.message += fmt(" ({}.)", finding.evidence);
  stream.print(format_findings(stream, diagnosis.findings));
}

}  // namespace

Command make_doctor_command() {
  const auto json = std::make_shared<bool>();
  return {.name = "doctor",
          .summary = "Say how this site counts memory, and which settings to change",
          .options = {{"--json", "", "Print JSON", json.get()}},
          .action = [json] {
            return Config::load().transform([&](const Config& config) {
              SiteInspection report = inspect_site(config);
              const auto kept_limit = inspect_kept_limit(report.scheduler, config);
              if (kept_limit && report.site) adapt_diagnosis(*report.site, *kept_limit);
              *json ? print_json(report, kept_limit) : print_text(report);
              if (kept_limit && report.site && !*json) print_kept_limit(*kept_limit);
              if (!report.site) print_message(report.site.error().message);
              return report.site || !report.scheduler ? kExitSuccess : kExitFailure;
            });
          }};
}

}  // namespace jobfit
