#include "services/report/report.hpp"

#include "commands/all_commands.hpp"
#include "commands/format_flags.hpp"
#include "commands/report_failures.hpp"
#include "commands/report_impact.hpp"
#include "commands/store_options.hpp"
#include "render/output_file.hpp"
#include "render/report_output.hpp"
#include "server/rollup_json.hpp"
#include "services/ingest/ingest.hpp"

namespace jobfit {
namespace {

constexpr size_t kTrendPointCount = 10;
// How many users' changes are listed.
constexpr size_t kHeadlineUserCount = 3;
constexpr size_t kTerminalUserCount = 20;
constexpr size_t kExportUserCount = 100;
constexpr size_t kDefaultTerminalRowCount = 20;

struct ReportOptions {
  ReportSpec spec;
  std::string by;
  std::string per;
  std::optional<std::string> org_file;
  std::optional<std::string> since;
  std::optional<std::string> until;
  std::optional<std::string> html;
  std::optional<int> top;
  bool savings = false;
  bool failures = false;
  ImpactOptions impact;
  StoreOption store;
  FormatFlags format;
};

Result<> resolve_spec(ReportOptions& options) {
  ReportSpec& spec = options.spec;
  const auto since = parse_time_option("--since", options.since);
  const auto until = parse_time_option("--until", options.until);
  if (!since || !until) return since ? propagate_error(until) : propagate_error(since);
  if (*since && *until && *since >= *until) return make_error("--since must come before --until");
  if (options.top && options.top < 1) return make_error("--top takes a number above zero");
  spec.scope.since = *since;
  spec.scope.until = *until;
  spec.by = parse_enum_name<Grouping>(options.by)
                .value_or(options.org_file ? Grouping::org : Grouping::user);
  spec.step = parse_enum_name<Step>(options.per);
  if (spec.compare && !spec.step && !*since)
    return make_error("--compare requires --since or --per");

  if (options.failures && (options.savings || options.html || spec.step || spec.compare))
    return make_error("--failures cannot be combined with --changes, --html, --per or --compare");
  if (options.impact.is_selected &&
      (options.savings || options.failures || options.html || spec.step || spec.compare ||
       options.org_file || !options.by.empty()))
    return make_error("--impact takes only a period, filters, --table, --top, --json and --csv");
  if (!options.impact.table.empty() &&
      (!options.impact.is_selected || options.format.get_format() == Format::terminal))
    return make_error("--table requires --impact, and --json or --csv");

  spec.with_rows = !options.savings;
  const bool is_terminal = options.format.get_format() == Format::terminal;
  if (options.savings) {
    spec.max_savings = options.top.value_or(is_terminal ? kTerminalUserCount : kExportUserCount);
  } else if (is_terminal || options.html) {
    spec.max_savings = kHeadlineUserCount;
    spec.trend_points = kTrendPointCount;
  }
  return {};
}

Result<Organisation> load_organisation(const ReportOptions& options, const Config& config) {
  const auto file = options.org_file ? options.org_file : config.get<std::string>("report.org");
  if (!file) return make_error("--by org needs a mapping file: give --org, or set report.org");
  return Organisation::read(*file);
}

Result<int> run_report(ReportOptions& options, const Path& store, const Config& config) {
  ReportSpec& spec = options.spec;
  if (spec.by == Grouping::org) {
    auto organisation = load_organisation(options, config);
    if (!organisation) return propagate_error(organisation);
    spec.organisation = std::move(*organisation);
  }
  ingest_pending_records(store, config);
  if (options.failures)
    return run_failure_report(spec.scope, options.top, options.format.get_format(), store, config);
  if (options.impact.is_selected) {
    return run_impact_report(options.impact, spec.scope, options.top, options.format.get_format(),
                             store, config);
  }
  auto report = make_report(store, config, spec);
  if (!report) return propagate_error(report);
  if (spec.by == Grouping::org && !report->rows.empty() &&
      std::ranges::all_of(report->rows, &std::string::empty, &ReportRow::key)) {
    print_message(
        "the mapping file matches no job: start each line with a login, as `report` shows it");
  }

  const Format format = options.format.get_format();
  const bool is_terminal = format == Format::terminal;
  const size_t default_row_count =
      is_terminal && spec.by != Grouping::org ? kDefaultTerminalRowCount : SIZE_MAX;
  const ReportView view{*report, spec, config, options.top ? *options.top : default_row_count};
  if (options.savings && options.top && std::ssize(report->savings) > *options.top)
    report->savings.resize(*options.top);
  if (options.html) {
    const auto saved = server::render_report_html(store, view)
                           .and_then(std::bind_front(write_output, *options.html));
    if (!saved) return propagate_error(saved);
  }
  if (options.savings) {
    print_savings(view, format);
  } else if (is_terminal) {
    print_report_screen(view);
  } else {
    print_report_rows(view, format);
  }
  return kExitSuccess;
}

}  // namespace

Command make_report_command() {
  const auto options = std::make_shared<ReportOptions>();
  Scope& scope = options->spec.scope;
  return {.name = "report",
          .summary = "Show who reserves memory that they do not use",
          .examples =
              "  jobfit report                          by user, over all time\n"
              "  jobfit report --by account --since 30d --compare\n"
              "  jobfit report --org teams.csv --per month --csv",
          .options =
              {{"--by", "KEY", "What a row is", &options->by, list_enum_names<Grouping>()},
               {"--org", "FILE", "Lines such as: ann, Science/Physics", &options->org_file},
               {"--per", "PERIOD", "Rows for each period", &options->per, list_enum_names<Step>()},
               {"--since", "TIME", "Start of the period: 12h, 7d or 2027-01-31", &options->since},
               {"--until", "TIME", "End of the period, exclusive", &options->until},
               {"--compare", "", "Set each row against the period before", &options->spec.compare},
               {"--user", "USER", "Only this user's jobs", &scope.user},
               {"--group", "GROUP", "Only this group's jobs", &scope.group},
               {"--account", "ACCOUNT", "Only this account's jobs", &scope.account},
               {"--queue", "QUEUE", "Only this queue's jobs", &scope.queue},
               {"--name", "NAME", "Only jobs of this name", &scope.name},
               {"--cluster", "CLUSTER", "Only this cluster's jobs", &scope.cluster},
               {"--top", "N", "Only the first N rows of each period", &options->top},
               {"--changes", "", "List who should change what: memory, cores and time",
                &options->savings},
               {"--failures", "", "List my latest failures, with the lines to paste",
                &options->failures},
               {"--impact", "", "Show what mailed advice and take-over achieved",
                &options->impact.is_selected},
               {"--table", "TABLE", "With --impact: only this table", &options->impact.table,
                list_enum_names<ImpactTable>()},
               {"--html", "FILE", "Also write a web page to FILE", &options->html},
               options->store.make_option(),
               options->format.make_json_option(),
               options->format.make_csv_option()},
          .action = [options]() -> Result<int> {
            if (const auto valid = resolve_spec(*options); !valid)
              return report_usage_error(valid.error());
            return options->store.open_existing(std::bind_front(run_report, std::ref(*options)));
          }};
}

}  // namespace jobfit
