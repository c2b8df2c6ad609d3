#include "analysis/lint/describe.hpp"
#include "analysis/script/shell.hpp"
#include "base/diff.hpp"
#include "base/string_scanning.hpp"
#include "base/text.hpp"
#include "commands/core_commands.hpp"
#include "model/lint_rules.hpp"
#include "render/diagnostics.hpp"
#include "render/table.hpp"
#include "schedulers/submit_command.hpp"
#include "services/lint_script.hpp"
#include "services/node_sizes.hpp"

namespace jobfit {
namespace {

using Strings = std::vector<std::string>;

struct LintOptions {
  TrailingArguments arguments;
  std::string scheduler;
  std::string format;
  std::optional<std::string> explain;
  bool json = false;
  bool rules = false;
  bool show = false;
  bool fix = false;
  bool diff = false;

  Format get_table_format() const {
    return json || format == "json" ? Format::json : Format::terminal;
  }
};

void print_changed_lines(std::string_view script, std::string_view fixed_script) {
  const std::string diff = format_unified_diff(script, fixed_script, "");
  for (const std::string_view line : split(get_text_after(diff, "\n@@"), '\n')) {
    if (line.starts_with('-') || line.starts_with('+'))
      get_stderr().print_line("  " + sanitize_text(line));
  }
}

int list_rules(Format format) {
  Table table(
      {{"code", "Code"}, {"severity", "Severity"}, {"summary", "Finds"}, {"explanation", ""}},
      format);
  for (const Rule& rule : kRules) {
    table.add_row({std::string(rule.code), std::string(get_enum_name(rule.severity)),
                   std::string(rule.summary), std::string(rule.explanation)});
  }
  table.finish();
  return kExitSuccess;
}

int explain_rule(const std::string& code) {
  const Rule* rule = find_rule(to_lower(code));
  if (rule == nullptr)
    return report_usage_error({fmt("there is no rule '{}': see 'jobfit lint --rules'", code)});
  const Stream& out = get_stdout();
  out.print_line(
      fmt("{} ({})", out.colorize(TextStyle::bold, rule->code), get_enum_name(rule->severity)));
  out.print(fmt("{}\n{}\n", wrap_text(fmt("{}.", rule->summary)), wrap_text(rule->explanation)));
  out.print_line(fmt("To silence it in a script:\n  # jobfit disable={}", rule->code));
  return kExitSuccess;
}

void extract_choice_option(Strings& arguments, std::string_view name,
                           std::span<const char* const> choices, std::string& value) {
  for (const std::string_view choice : choices) {
    const auto match = std::ranges::search(arguments, std::array{name, choice});
    const bool is_given = !match.empty();
    arguments.erase(match.begin(), match.end());
    if (std::erase(arguments, fmt("{}={}", name, choice)) > 0 || is_given) value = choice;
  }
}

// Splits the arguments into submissions: one command line, or any number of scripts. jobfit's flags
// may follow scripts, but not a command line, whose arguments all belong to the scheduler.
std::vector<Strings> split_submissions(LintOptions& options) {
  Strings arguments = options.arguments.values;
  const auto flags = std::to_array<std::pair<std::string_view, bool*>>({{"--json", &options.json},
                                                                        {"--show", &options.show},
                                                                        {"--fix", &options.fix},
                                                                        {"--diff", &options.diff}});
  if (arguments.size() == 1 && is_submit_program(arguments[0].substr(0, arguments[0].find(' ')))) {
    const ShellScript quoted = parse_shell(arguments[0]);  // A command line in one argument.
    arguments.clear();
    for (const ShellWord& argument : quoted.commands.front().words)
      arguments.push_back(argument.text);
  }
  if (arguments.empty() || is_submit_program(arguments.front())) return {arguments};
  for (const auto& [name, flag] : flags) *flag |= std::erase(arguments, name) > 0;
  extract_choice_option(arguments, "--format", std::array{"text", "json", "gcc"}, options.format);
  extract_choice_option(arguments, "--scheduler", get_enum_names(Scheduler{}), options.scheduler);
  const auto is_option = [](const std::string& argument) {
    return argument.size() > 1 && argument[0] == '-';
  };
  if (std::ranges::any_of(arguments, is_option)) return {arguments};
  std::vector<Strings> submissions(arguments.size());
  for (size_t index = 0; index < arguments.size(); ++index) submissions[index] = {arguments[index]};
  return submissions;
}

std::vector<Column> make_resource_columns() {
  std::vector<Column> columns;
  for (const std::string_view key : split_words(
           "file scheduler name queue cores tasks nodes host_cores may_spread exclusive gpus "
           "requested_bytes host_requested_bytes limit_bytes time_limit_seconds array_size")) {
    columns.push_back({std::string(key)});
  }
  return columns;
}

std::vector<Cell> make_resource_row(const Submission& submission) {
  const ResourceRequest& resources = submission.resources;
  return {make_text_cell(submission.file),
          std::string(get_enum_name(submission.scheduler)),
          make_text_cell(resources.name),
          make_text_cell(resources.queue),
          std::int64_t{resources.cores},
          std::int64_t{resources.tasks},
          std::int64_t{resources.nodes},
          std::int64_t{resources.host_cores},
          resources.may_spread,
          resources.exclusive,
          std::int64_t{resources.gpus},
          resources.request,
          resources.host_request,
          resources.limit,
          resources.time_limit,
          resources.array.transform([](const JobArray& array) { return array.count; })};
}

class Linter {
 public:
  Linter(const LintOptions& options, const Config& config) : options_(options), config_(config) {
    if (options.get_table_format() != Format::json || options.diff) return;
    const std::vector<Column> diagnostic_columns{{"file"},    {"line"}, {"code"},    {"severity"},
                                                 {"message"}, {"fix"},  {"fixable"}, {"refuses"}};
    json_table_.emplace(options.show ? make_resource_columns() : diagnostic_columns, Format::json);
  }

  Result<> check_submission(const Strings& arguments) {
    auto submission =
        read_submission(arguments, parse_enum_name<Scheduler>(options_.scheduler), config_);
    if (!submission) return propagate_error(submission);
    const LintFacts facts = collect_lint_facts(*submission, config_);
    if (options_.fix || options_.diff) {
      const FixedScript fixed = fix_script(*submission, facts, get_environment_variable, config_);
      if (options_.diff) return print_diff(*submission, fixed.text);
      if (const Result<> saved = save_script(*submission, fixed); !saved) return saved;
      submission->script = fixed.text;
      submission = parse_submission(std::move(*submission), get_environment_variable, config_);
    }
    if (options_.show) {
      print_resources(*submission);
      if (json_table_) return {};
    }
    print_results(*submission, lint_submission(*submission, facts, config_));
    return {};
  }

  int finish() {
    if (json_table_) json_table_->finish();
    return has_findings_ ? kExitFailure : kExitSuccess;
  }

 private:
  Result<> print_diff(const Submission& submission, const std::string& fixed) {
    const Stream& out = get_stdout();
    const std::string diff =
        format_unified_diff(submission.script, fixed, get_script_name(submission));
    has_findings_ |= !diff.empty();
    if (!out.is_terminal()) {
      out.print(diff);
      return {};
    }
    for (const std::string_view line : split(trim(diff), '\n')) {
      const TextStyle style = line.starts_with('+')
                                  ? TextStyle::success
                                  : (line.starts_with('-') ? TextStyle::error : TextStyle::plain);
      out.print_line(out.colorize(style, sanitize_text(line)));
    }
    return {};
  }

  Result<> save_script(const Submission& submission, const FixedScript& fixed) {
    if (submission.is_command) return make_error("--fix requires a script, not a command line");
    if (submission.file.empty() && json_table_)
      return make_error("--fix prints a piped script, so it cannot print JSON");
    if (submission.file.empty()) {
      get_stdout().print(fixed.text);
      stream_ = &get_stderr();
      return {};
    }
    if (fixed.text == submission.script) return {};
    return replace_script(submission, fixed.text).transform([&] {
      print_message(fmt("fixed {}: {}", submission.file, join(fixed.codes, ", ")));
      print_changed_lines(submission.script, fixed.text);
    });
  }

  void print_resources(const Submission& submission) {
    if (json_table_) {
      json_table_->add_row(make_resource_row(submission));
      return;
    }
    for (const auto& [label, text] : describe_submission(submission)) {
      stream_->print(wrap_text(text, fmt("{:11}", label)));
    }
    stream_->print_line();
  }

  void print_results(const Submission& submission, const std::vector<Diagnostic>& diagnostics) {
    std::array<int, 3> counts{};
    int fixable_count = 0;
    for (const Diagnostic& diagnostic : diagnostics) {
      ++counts[std::to_underlying(diagnostic.severity)];
      fixable_count += diagnostic.edits.empty() ? 0 : 1;
      has_findings_ |= diagnostic.severity != Severity::note || diagnostic.rejects_job;
      if (json_table_) {
        json_table_->add_row({get_script_name(submission),
                              diagnostic.line > 0 ? Cell(std::int64_t{diagnostic.line}) : Cell(),
                              std::string(diagnostic.code),
                              std::string(get_enum_name(diagnostic.severity)), diagnostic.message,
                              make_text_cell(diagnostic.fix), !diagnostic.edits.empty(),
                              diagnostic.rejects_job});
      } else if (options_.format == "gcc") {
        stream_->print_line(format_gcc_diagnostic(submission, diagnostic));
      }
    }
    if (json_table_ || options_.format == "gcc") return;
    print_diagnostics(*stream_, submission, diagnostics);
    Strings parts;
    for (const Severity severity : {Severity::error, Severity::warning, Severity::note}) {
      const int count = counts[std::to_underlying(severity)];
      if (count > 0) parts.push_back(format_count(count, get_enum_name(severity)));
    }
    stream_->print_line(sanitize_text(
        fmt("{}: {}.{}", get_script_name(submission),
            parts.empty() ? "nothing found" : join(parts, ", "),
            fixable_count > 0 ? fmt(" --fix corrects {}; --diff shows how.", fixable_count) : "")));
  }

  const LintOptions& options_;
  const Config& config_;
  const Stream* stream_ = &get_stdout();
  std::optional<Table> json_table_;
  bool has_findings_ = false;
};

Result<int> run_lint(LintOptions& options) {
  if (options.explain) return explain_rule(*options.explain);
  if (options.rules) return list_rules(options.get_table_format());
  const auto config = load_validated_config();
  if (!config) return propagate_error(config);
  if (const Result<> valid = check_lint_settings(*config); !valid) return propagate_error(valid);

  const std::vector<Strings> submissions = split_submissions(options);
  Linter linter(options, *config);
  bool all_checked = true;
  for (const Strings& arguments : submissions) {
    const Result<> checked = linter.check_submission(arguments);
    if (!checked) print_message(checked.error().message);
    all_checked &= checked.has_value();
  }
  const int status = linter.finish();
  return all_checked ? status : kExitFailure;
}

}  // namespace

Command make_lint_command() {
  const auto options = std::make_shared<LintOptions>();
  return {
      .name = "lint",
      .summary = "Check job scripts for mistakes, and say what they really ask for",
      .examples =
          "  jobfit lint job.sh                      or several, or a piped one\n"
          "  jobfit lint --show job.sh               what it asks for, in plain words\n"
          "  jobfit lint --diff job.sh               what --fix would change\n"
          "  jobfit lint bsub -n 8 -M 4000 ./app     a whole submit command",
      .options =
          {{"SCRIPT... | COMMAND", "", "", &options->arguments},
           {"--show", "", "Show what the script requests for the job, each host and each task",
            &options->show},
           {"--fix", "", "Correct the unambiguous mistakes in place; a piped script is printed",
            &options->fix},
           {"--diff", "", "Show what --fix would change, and change nothing", &options->diff},
           {"--format", "FORMAT", "The output format", &options->format, {"text", "json", "gcc"}},
           {"--json", "", "The same as --format json", &options->json},
           {"--scheduler", "NAME", "Read scripts as this scheduler does", &options->scheduler,
            list_enum_names<Scheduler>()},
           {"--explain", "CODE", "Explain one rule", &options->explain},
           {"--rules", "", "List all rules", &options->rules}},
      .action = [options] { return run_lint(*options); }};
}

}  // namespace jobfit
