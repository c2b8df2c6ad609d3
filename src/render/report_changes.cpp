#include "render/report_changes.hpp"

#include "analysis/sizing/resource_sizing.hpp"
#include "base/text.hpp"
#include "render/report_resources.hpp"
#include "render/resource_text.hpp"

namespace jobfit {
namespace {

// How many of a user's changes are shown.
constexpr size_t kOnlyUserHeadlineChangeCount = 3;
constexpr size_t kTableChangeCount = 5;

constexpr size_t kMinNameWidth = 13;  // Table truncates no column to less.

constexpr std::string_view kIndent = "     ";

// The memory changes of each user.
std::vector<std::span<const Saving>> split_by_user(std::span<const Saving> savings) {
  std::vector<std::span<const Saving>> users;
  const auto is_same_user = [](const Saving& a, const Saving& b) {
    return a.user == b.user && a.has_memory_change == b.has_memory_change;
  };
  for (const auto chunk : savings | std::views::chunk_by(is_same_user)) {
    if (chunk.front().has_memory_change) users.emplace_back(chunk);
  }
  return users;
}

std::string format_user(const Saving& saving) {
  return saving.user.empty() ? "(unknown)" : saving.user;
}

void print_saving(const Saving& saving, const Config& config) {
  const Stream& out = get_stdout();
  const MemoryRequest& request = saving.memory_request;
  std::string allocation = request.cores > 1 ? fmt(" on {} cores", request.cores) : "";
  if (request.nodes > 1)
    allocation += fmt(" {} {} nodes", allocation.empty() ? "on" : "of", request.nodes);
  out.print(
      wrap_text(fmt("{} GiB-hours: {}{} asked for {} on average in {} {}, and needs at most {}. {}",
                    format_thousands(saving.freed_gib_hours), saving.name, allocation,
                    saving.request, format_thousands(static_cast<double>(saving.job_count)),
                    saving.job_count == 1 ? "run" : "runs", saving.peak, saving.caveat),
                "   - "));
  if (!saving.changes.reasons.empty())
    out.print(wrap_text(describe_changes(saving.changes), kIndent));
  out.print(format_directive_block(out, list_saving_directives(saving, config), TextStyle::success,
                                   kIndent));
}

// What identifies each of `savings` among those with the same user and cores.
std::vector<std::string> make_kind_labels(std::span<const Saving* const> savings) {
  std::vector<std::string> labels;
  for (const Saving* saving : savings) {
    std::string& label = labels.emplace_back(sanitize_text(saving->name));
    if (saving->memory_request.nodes > 1)
      label += fmt(" on {} nodes", saving->memory_request.nodes);
    const auto differs_in_scheduler = [&](const Saving* other) {
      return other->user == saving->user && other->name == saving->name &&
             other->scheduler != saving->scheduler;
    };
    if (saving->scheduler && std::ranges::any_of(savings, differs_in_scheduler))
      label += fmt(" in {}", get_enum_name(*saving->scheduler));
  }
  return labels;
}

// Whether Table may truncate the label at `index` to the same text as another of the same user.
bool is_ambiguous_label(std::span<const Saving* const> savings, std::span<const std::string> labels,
                        size_t index) {
  const std::string truncated = truncate_text(labels[index], kMinNameWidth);
  if (truncated == labels[index]) return false;
  return std::ranges::any_of(std::views::iota(size_t{0}, savings.size()), [&](size_t other) {
    return savings[other]->user == savings[index]->user && labels[other] != labels[index] &&
           truncate_text(labels[other], kMinNameWidth) == truncated;
  });
}

void add_saving_row(Table& table, const Saving& saving, std::string label) {
  const bool has_memory = saving.has_memory_change;
  table.add_row({make_text_cell(saving.user), std::move(label), saving.memory_request.cores,
                 saving.job_count, get_known_size(saving.request), get_known_size(saving.peak),
                 has_memory ? Cell(saving.memory_request.request, TextStyle::success) : Cell(),
                 has_memory ? Cell(saving.freed_gib_hours) : Cell(),
                 make_text_cell(abbreviate_changes(saving.changes))});
}

void print_user_totals(std::span<const std::span<const Saving>> users) {
  Table table({{"", "USER"}, {"", "CHANGES"}, {"", "GIB-H FREED"}}, Format::terminal);
  for (const std::span<const Saving> savings : users) {
    const Saving& first = savings.front();
    table.add_row({format_user(first), first.user_change_count, first.user_freed_gib_hours});
  }
  table.finish();
  get_stdout().print_line();
}

}  // namespace

void print_top_savings(const ReportView& view) {
  const Stream& out = get_stdout();
  const auto users = split_by_user(view.report.savings);
  if (users.empty()) return;
  const auto since = view.report.savings_since;
  out.print_line();
  out.print_line(fmt("Who should change what{}:",
                     since ? ", by what it would have freed since " + format_date(*since) : ""));
  const size_t max_change_count = users.size() == 1 ? kOnlyUserHeadlineChangeCount : 1;
  for (const auto& [index, savings] : std::views::enumerate(users)) {
    const Saving& first = savings.front();
    out.print(out.colorize(TextStyle::bold,
                           wrap_text(fmt("{} could free {} GiB-hours with {}", format_user(first),
                                         format_thousands(first.user_freed_gib_hours),
                                         format_count(first.user_change_count, "change")),
                                     fmt("{}. ", index + 1))));
    for (const Saving& saving : savings | std::views::take(max_change_count))
      print_saving(saving, view.config);
    if (savings.size() <= max_change_count) continue;
    out.print(wrap_text(fmt("{} more: add --changes{}", savings.size() - max_change_count,
                            first.user.empty() ? "" : " --user " + quote_shell_word(first.user)),
                        "   - "));
  }
}

void print_savings_screen(const ReportView& view) {
  const std::vector<Saving>& savings = view.report.savings;
  if (savings.empty()) {
    return print_message(
        "there is no change to make: it takes three runs of a name, one that completed with a "
        "known peak, and a saving of a tenth");
  }
  const bool has_changes = std::ranges::any_of(
      savings, [](const Saving& saving) { return !saving.changes.reasons.empty(); });
  std::vector<Column> columns;
  for (const char* title : {"USER", "NAME", "CORES", "JOBS", "MEAN REQ", "PEAK", "USE",
                            has_changes ? "GIB-H" : "GIB-H FREED", has_changes ? "ALSO" : ""}) {
    columns.push_back({"", title});
  }
  Table table(columns, Format::terminal);
  const auto users = split_by_user(savings);
  if (!users.empty()) print_user_totals(users);
  const size_t max_change_count = users.size() == 1 ? savings.size() : kTableChangeCount;
  std::vector<const Saving*> rows;
  for (const std::span<const Saving> user_savings : users) {
    for (const Saving& saving : user_savings | std::views::take(max_change_count))
      rows.push_back(&saving);
  }
  for (const Saving& saving : savings) {
    if (!saving.has_memory_change) rows.push_back(&saving);
  }
  const std::vector<std::string> labels = make_kind_labels(rows);
  std::vector<std::string> notes;
  size_t footnote_count = 0;
  for (const auto& [index, saving] : std::views::enumerate(rows)) {
    const std::string& label = labels[index];
    const std::string marker =
        is_ambiguous_label(rows, labels, index) ? fmt("[{}] ", ++footnote_count) : "";
    add_saving_row(table, *saving, marker + label);
    if (!saving->caveat.empty())
      notes.push_back(fmt("{}{}, {}: {}", marker, format_user(*saving), label, saving->caveat));
    else if (!marker.empty())
      notes.push_back(marker + label);
  }
  table.finish();
  if (std::ranges::any_of(users, [&](auto user) { return user.size() > max_change_count; }))
    notes.emplace_back("--user shows all the changes of one user.");
  if (!notes.empty()) get_stdout().print_line();
  for (const std::string& note : notes) get_stdout().print(wrap_text(note));
}

}  // namespace jobfit
